"""Fit the column transforms on every row but the test rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from probot_lib.columns.inputs import blank_codes
from probot_lib.columns.matching import as_matrix
from probot_lib.columns.scalers import Scalers, fit_scalers
from probot_lib.settings import ColumnSettings, Scaling


def scale(
    folder: Path,
    training: Path,
    held_out: list[Path],
    x: list[str],
    y: list[str],
    columns: ColumnSettings,
    scaling: Scaling,
    simulated: bool,
) -> None:
    """Write `scalers.json`, and in `about.json` what they leave out."""
    parts = [pd.read_parquet(path) for path in (training, *held_out)]
    rows, trained = pd.concat(parts), len(parts[0])
    scalers = fit_scalers(
        rows[x], rows[y], columns, scaling=scaling, simulated=simulated, training_rows=trained
    )
    (folder / "scalers.json").write_text(scalers.model_dump_json(indent=1), encoding="utf-8")
    about = {
        "columns_left_out": scalers.left_out,
        "rows_left_out": _unusable(scalers, rows),
        "notes": scalers.notes,
    }
    (folder / "about.json").write_text(json.dumps(about))


def _unusable(scalers: Scalers, rows: pd.DataFrame) -> dict[str, int]:
    values = as_matrix(rows[[target.name for target in scalers.targets]])
    blank = np.isnan(blank_codes(values, [target.sentinels for target in scalers.targets])).all(1)
    counts = {
        "Every target is a gap or a code for 'no value'": blank.sum(),
        "A held-out row has a category never seen in training": (~scalers.encode(rows)[1] & ~blank).sum(),
    }
    return {why: int(count) for why, count in counts.items() if count}
