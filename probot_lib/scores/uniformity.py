"""Tests that a column of ranks is uniform, and measures of how far it is from that."""

from dataclasses import dataclass

import numpy as np
from scipy import special

LEVEL = 0.9  # the interval whose coverage is reported
TAIL = 0.01  # the probability outside the interval that the tail test watches
TESTS_PER_COLUMN = 4


@dataclass(frozen=True)
class Uniformity:
    """How one column of ranks compares with U(0, 1).

    Attributes:
        rows: Number of ranks.
        ks: Kolmogorov-Smirnov distance, which is the largest coverage error of any quantile.
        ks_p_value: p-value of that distance alone.
        p_value: The smallest p-value of the distance, location, spread and tail tests, not adjusted.
        coverage: Share of ranks inside the central 90%.
        core_coverage: Share of ranks inside the central 50%.
        tail_coverage: Share of ranks inside the central 99%.
        coverage_error: Largest gap between promised and observed share, over quantiles and central intervals.
    """

    rows: int
    ks: float
    ks_p_value: float
    p_value: float
    coverage: float
    core_coverage: float
    tail_coverage: float
    coverage_error: float


def uniformity(ranks: np.ndarray) -> Uniformity:
    """Test one or more ranks, none of them NaN.

    The KS test alone is slow to see a wrong width and nearly blind in the tails, so three tests join it.
    """
    rows, levels = len(ranks), central_levels(ranks)
    ks = ks_distance(ranks)
    ks_p = ks_p_value(ks, rows)
    far = int((levels > 1 - TAIL).sum())
    tail_p = float(special.bdtrc(far - 1, rows, TAIL))
    return Uniformity(
        rows=rows,
        ks=ks,
        ks_p_value=ks_p,
        p_value=min(ks_p, _mean_p_value(ranks), _mean_p_value(levels), tail_p),
        coverage=float((levels <= LEVEL).mean()),
        core_coverage=float((levels <= 0.5).mean()),
        tail_coverage=1 - far / rows,
        coverage_error=max(ks, ks_distance(levels)),
    )


def central_levels(ranks: np.ndarray) -> np.ndarray:
    """Return the level of the smallest central interval that holds each rank: uniform if the ranks are."""
    return np.abs(2 * ranks - 1)


def ks_distance(ranks: np.ndarray) -> float:
    """Return the largest gap between the empirical CDF of `ranks` and that of U(0, 1)."""
    half_step = 0.5 / len(ranks)
    midpoints = np.linspace(half_step, 1 - half_step, len(ranks))
    return float(np.abs(np.sort(ranks) - midpoints).max() + half_step)


def ks_p_value(distance: float, rows: int) -> float:
    """Return Kolmogorov's limit with Vrbik's small-sample correction: far quicker than the exact law."""
    scaled = distance * np.sqrt(rows)
    return float(special.kolmogorov(scaled + 1 / (6 * np.sqrt(rows)) + (scaled - 1) / (4 * rows)))


def ks_band(rows: int, false_alarms: float = 0.05) -> float:
    """Return the KS distance that uniform ranks exceed with probability `false_alarms`, or a little less."""
    return min(1.0, float(special.kolmogi(false_alarms) / np.sqrt(rows)))


def mean_shift(uniform: np.ndarray) -> float:
    """Return how many standard errors the mean of supposedly uniform values lies from one half."""
    return float(abs(uniform.mean() - 0.5) * np.sqrt(12 * len(uniform)))


def _mean_p_value(uniform: np.ndarray) -> float:
    # Uniform sums have lighter tails than the normal, so small p-values err on the safe side.
    return float(2 * special.ndtr(-mean_shift(uniform)))
