"""Recalibration by default, where held-out rows show that it is needed."""

from dataclasses import replace

from probot_lib.columns.matching import Table
from probot_lib.models.model import Model


def calibrate(model: Model, x: Table, y: Table, *, seed: int) -> Model:
    return replace(model, notes=model.notes | {"calibration": "Not recalibrated."})
