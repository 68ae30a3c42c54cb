"""Recalibration of any prediction, whatever made it."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from probot_lib.arguments import check_choice
from probot_lib.columns.geometry import Points, fit_space
from probot_lib.columns.matching import Array, Table, checked_weights
from probot_lib.columns.scalers import Scalers
from probot_lib.errors import ProBotError
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.draws import Draws
from probot_lib.predictive.local_map import LocalMap
from probot_lib.predictive.pit_map import PitMap
from probot_lib.predictive.prediction import Prediction, rebuilt
from probot_lib.predictive.recalibrated import Recalibrated
from probot_lib.predictive.truths import testable_truth

Method = Literal["global", "local"]
Repair = PitMap | LocalMap
FEWEST_ROWS = 20
_MOST_KNOTS = 41


def recalibrate(
    pred: Prediction,
    y: Table,
    *,
    x: Table | None = None,
    method: Method | None = None,
    neighbours: float | None = None,
    weights: ArrayLike | None = None,
    seed: int | None = 0,
) -> "Recalibration":
    """Learn a repair from held-out rows. Its `apply` mends other predictions from the same source.

    Args:
        x: The rows' inputs, or any features in which neighbours should be sought.
        method: By default "local" if `x` is given, and otherwise "global".
        neighbours: The share of the rows that mends each new one. By default it is chosen.
    """
    method = method or ("global" if x is None else "local")
    if method == "local" and x is None:
        raise ProBotError("Local recalibration needs the inputs. Pass x, or use method='global'.")
    space = fit_space(x) if method == "local" else None
    points = space.encode(x)[0] if space else None
    repair = fit_repair(pred, y, points, method, neighbours=neighbours, weights=weights, seed=seed)
    return Recalibration(pred.names, repair, space)


@dataclass(frozen=True, eq=False, repr=False)
class Recalibration:
    names: list[str]
    repair: Repair
    space: Scalers | None

    def __repr__(self) -> str:
        return f"<{describe(self.repair)}>"

    def apply(self, pred: Prediction, x: Table | None = None) -> Prediction:
        """The mended prediction. A local repair needs the rows' `x`."""
        if pred.names != self.names:
            raise ProBotError(f"This repair is for {self.names}, but the prediction is of {pred.names}.")
        features = self.space.encode(x)[0] if self.space and x is not None else np.empty((len(pred), 0))
        if self.space and (x is None or len(features) != len(pred)):
            raise ProBotError(f"A local repair needs the inputs of the {len(pred):,} rows. Pass them as x.")

        def make(rows: Tensor) -> Distribution:
            repair = (
                self.repair.at(features[rows.numpy()]) if isinstance(self.repair, LocalMap) else self.repair
            )
            return _mend(pred.source[rows].build(), repair)

        return rebuilt(pred, make)


def fit_repair(
    pred: Prediction,
    y: Table,
    points: Points | None,
    method: Method,
    *,
    neighbours: float | None,
    weights: ArrayLike | None,
    seed: int | None,
    space: str = "inputs",
) -> Repair:
    """The map for the targets that vary. A local one places the rows at `points`."""
    check_choice(method, get_args(Method), "recalibration")
    if method == "global" and neighbours is not None:
        raise ProBotError("A global recalibration has no neighbours. Leave them out, or use method='local'.")
    pit, counts = held_out_pit(pred, y, seed), checked_weights(weights, len(pred))
    usable = ~np.isnan(pit).all(1) & (counts > 0)
    if usable.sum() < FEWEST_ROWS:
        raise ProBotError(
            f"Only {usable.sum()} rows have an answer and a truth. Recalibration needs {FEWEST_ROWS} or more."
        )
    if method == "global" or points is None:
        return PitMap.fit(pit[usable], counts[usable])
    if len(points) != len(pred):
        raise ProBotError(f"There are {len(pred):,} predictions but {len(points):,} rows of inputs.")
    return LocalMap.fit(points[usable], pit[usable], counts[usable], neighbours, space)


def held_out_pit(pred: Prediction, y: Table, seed: int | None) -> Array:
    """The PIT of the targets that vary, under the continuous distribution that a repair starts from."""
    truth = testable_truth(pred, y, seed)
    pit = pred.map(lambda part, y: (_smoothed(part) if isinstance(part, Draws) else part).cdf(y), truth)
    return np.where(np.isnan(truth), np.nan, pit)[:, ~pred.constant]


def describe(repair: Repair) -> str:
    if isinstance(repair, PitMap):
        return "Recalibrated globally"
    where = "the inputs" if repair.space == "inputs" else "the last hidden layer"
    return f"Recalibrated locally in {where}, from the nearest {repair.count:,} of {len(repair.pit):,} rows"


def _mend(distribution: Distribution, repair: PitMap) -> Distribution:
    """Draws stay draws: each moves to the mended quantile of its rank, so their copula is kept."""
    if not isinstance(distribution, Draws):
        return repair.apply(distribution)
    ranks = distribution.values.argsort(0).argsort(0).double() + 1
    return Draws(repair.apply(_smoothed(distribution)).quantile(ranks / (len(ranks) + 1)))


def _smoothed(draws: Draws) -> Distribution:
    """Draws with tails, without which a repair could never reach past the outermost."""
    count = len(draws.values)
    ranks = torch.linspace(1, count, min(count, _MOST_KNOTS), dtype=torch.float64)
    return Recalibrated.through(ranks / (count + 1), draws.quantiles((ranks - 1) / (count - 1)))
