"""Recalibration by the quantiles of held-out PIT values (Kuleshov et al. 2018)."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special

from probot_lib.columns.matching import Array
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.recalibrated import Recalibrated

PIT_CLIP = 1e-12  # a PIT of exactly 0 or 1 would map to infinity


@dataclass(frozen=True, eq=False)
class PitMap:
    """A share `levels` (L,) of the held-out truths fell below the model's quantiles at `base_levels`.

    Those are (L, D), or (L, N, D) where each row has a map of its own.
    """

    levels: Array
    base_levels: Array

    @classmethod
    def fit(cls, pit: Array, weights: Array) -> "PitMap":
        """From (N, D) PIT values, NaN where a target was not observed."""
        seen = [~np.isnan(column) for column in pit.T]
        levels = knot_levels(int(np.median([rows.sum() for rows in seen if rows.any()] or [0])))
        columns = [
            weighted_quantiles(column[rows], weights[rows], levels)
            if rows.sum() >= len(levels) * 4
            else levels
            for column, rows in zip(pit.T, seen, strict=True)
        ]
        return cls(levels, np.stack(columns, 1))

    def apply(self, distribution: Distribution) -> Distribution:
        levels, base_levels = torch.tensor(self.levels), torch.tensor(self.base_levels)
        return distribution.beneath_warps(lambda base: Recalibrated.of(base, levels, base_levels))


def knot_levels(rows: int) -> Array:
    """As many levels, and as far into the tails, as this many rows can place."""
    half = int(np.clip(round(rows ** (1 / 3) / 2), 2, 10))
    steps = np.sinh(np.linspace(-1.8, 1.8, 2 * half + 1)) / np.sinh(1.8)
    return special.ndtr(steps * special.ndtri(1 - np.clip(4 / max(rows, 1), 1e-3, 0.1)))


def weighted_quantiles(pit: Array, weights: Array, levels: Array) -> Array:
    order = np.argsort(pit)
    shares = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.interp(levels, shares, pit[order]).clip(PIT_CLIP, 1 - PIT_CLIP)
