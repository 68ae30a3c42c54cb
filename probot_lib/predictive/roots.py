"""Searches: for the quantiles of one-dimensional Gaussian mixtures, and among sorted edges."""

import math

import numpy as np
import torch
from torch import Tensor

_MAX_STEPS = 200  # enough for bisection alone to exhaust float64
_TOLERANCE = 1e-4  # in normal scores, before a last step that squares the error


def count_below(edges: Tensor, values: Tensor) -> Tensor:
    """How many of its row's increasing (..., K) edges lie below each of the (..., S) values.

    This bisects without a branch, which for unordered values is four times quicker than `searchsorted`.
    """
    flat, goals, size = edges.numpy().ravel(), values.numpy(), edges.shape[-1] + 1
    starts = np.arange(edges.shape[:-1].numel()).reshape(*edges.shape[:-1], 1) * edges.shape[-1]
    places = starts.repeat(values.shape[-1], -1)
    while half := size // 2:
        places += half * (flat[half - 1 :].take(places) < goals)
        size -= half
    return torch.from_numpy(places - starts)


def mixture_cdf(weights: Tensor, z: Tensor) -> Tensor:
    """F(y), accurate far into the lower tail, from z = (mean - y) / (sd √2), which is clipped in place."""
    total = z.clamp_(-25, 25).erfc().mul_(weights).sum(0)  # underflow is slow
    return total.div_(2).sub_(1e-250).clamp_(0, 1)


def mixture_quantile(weights: Tensor, means: Tensor, sd: Tensor, level: Tensor, guess: Tensor) -> Tensor:
    """Solve F(y) = level for n mixtures with (K, n) parameters.

    Newton's method runs on Φ⁻¹(F), which is nearly linear, and bisects wherever a step would leave
    the bracket. Upper quantiles are lower ones of the mirrored mixture, where F keeps its precision.
    """
    mirror = torch.where(level > 0.5, -1.0, 1.0)
    score = torch.special.ndtri(torch.minimum(level, 1 - level))
    means, y = means * mirror, guess * mirror
    own = torch.addcmul(means, sd, score)
    low, high = own.amin(0), own.amax(0)
    y = y.clamp(low, high)
    rate = math.sqrt(0.5) / sd
    result, unsolved = y.clone(), torch.arange(len(y))
    for step in range(_MAX_STEPS):
        miss, slope = _normal_score(weights, means, rate, y, score)
        low, high = torch.where(miss < 0, y, low), torch.where(miss > 0, y, high)
        newton = y - miss / slope
        going = (miss.abs() > _TOLERANCE) & (high - low > 4e-16 * y.abs())
        # Newton's steps can bounce between modes; past the first few, every other step bisects.
        trusted = (newton >= low) & (newton <= high) & (~going | (step < 6 or step % 2 == 1))
        y = torch.where(trusted, newton, torch.where(going, (low + high) / 2, y))
        result[unsolved] = y
        if not (count := int(going.sum())):
            break
        if count < len(y) / 2:
            keep = going.nonzero()[:, 0]
            state = (weights, means, rate, y, score, low, high, unsolved)
            weights, means, rate, y, score, low, high, unsolved = (
                values.gather(-1, keep.expand(*values.shape[:-1], -1)) for values in state
            )
    return result * mirror


def _normal_score(
    weights: Tensor, means: Tensor, rate: Tensor, y: Tensor, goal: Tensor
) -> tuple[Tensor, Tensor]:
    """Φ⁻¹(F(y)) less its goal, and its derivative."""
    z = (means - y).mul_(rate)
    score = torch.special.ndtri(mixture_cdf(weights, z))
    density = z.square_().neg_().exp_().mul_(weights).mul_(rate).sum(0)
    return score - goal, density * math.sqrt(2) * (score.square() / 2).exp()
