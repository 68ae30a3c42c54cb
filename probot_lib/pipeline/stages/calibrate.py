"""Repair the model on the calibration rows if it needs it. The result is the model that users get."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd

from probot_lib.calibration.auto import calibrate as calibrate_model
from probot_lib.models.model import Box, load


def calibrate(
    folder: Path, model: Path, rows: Path, weights: str | None, recalibrate: str, failed: list[Box], seed: int
) -> None:
    """`failed` holds the regions of the inputs where the simulator fails."""
    trained, table = load(model), pd.read_parquet(rows)
    trained = replace(trained, settings=trained.settings.model_copy(update={"recalibrate": recalibrate}))
    final = calibrate_model(trained, table, table, weights=table[weights] if weights else None, seed=seed)
    final.excluding(failed).save(folder / "model.probot")
    (folder / "about.json").write_text(json.dumps({"notes": [final.notes["calibration"]]}))
