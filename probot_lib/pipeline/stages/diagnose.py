"""The tables that a report is made from, each from the final model and the test rows."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from probot_lib.diagnostics.parts import pit_table, sample_table, score_table, tarp_table
from probot_lib.models.model import load
from probot_lib.predictive.prediction import Prediction
from probot_lib.system.source import digest

_PARTS: dict[str, Any] = {
    "predict": score_table,
    "sample": sample_table,
    "pit": pit_table,
    "tarp": tarp_table,
}


def diagnose(folder: Path, part: str, model: Path, rows: Path, **settings: int) -> None:
    pred, table = _predicted(model, rows, digest(model.read_bytes()), digest(rows.read_bytes()))
    _PARTS[part](pred, table, **settings).to_parquet(folder / f"{part}.parquet", index=False)


@lru_cache(maxsize=3)
def _predicted(model: Path, rows: Path, *digests: str) -> tuple[Prediction, pd.DataFrame]:
    """A worker builds several parts in a row, and a recalibrated prediction costs as much as a part."""
    table = pd.read_parquet(rows)
    return load(model).predict(table), table
