"""The one-call path: split, scale, train and calibrate."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probot_lib.calibration.auto import calibrate
from probot_lib.columns.matching import Table, as_frame, match
from probot_lib.columns.scalers import fit_scalers
from probot_lib.columns.split import Indices, split_rows
from probot_lib.errors import ProBotError, suggest
from probot_lib.models.model import Model
from probot_lib.settings import ColumnSettings, ModelSettings
from probot_lib.training.examples import Rows, checked_weights
from probot_lib.training.loop import HistoryRow
from probot_lib.training.train import train


def fit(
    x: Table,
    y: Table,
    *,
    seed: int = 0,
    weights: ArrayLike | str | None = None,
    groups: ArrayLike | str | None = None,
    device: str = "auto",
    on_epoch: Callable[[HistoryRow], None] | None = None,
    **settings: Any,
) -> Model:
    """Learn the distribution of `y` given `x`.

    Validation and calibration rows come out of those given.

    Args:
        weights: How much each row counts, or the name of the column of `x` that says so.
        groups: Labels, or a column of `x`, for rows that must stay together when rows are held out.
        on_epoch: Gets each row of the history as it is made.
        settings: Any key of a study's [model] and [columns] tables.
    """
    x, y = _paired(as_frame(x, "x"), as_frame(y, "y"))
    named = [option for option in (weights, groups) if isinstance(option, str)]
    weights, groups = (
        match(x, [option]).iloc[:, 0] if isinstance(option, str) else option for option in (weights, groups)
    )
    rows = Rows(x.drop(columns=named), y, checked_weights(weights, len(x)))
    return _fit(rows, *_parse(settings), seed=seed, groups=groups, device=device, on_epoch=on_epoch)


@dataclass(frozen=True)
class Pair:
    """An emulator, and a posterior over the parameters."""

    forward: Model
    inverse: Model

    def posterior(self, observed: Table) -> Any:
        return self.inverse.predict(observed)


def fit_pair(
    theta: Table, data: Table, *, prior: Any = None, seed: int = 0, device: str = "auto", **settings: Any
) -> Pair:
    """Train both directions side by side."""
    names = list(prior) if isinstance(prior, dict) else None
    theta, data = _paired(match(theta, names) if names else as_frame(theta, "theta"), as_frame(data, "x"))
    model, columns = _parse(settings)
    if names:
        columns = columns.model_copy(
            update={"bounds": {n: tuple(map(float, prior[n].support())) for n in names} | columns.bounds}
        )
    stop = threading.Event()

    def check(row: HistoryRow) -> None:
        if stop.is_set():
            raise InterruptedError

    def direction(rows: Rows) -> Model:
        return _fit(rows, model, columns, seed=seed, device=device, on_epoch=check, simulated=True)

    ones = np.ones(len(theta))
    with ThreadPoolExecutor(2) as pool:
        try:
            return Pair(*pool.map(direction, [Rows(theta, data, ones), Rows(data, theta, ones)]))
        finally:
            stop.set()


def _fit(
    rows: Rows,
    model: ModelSettings,
    columns: ColumnSettings,
    *,
    seed: int,
    groups: ArrayLike | None = None,
    simulated: bool = False,
    **options: Any,
) -> Model:
    split = split_rows(len(rows.x), seed=seed, groups=groups)

    def part(indices: Indices) -> Rows:
        return Rows(rows.x.iloc[indices], rows.y.iloc[indices], np.asarray(rows.weights)[indices])

    training, calibration = part(split.train), part(split.calibration)
    scalers = fit_scalers(training.x, training.y, columns, scaling=model.scaling, carry_constants=simulated)
    trained = train(training, part(split.validation), scalers, model, seed=seed, **options)
    return calibrate(trained, calibration.x, calibration.y, seed=seed)


def _paired(x: pd.DataFrame, y: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    if len(x) != len(y):
        raise ProBotError(
            f"There are {len(x):,} rows of inputs but {len(y):,} rows of targets. They must pair up."
        )
    return x, y


def _parse(settings: dict[str, Any]) -> tuple[ModelSettings, ColumnSettings]:
    known = [*ModelSettings.model_fields, *ColumnSettings.model_fields]
    for key in settings.keys() - known:
        raise ProBotError(f"Unknown option {key!r}. {suggest(key, known)}")
    columns = {key: value for key, value in settings.items() if key in ColumnSettings.model_fields}
    return ModelSettings.parse({k: v for k, v in settings.items() if k not in columns}), ColumnSettings.parse(
        columns
    )
