"""Train one direction."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from probot_lib.columns.scalers import Scalers
from probot_lib.pipeline.progress import Progress, checkpoint_folder
from probot_lib.settings import ModelSettings
from probot_lib.training.examples import Rows
from probot_lib.training.train import train as train_model


def train(
    folder: Path,
    training: Path,
    validation: Path,
    scalers: Path,
    weights: str | None,
    model: ModelSettings,
    seed: int,
    *,
    device: str,
    progress: Progress,
) -> None:
    """Write the model, its history, and in `params.json` the settings that were chosen automatically."""
    columns = Scalers.model_validate_json(scalers.read_bytes())

    def rows(path: Path) -> Rows:
        table = pd.read_parquet(path)
        return Rows(table, table, table[weights] if weights else None)  # the scalers pick columns by name

    def on_epoch(row: dict[str, Any]) -> None:
        progress(done=row["epoch"], total=row["epochs"], history=row)

    checkpoint = checkpoint_folder(folder) / "checkpoint"
    options: dict[str, Any] = {"seed": seed, "device": device, "on_epoch": on_epoch, "checkpoint": checkpoint}
    trained = train_model(rows(training), rows(validation), columns, model, **options)
    trained.save(folder / "uncalibrated.probot")
    trained.history.to_csv(folder / "history.csv", index=False)
    chosen = {name: value for name, value in trained.settings if value != getattr(model, name)}
    (folder / "params.json").write_text(json.dumps(chosen | trained.notes))
