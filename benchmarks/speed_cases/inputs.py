"""Generated tables, and models trained on them. Files are made once, in the current folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import probot_lib as pb

INPUTS = list("ugrizy")
_STEPS = 100  # what a prediction costs depends on the model's size, and hardly on its accuracy
_BOUNDS = {"bounds": {"t0": (-2, 2), "t1": (-2, 2)}}
# Each kind of model: its targets, and the settings that differ from the defaults for 10,000 rows.
KINDS: dict[str, tuple[int, dict[str, Any]]] = {
    "one member": (1, {"members": 1}),
    "ensemble": (2, {"components": 16, "covariance": "full"}),
    "bounded": (2, {"components": 16, "covariance": "full", **_BOUNDS}),
    "recalibrated": (1, {"members": 1, "recalibrate": "always"}),
    "autoregressive": (2, {"head": "autoregressive", **_BOUNDS}),
    "flow": (2, {"head": "flow"}),
    "quantile": (1, {"head": "quantile"}),
    "evidential": (1, {"head": "evidential"}),
    **{method: (1, {"epistemic": method}) for method in ("dropout", "multiswag", "laplace")},
    "200 targets": (200, {"components": 3, "covariance": "low-rank", "members": 1}),
}


def problem(rows: int, targets: int = 1, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Six inputs, and targets in (-2, 2) with two modes and noise that depends on the inputs."""
    rng, mixing = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(6, targets)) / 2
    x = rng.normal(size=(rows, 6))
    second_mode = (rng.random((rows, 1)) < 0.2) * x[:, 3:4]
    y = np.sin(x @ mixing) + second_mode + rng.normal(size=(rows, targets)) * (0.1 + 0.1 * np.abs(x[:, 4:5]))
    names = [f"t{index}" for index in range(targets)]
    return pd.DataFrame(x, columns=INPUTS), pd.DataFrame(2 * np.tanh(y / 2), columns=names)


def made(name: str, write: Callable[[Path], Any]) -> Path:
    """The file of this name, which appears whole or not at all."""
    if not (path := Path(name).absolute()).exists():
        write(draft := path.with_name(f"draft {name}"))
        draft.rename(path)
    return path


def model_file(kind: str) -> Path:
    targets, settings = KINDS[kind]
    settings = {"steps": _STEPS, "mean_first": False, "recalibrate": "never"} | settings
    return made(f"{kind}.probot", lambda path: pb.fit(*problem(10_000, targets), **settings).save(path))


def trial(kind: str, rows: int) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """A loaded model, and rows that it has not seen."""
    return pb.load(model_file(kind)), *problem(rows, KINDS[kind][0], seed=1)


def table_file(rows: int, suffix: str) -> Path:
    """The inputs, one target and an identifier."""

    def write(path: Path) -> None:
        table = pd.concat(problem(rows, seed=2), axis=1).assign(id=2**60 + np.arange(rows))
        if suffix == ".csv":
            pyarrow.csv.write_csv(pa.Table.from_pandas(table), path)
        else:
            {".parquet": table.to_parquet, ".xlsx": table.to_excel}[suffix](path, index=False)

    return made(f"{rows}{suffix}", write)
