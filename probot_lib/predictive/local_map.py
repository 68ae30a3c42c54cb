"""Recalibration by the PIT values of each row's nearest held-out rows (Torres et al., 2024)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import special

from probot_lib.columns.geometry import Points, relevance, row_blocks, squared_distances
from probot_lib.columns.matching import Array
from probot_lib.errors import ProBotError
from probot_lib.predictive.pit_map import PIT_CLIP, PitMap
from probot_lib.predictive.recalibrated import Recalibrated

FEWEST_NEIGHBOURS = 10
_SHARES = (1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015, 0.007)
_FEWEST_TRIED, _TRIAL_ROWS = 40, 2000
_TRIAL_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_WORST = 15  # nats a target, so that no one wild row decides
_TELLING = 15  # a relevance that chance seldom gives
_TAIL_KNOTS = np.array([0.002, 0.01, 0.05, 0.15])
_EFFECTIVE = 0.75  # Epanechnikov weights leave about this share of the neighbours effective


@dataclass(frozen=True, eq=False)
class LocalMap:
    """n held-out rows, of which the `count` nearest give a new row its `PitMap`.

    Attributes:
        points: (n, F), once `centre` is taken off and the rest divided by `scale`.
        pit: (n, D), NaN where a target was not observed.
        weights: (n,), with mean 1.
        space: What the points are: "inputs", or a "hidden" layer.
    """

    points: Points
    centre: Points
    scale: Points
    pit: Array
    weights: Array
    count: int
    space: str

    @classmethod
    def fit(cls, points: Points, pit: Array, weights: Array, share: float | None, space: str) -> "LocalMap":
        """Take the units, and the share unless given, that best predict each row's PIT from the others."""
        if share is not None and not (0 < share <= 1 and share * len(pit) >= FEWEST_NEIGHBOURS):
            raise ProBotError(
                f"neighbours is a share of the {len(pit):,} calibration rows, up to 1, that must come to at "
                f"least {FEWEST_NEIGHBOURS} rows, but got {share!r}. Change it, or leave it to be chosen."
            )
        shares = [share] if share else [s for s in _SHARES if s == 1 or s * len(pit) >= _FEWEST_TRIED]
        centre, weights = points.mean(0), weights / weights.mean()
        candidates = (
            cls((points - centre) / scale, centre, scale, pit, weights, int(tried * len(pit) + 1e-9), space)
            for scale in _scales(points, pit, space)
            for tried in shares
        )
        return min(candidates, key=cls._held_out_loss)

    @property
    def share(self) -> float:
        return self.count / len(self.points)

    def at(self, points: Points) -> PitMap:
        """The maps of N new rows."""
        observed = np.median((~np.isnan(self.pit)).mean(0))
        tail = _TAIL_KNOTS[_TAIL_KNOTS * observed * self.count >= 3]
        levels = np.r_[tail, 0.3, 0.5, 0.7, 1 - tail[::-1]]
        return PitMap(levels, self._quantiles((points - self.centre) / self.scale, levels))

    def _quantiles(self, points: Points, levels: Array, own: np.ndarray | None = None) -> Array:
        """The neighbours' weighted quantiles, (L, N, D). `own` is the row that each point must not see."""
        found = np.empty((len(levels), len(points), len(self._columns)))
        found[:] = levels[:, None, None]
        # A new value falls below the i-th of k with chance i / (k + 1).
        shares = torch.tensor(levels + (levels - 0.5) / (_EFFECTIVE * self.count), dtype=torch.float32)
        for rows in row_blocks(len(points), len(self.points)):
            kernel = self._kernel(points[rows], None if own is None else own[rows])
            for d, (order, pit) in enumerate(self._columns):
                if len(order) >= FEWEST_NEIGHBOURS:
                    below = torch.from_numpy(kernel.take(order, 1)).cumsum_(1)
                    places = torch.searchsorted(below, shares * below[:, -1:]).numpy()
                    found[:, rows, d] = pit.take(places.T, mode="clip")
        return found

    def _kernel(self, points: Points, own: np.ndarray | None) -> Points:
        """Epanechnikov weights, (N, n), plus the weight of one row spread over all."""
        squares = squared_distances(points, self.points)
        if own is not None:
            squares[np.arange(len(own)), own] = np.inf
        last = min(self.count, len(self.points) - (own is not None)) - 1
        # The slack gives equal weights to neighbours that all lie at distance 0.
        squares /= -(np.partition(squares, last, axis=1)[:, last, None] + 1e-4)
        kernel = torch.from_numpy(squares).add_(1).clamp_(min=0).add_(1 / len(self.points)).numpy()
        return np.multiply(kernel, self.weights.astype(kernel.dtype), out=kernel)

    @cached_property
    def _columns(self) -> list[tuple[np.ndarray, Array]]:
        """For each target, the rows that have it in the order of their PIT, and those values."""
        orders = [np.argsort(pit)[: np.count_nonzero(~np.isnan(pit))] for pit in self.pit.T]
        return [(order, self.pit[order, d].clip(PIT_CLIP, 1 - PIT_CLIP)) for d, order in enumerate(orders)]

    def _held_out_loss(self) -> float:
        """The NLL of each row's PIT, as a normal score, under the quantiles of its neighbours."""
        rows = np.linspace(0, len(self.pit) - 1, min(len(self.pit), _TRIAL_ROWS)).astype(int)
        truth = torch.tensor(special.ndtri(self.pit[rows].clip(PIT_CLIP, 1 - PIT_CLIP)))
        quantiles = torch.tensor(special.ndtri(self._quantiles(self.points[rows], _TRIAL_LEVELS, rows)))
        log_probs = Recalibrated.through(torch.tensor(_TRIAL_LEVELS), quantiles).log_prob(truth).numpy()
        return -log_probs.clip(min=-_WORST * truth.shape[1]) @ self.weights[rows]


def _scales(points: Points, pit: Array, space: str) -> Iterator[Points]:
    """Units in which all axes count alike, then ones that favour the axes along which the PIT changes."""
    spread = points.std(0)
    # Inputs are standardised already, and their markers of rare categories must stay small.
    yield (even := np.ones_like(spread) if space == "inputs" else spread + 0.1 * spread.mean() + 1e-12)
    telling = relevance(points, np.hstack([pit, np.abs(pit - 0.5)]))
    if len(telling) > 1 and telling.max() > _TELLING:
        yield (even / np.sqrt((telling / telling.max()).clip(min=0.01))).astype(points.dtype)
