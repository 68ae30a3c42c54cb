"""Repair the model on the calibration rows if it needs it. The result is the model that users get."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd

from probot_lib.calibration.settings import CalibrationSettings
from probot_lib.models.model import Box, load
from probot_lib.pipeline.calibration import calibrate_as_requested


def calibrate(
    folder: Path,
    model: Path,
    rows: Path,
    seen: list[Path],
    group: str | None,
    weights: str | None,
    recalibrate: str,
    wanted: CalibrationSettings,
    failed: list[Box],
    seed: int,
) -> None:
    """`seen` holds the training and validation rows, and `failed` the regions where the simulator fails."""
    trained, table = load(model), pd.read_parquet(rows)
    trained = replace(trained, settings=trained.settings.model_copy(update={"recalibrate": recalibrate}))
    training, validation = (pd.read_parquet(path, columns=trained.inputs) for path in seen)
    final = calibrate_as_requested(
        trained, table, (training, validation), wanted, weights=weights, related=group, seed=seed
    )
    final.excluding(failed).save(folder / "model.probot")
    (folder / "about.json").write_text(json.dumps({"notes": [final.notes["calibration"]]}))
