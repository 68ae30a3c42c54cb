"""TARP: joint ranks of the truth within a prediction. Each is uniform on (0, 1) when that is right."""

from collections.abc import Callable
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from probot_lib.arguments import check_whole
from probot_lib.columns.matching import Array, Table
from probot_lib.diagnostics import comparison
from probot_lib.limits import MAX_DRAWS, check_limit, check_memory
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.streams import stream, stream_seed, torch_stream
from probot_lib.predictive.truths import testable_truth

_SCALE_DRAWS = 2000
_LAST_DRAWN: WeakKeyDictionary[Prediction, dict[tuple, Array]] = WeakKeyDictionary()


def tarp_projection(pred: Prediction, y: Table, *, seed: int | None = 0, samples: int = 1000) -> Array:
    """The rank of the truth along a random direction through the standardised targets, (N,).

    It is exact for Gaussian mixtures, and otherwise comes from `samples` draws a row.
    """
    return Tarp(pred, y, seed, samples).projection()


def tarp_distance(pred: Prediction, y: Table, *, seed: int | None = 0, samples: int = 1000) -> Array:
    """The share of `samples` draws that lie nearer than the truth to a random reference point, (N,).

    This is the test of Lemos et al. (2023), on standardised targets.
    """
    return Tarp(pred, y, seed, samples).distance()


class Tarp:
    """The random directions and reference points of one prediction, and the ranks that they give.

    They are laid out from the prediction alone: any use of the truths would bend the ranks.
    A row is ranked in the targets that it has a truth for.
    """

    def __init__(self, pred: Prediction, y: Table, seed: int | None, samples: int) -> None:
        _check_samples(samples, len(pred.names))
        truth, rng = testable_truth(pred, y, seed), stream(seed, "geometry")
        centre, scale = _standardisation(pred, seed)
        observed = ~np.isnan(truth)
        self.pred, self.seed, self.samples = pred, seed, samples
        self.observed = observed
        self.truth = np.where(observed, truth, centre)
        self.weights = observed / scale
        self.directions = rng.standard_normal(truth.shape)
        self.away = (self.truth - centre) * self.weights - rng.uniform(-2, 2, truth.shape)

    def projection(self) -> Array:
        directions = self.directions * self.weights
        if self._first_row.project(torch.tensor(directions[:1])) is None:
            return self._drawn[:, 0]
        generator = torch_stream(self.seed, "projection")

        def rank(part: Distribution, truth: Tensor, directions: Tensor) -> Tensor:
            line: Distribution = part.project(directions)  # type: ignore[assignment]
            return line.pit((truth * directions).sum(1, keepdim=True), generator)

        return self._blanked(self.pred.map(rank, self.truth, directions))[:, 0]

    def distance(self) -> Array:
        if comparison.suits_quadratic_form(self._first_row):
            return self._ranks(comparison.quadratic_ranks, values_per_draw=2)[:, 0]
        return self._drawn[:, 1]

    def sides(self) -> Array:
        """What the test of pairs compares, (2, N, D); 0 where there is no truth."""
        work = partial(comparison.sides, generator=torch_stream(self.seed, "sides"))
        found = self.pred.map(work, self.truth, values_per_row=comparison.SIDE_DRAWS * len(self.pred.names))
        return np.where(self.observed, found, 0)

    @cached_property
    def _first_row(self) -> Distribution:
        return self.pred[:1].distribution

    @cached_property
    def _drawn(self) -> Array:
        """One set of draws gives both ranks, so a call for one TARP keeps them for the call for the other."""
        asked = (self.seed, self.samples, self.truth.tobytes(), self.observed.tobytes())
        if self.seed is None or asked not in (kept := _LAST_DRAWN.get(self.pred, {})):
            ranks = self._ranks(comparison.drawn_ranks, self.directions, values_per_draw=len(self.pred.names))
            kept = _LAST_DRAWN[self.pred] = {asked: ranks}
        return kept[asked].copy()

    def _ranks(self, compare: Callable[..., Tensor], *more: Array, values_per_draw: int) -> Array:
        work = partial(compare, samples=self.samples, generator=torch_stream(self.seed, "draws"))
        rows = (self.truth, self.weights, self.away, *more)
        return self._blanked(self.pred.map(work, *rows, values_per_row=self.samples * values_per_draw))

    def _blanked(self, ranks: Array) -> Array:
        return np.where(self.observed.any(axis=1, keepdims=True), ranks, np.nan)


def _standardisation(pred: Prediction, seed: int | None) -> tuple[Array, Array]:
    """The centre and spread of each target, from draws pooled over rows: a long tail can ruin the moments."""
    rows = stream(seed, "scale").permutation(np.flatnonzero(pred.answered))[:_SCALE_DRAWS]
    if not len(rows):
        return np.zeros(len(pred.names)), np.ones(len(pred.names))
    draws = pred[rows].sample(_SCALE_DRAWS // len(rows), stream_seed(seed, "scale draws"))
    low, centre, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=(0, 1))
    scale = np.where(high > low, (high - low) / 2, np.ptp(draws, axis=(0, 1)))
    return centre, np.where(scale > 0, scale, 1)


def _check_samples(samples: int, targets: int) -> None:
    check_whole(samples, 2, "number of samples")
    check_limit(samples, MAX_DRAWS, "draws a row")
    check_memory(32 * samples * targets, "The draws of one row", "Use fewer samples.")
