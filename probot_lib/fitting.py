"""The one-call path: split, scale, train and calibrate."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probot_lib.arguments import check_choice
from probot_lib.columns.matching import Table, as_frame, checked_weights, is_named, match
from probot_lib.columns.scalers import fit_scalers
from probot_lib.columns.split import Split, split_rows
from probot_lib.errors import ProBotError
from probot_lib.inference.pair import Pair
from probot_lib.inference.prior import Prior
from probot_lib.models.model import Model
from probot_lib.settings import ColumnSettings, ModelSettings
from probot_lib.simulators.failures import failing_boxes, failure_regions
from probot_lib.training.calibrate import calibrate
from probot_lib.training.examples import Rows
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
    split = split_rows(len(x), seed=seed, groups=groups)
    rows = Rows(x.drop(columns=named), y, weights)
    return _fit(rows, split, *_parse(settings), seed=seed, device=device, on_epoch=on_epoch)


def fit_pair(
    theta: Table, data: Table, *, prior: Any = None, seed: int = 0, device: str = "auto", **settings: Any
) -> Pair:
    """Learn both directions from simulations, side by side.

    A row whose data is all NaN is a failed simulation. The forward model flags regions full of them.

    Args:
        prior: What `theta` was drawn from: a SciPy distribution for each name, a list of them, or one
            joint distribution. It gives the bounds, and lets the forward model correct the inverse one.
        settings: As for `fit`; they apply to both directions.
    """
    if isinstance(prior, Mapping) and not is_named(theta):
        theta = match(theta, list(prior))
    theta, data = _paired(as_frame(theta, "theta"), as_frame(data, "x"))
    model, columns = _parse(settings)
    if prior is not None:
        bounds = Prior.of(prior, list(theta.columns)).bounds
        columns = columns.model_copy(update={"bounds": bounds | columns.bounds})
    failed = data.isna().all(axis=1).to_numpy()
    boxes = failing_boxes(failure_regions(theta, failed))
    theta, data = theta[~failed], data[~failed]
    split = split_rows(len(theta), seed=seed)
    direction = partial(_fit, split=split, columns=columns, seed=seed, device=device, simulated=True)
    inverse_model = _answering_alone(model, theta.shape[1]) if prior is None else model
    forward, inverse = _side_by_side(
        [
            partial(direction, Rows(theta, data), model=model),
            partial(direction, Rows(data, theta), model=inverse_model),
        ]
    )
    held_out = np.r_[split.calibration, split.validation]
    return Pair(forward.excluding(boxes), inverse, prior).tested(
        theta.iloc[held_out], data.iloc[held_out], seed=seed
    )


def _answering_alone(model: ModelSettings, parameters: int) -> ModelSettings:
    """With no correction to come, a posterior over several parameters may be worth a slower head."""
    is_open = not any([model.head, model.loss, model.covariance, model.epistemic, model.blend])
    return model.model_copy(update={"head": "auto"}) if is_open and parameters > 3 else model


def _fit(
    rows: Rows,
    split: Split,
    model: ModelSettings,
    columns: ColumnSettings,
    *,
    seed: int,
    simulated: bool = False,
    **options: Any,
) -> Model:
    weights = checked_weights(rows.weights, len(rows.x))
    training, validation, calibration = (
        Rows(rows.x.iloc[part], rows.y.iloc[part], weights[part])
        for part in (split.train, split.validation, split.calibration)
    )
    order = np.r_[split.train, split.validation, split.calibration]
    how: dict[str, Any] = {
        "scaling": model.scaling,
        "simulated": simulated,
        "training_rows": len(split.train),
    }
    scalers = fit_scalers(rows.x.iloc[order], rows.y.iloc[order], columns, **how)
    trained = train(training, validation, scalers, model, seed=seed, **options)
    seen = (training.x, validation.x)
    return calibrate(trained, calibration.x, calibration.y, seed=seed, weights=calibration.weights, seen=seen)


def _side_by_side(fits: list[Callable[..., Model]]) -> list[Model]:
    """Run each fit in a thread. An error in one, or Ctrl-C, ends the others within an epoch."""
    stop = threading.Event()

    def check(row: HistoryRow) -> None:
        if stop.is_set():
            raise InterruptedError

    with ThreadPoolExecutor(len(fits)) as pool:
        futures = [pool.submit(fit, on_epoch=check) for fit in fits]
        try:
            for future in as_completed(futures):
                future.result()
        finally:
            stop.set()
    return [future.result() for future in futures]


def _paired(x: pd.DataFrame, y: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    if len(x) != len(y):
        raise ProBotError(
            f"There are {len(x):,} rows of inputs but {len(y):,} rows of targets. They must pair up."
        )
    for name in x.columns.intersection(y.columns):
        if np.array_equal(x[name], y[name]):
            raise ProBotError(f"{name!r} is both an input and a target. Drop it from the inputs.")
    return x, y


def _parse(settings: dict[str, Any]) -> tuple[ModelSettings, ColumnSettings]:
    known = [*ModelSettings.model_fields, *ColumnSettings.model_fields]
    for key in settings:
        check_choice(key, known, "option")
    columns = {key: value for key, value in settings.items() if key in ColumnSettings.model_fields}
    model = {key: value for key, value in settings.items() if key not in columns}
    return ModelSettings.parse(model), ColumnSettings.parse(columns)
