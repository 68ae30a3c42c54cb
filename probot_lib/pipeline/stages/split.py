"""Divide the rows between training, validation, calibration and testing."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from probot_lib.columns.split import split_rows


def split(folder: Path, rows: Path, seed: int, group: str | None, test: float, extra: float) -> None:
    """A share `extra` of the training rows joins the calibration rows."""
    table = pd.read_parquet(rows)
    parts = asdict(split_rows(len(table), seed=seed, groups=table[group] if group else None, test=test))
    if extra:
        train = parts["train"]
        labels = table[group].iloc[train] if group else None
        moved = split_rows(len(train), seed=seed, groups=labels, test=extra).test
        parts |= {
            "train": np.delete(train, moved),
            "calibration": np.union1d(parts["calibration"], train[moved]),
        }
    if not test:  # a simulator makes its own test rows
        del parts["test"]
    for name, indices in parts.items():
        table.iloc[indices].to_parquet(folder / f"{name}.parquet", index=False)
    counts = {f"{name}_rows": len(indices) for name, indices in parts.items()}
    (folder / "metrics.json").write_text(json.dumps(counts))
