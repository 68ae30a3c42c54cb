"""Divide the rows between training, validation, calibration and testing."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from probot_lib.columns.split import split_rows


def split(folder: Path, rows: Path, seed: int, group: str | None, test: float) -> None:
    table = pd.read_parquet(rows)
    parts = asdict(split_rows(len(table), seed=seed, groups=table[group] if group else None, test=test))
    if not test:  # a simulator makes its own test rows
        del parts["test"]
    for name, indices in parts.items():
        table.iloc[indices].to_parquet(folder / f"{name}.parquet", index=False)
    counts = {f"{name}_rows": len(indices) for name, indices in parts.items()}
    (folder / "metrics.json").write_text(json.dumps(counts))
