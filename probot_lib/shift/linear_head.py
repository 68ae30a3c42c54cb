"""A Bayesian linear head on a model's frozen features, fitted to its errors on rows from a new source."""

from dataclasses import dataclass

import numpy as np
import torch

from probot_lib.columns.matching import Array
from probot_lib.limits import check_memory
from probot_lib.predictive.distribution import Distribution
from probot_lib.shift.moved import Doubted
from probot_lib.shift.regression import average

# Prior sds of an offset, a gain on the old mean, a trend in the inputs, and a change in the hidden layer.
_PRIORS = np.array(
    [[1, 0, 0, 0], [1, 1, 0, 0], [1, 0.2, 0.2, 0], [1, 1, 1, 0], [1, 0.2, 0.2, 0.3], [1, 1, 1, 2]]
)


@dataclass(frozen=True, eq=False)
class Labelled:
    """n rows from the new source, as the old model saw them. Targets are on the fitted scale."""

    points: Array  # (n, H), the last hidden layer and then the inputs
    means: Array  # (n, D)
    sds: Array
    errors: Array  # NaN where a target was not observed

    def __add__(self, other: "Labelled") -> "Labelled":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Labelled(*(np.concatenate(pair) for pair in pairs))


@dataclass(frozen=True, eq=False)
class LinearHead:
    """For each target, the posterior of the weights on F features: 1, the old mean, and a row's point.

    Attributes:
        rows: Kept so that a later batch is fitted together with them.
        centres, weights: (D, F).
        covariances: (D, F, F).
        kept, added: (D,). The new noise variance is `kept` times the old variance, plus `added`.
    """

    rows: Labelled
    centres: Array
    weights: Array
    covariances: Array
    kept: Array
    added: Array

    @classmethod
    def fit(cls, rows: Labelled, inputs: int, scales: list[float]) -> "LinearHead":
        """`inputs` counts the points' last columns, and `scales` are the targets' sds in training."""
        size = 16 * len(scales) * (2 + rows.points.shape[1]) ** 2
        check_memory(size, "A linear head", "Use fewer targets, or a narrower last layer.")
        fits = [_fit_target(rows, d, inputs, scale) for d, scale in enumerate(scales)]
        return cls(rows, *(np.array(part) for part in zip(*fits, strict=True)))

    def apply(self, distribution: Distribution, points: Array) -> Distribution:
        return distribution.beneath_warps(lambda old: self.correct(old, points))

    def correct(self, old: Distribution, points: Array) -> Distribution:
        """The new distribution on the real line, for rows at these (N, H) points."""
        means = old.moments[0].numpy()
        change, variance = np.empty((2, *means.shape))
        for d, centre in enumerate(self.centres):
            design = _design(means[:, d], points) - centre
            change[:, d] = design @ self.weights[d]
            variance[:, d] = (design @ self.covariances[d] * design).sum(1)
        parts = (means + change, self.kept, self.added, np.sqrt(variance.clip(min=0)))
        return Doubted.of(old, *(torch.tensor(part) for part in parts))


def _design(means: Array, points: Array) -> Array:
    return np.column_stack([np.ones_like(means), means, points])


def _fit_target(
    rows: Labelled, d: int, inputs: int, scale: float
) -> tuple[Array, Array, Array, float, float]:
    seen = np.isfinite(rows.errors[:, d])
    design, sds = _design(rows.means[seen, d], rows.points[seen]), rows.sds[seen, d]
    width = design.shape[1]
    if not seen.any():
        return np.zeros(width), np.zeros(width), np.zeros((width, width)), 1.0, 0.0
    centre, typical = np.r_[0, design[:, 1:].mean(0)], np.median(sds)
    # Each block of features gets about unit length, whatever its width.
    hidden = np.sqrt(np.square(design[:, 2:-inputs]).sum(1).mean()) or 1.0
    priors = (typical * _PRIORS / [1, scale, np.sqrt(inputs), hidden])[:, [0, 1, 3, 2]]
    priors = priors.repeat([1, 1, width - 2 - inputs, inputs], axis=1)
    # The noise either follows the old model's width, or is the same everywhere as an instrument's is.
    noises = np.stack([sds, np.full_like(sds, typical)])
    mean, covariance, (kept, even) = average(design - centre, rows.errors[seen, d], priors, noises)
    return centre, mean, covariance, max(kept, 1e-4 * even), even * typical**2
