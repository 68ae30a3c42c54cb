"""The tables that a report is made from, each from the final model and the test rows."""

from pathlib import Path
from typing import Any

import pandas as pd

from probot_lib.diagnostics.parts import pit_table, sample_table, score_table, tarp_table
from probot_lib.models.model import load

_PARTS: dict[str, Any] = {
    "predict": score_table,
    "sample": sample_table,
    "pit": pit_table,
    "tarp": tarp_table,
}


def diagnose(folder: Path, part: str, model: Path, rows: Path, **settings: int) -> None:
    table = pd.read_parquet(rows)
    result = _PARTS[part](load(model).predict(table), table, **settings)
    result.to_parquet(folder / f"{part}.parquet", index=False)
