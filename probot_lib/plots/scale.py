"""The range of an axis, and its ticks."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

_LOG_SKEW = 10


@dataclass(frozen=True)
class Scale:
    """The values from `low` to `high`, spaced evenly or by their logarithms."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, values: ArrayLike, *, trim: float = 0, log: bool | None = None) -> "Scale":
        """Hold the finite values, less a share `trim` at each end. Long positive tails get a log scale."""
        finite = np.asarray(values, dtype=float)[np.isfinite(values)]
        if not len(finite):
            return cls(0, 1)
        low, middle, high = np.quantile(finite, [trim, 0.5, 1 - trim])
        long_tail = high - middle > _LOG_SKEW * (middle - low) and high > 30 * low
        log = bool(low > 0 and (long_tail if log is None else log))
        low, high = np.log([low, high]) if log else (low, high)
        margin = 0.04 * (high - low) or 0.1 * abs(low) or 1
        ends = np.array([low - margin, high + margin])
        low, high = (np.exp(ends) if log else ends).tolist()
        return cls(low, high, log)

    def fraction(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis each value lies, from 0 to 1."""
        values, low, high = np.asarray(values, dtype=float), self.low, self.high
        if self.log:
            values, low, high = np.log(values.clip(min=low / 10)), math.log(low), math.log(high)
        return ((values - low) / (high - low)).clip(-10, 10)

    def ticks(self, length: float, letter: float) -> dict[float, str]:
        """Round values and their labels: as many as fit in `length` if each letter takes `letter` of it."""
        ticks = _labels(self._round_values(2 if length < 1.2 else 4))
        while len(ticks) > 1:
            spacing = np.diff(self.fraction(list(ticks))).min() * length
            if spacing >= 0.1 + letter * 1.1 * max(map(len, ticks.values())):
                break
            ticks = dict(list(ticks.items())[::2])
        return ticks

    def _round_values(self, steps: int) -> np.ndarray:
        if self.log and self.high > 20 * self.low:
            decades = np.log10([self.low, self.high])
            values = 10 ** np.asarray(
                MaxNLocator(steps + 1, integer=True, min_n_ticks=1).tick_values(*decades)
            )
        else:
            values = np.asarray(MaxNLocator(steps + 1, steps=[1, 2, 5, 10]).tick_values(self.low, self.high))
        return values[(values >= self.low) & (values <= self.high)]


UNIT = Scale(0, 1)


def _labels(values: np.ndarray) -> dict[float, str]:
    """Use the fewest digits that show every value as it is."""
    slack = 1e-3 * np.diff(values).min() if len(values) > 1 else 0
    values = np.where(np.abs(values) <= slack, 0, values)
    digits = next((n for n in range(5, 16) if all(abs(float(f"{v:.{n}g}") - v) <= slack for v in values)), 5)
    return {value: f"{value:.{digits}g}".replace("e-0", "e-").replace("-", "−") for value in values}
