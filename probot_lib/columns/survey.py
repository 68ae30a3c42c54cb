"""What a column's values say about it: sentinels, outliers, rounding and the scale that suits it."""

import re

import numpy as np

from probot_lib.columns.matching import Array

_NINES = re.compile(r"-9|-?99+(\.9+)?|-?9\.9+(e\+\d+)?|-3276[78]|32767|65535")


def find_sentinels(values: Array) -> list[float]:
    """Codes such as 99, -999 or a lone -1 that lie far outside all other values."""
    distinct, counts = np.unique(values, return_counts=True)
    ends = np.unique(np.r_[distinct[:3], distinct[-3:]])
    suspects = [float(value) for value in ends if _NINES.fullmatch(f"{value:.7g}")]
    rest = distinct[~np.isin(distinct, suspects)]
    if len(rest) < 2:
        return []
    span = np.ptp(np.quantile(rest, [0.005, 0.995]))
    found = [value for value in suspects if np.abs(rest - value).min() > span / 2]
    # Among whole numbers, or beside other negative values, -1 is an ordinary value.
    if (
        rest[0] == -1
        and rest[1] >= 0
        and counts[distinct == -1][0] >= 3
        and len(rest) > 20
        and (rest % 1).any()
    ):
        found.append(-1.0)
    return found


def fences(values: Array) -> tuple[float, float]:
    """The range beyond which a value is a wild outlier."""
    for tail in (0.05, 0.01, 0.001, 0):
        low, high = np.quantile(values, [tail, 1 - tail])
        if high > low:
            break
    return float(low - 4 * (high - low)), float(high + 4 * (high - low))


def tame(values: Array) -> Array:
    """The values that are not wild outliers."""
    low, high = fences(values)
    return values[(values >= low) & (values <= high)]


def rounding_step(values: Array) -> float:
    """The grid that often-repeated values lie on, such as 1 for counts; 0 for continuous values."""
    distinct = np.unique(values)
    whole = bool((distinct % 1 == 0).all())
    if len(distinct) < 2 or len(distinct) > (0.9 if whole else 0.5) * len(values):
        return 0.0
    gaps = np.diff(distinct)
    step = float(gaps.min())
    if np.abs(gaps / step - np.rint(gaps / step)).max() < 0.01:
        return step
    return float(whole)


def suits_log(values: Array) -> bool:
    """Whether a positive column is so wide and skewed that its logarithm is far closer to normal."""
    if values.min() <= 0:
        return False
    low, high = np.quantile(values, [0.01, 0.99])
    core = np.clip(values, low, high)
    # The gain in a normal's log likelihood a row, with the Jacobian.
    return bool(high > 8 * low and np.log(core.std() / np.log(core).std()) - np.log(core).mean() > 0.15)


def soft_log_unit(values: Array) -> float:
    """For a heavy-tailed column that reaches zero or below, the size from which to compress it; else 0."""
    low, lower, upper, high = np.quantile(values, [0.01, 0.25, 0.75, 0.99])
    sizes = np.abs(values[values != 0])
    around_zero = max(abs(lower), abs(upper)) < 3 * (upper - lower) or lower == upper == 0
    return float(np.quantile(sizes, 0.25)) if around_zero and high - low > 12 * (upper - lower) else 0.0
