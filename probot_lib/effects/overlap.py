"""Whether treated and untreated rows are alike enough to compare."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Array
from probot_lib.effects.cross_fitting import Rows

_EXTREME = 0.05
_MOST_EXTREME_ROWS = 0.1


class OverlapWarning(UserWarning):
    """Many rows have almost no counterpart in the other arm."""


@dataclass(frozen=True, eq=False, repr=False)
class Overlap:
    """A report on the propensities. It drops no row.

    Attributes:
        table: For each arm: its rows, their effective number under the weights, and their propensities.
        bounds: A propensity beyond these is extreme.
        extreme: The share of all rows with such a propensity.
    """

    table: pd.DataFrame
    bounds: tuple[float, float]
    extreme: float

    @classmethod
    def of(cls, treated: Rows, propensity: Array, weights: Array) -> "Overlap":
        low, high = bounds = propensity_bounds(treated, _EXTREME)
        extreme = (propensity < low) | (propensity > high)
        arms = {
            name: {
                "rows": arm.sum(),
                "effective rows": weights[arm].sum() ** 2 / np.square(weights[arm]).sum(),
                "least": propensity[arm].min(),
                "median": np.median(propensity[arm]),
                "most": propensity[arm].max(),
                "extreme rows": extreme[arm].sum(),
            }
            for name, arm in (("treated", treated), ("untreated", ~treated))
        }
        return cls(pd.DataFrame.from_dict(arms, orient="index"), bounds, float(extreme.mean()))

    @property
    def poor(self) -> bool:
        return self.extreme > _MOST_EXTREME_ROWS

    @property
    def verdict(self) -> str:
        low, high = self.bounds
        facts = f"{self.extreme:.1%} of rows have a propensity outside {low:.3g} to {high:.3g}."
        if not self.poor:
            return f"Overlap is adequate: {facts}"
        return (
            f"Overlap is poor: {facts} Their effect is extrapolated, so the interval may be too narrow. "
            "Keep to the kinds of rows that occur in both arms."
        )

    def __repr__(self) -> str:
        shown = self.table.round({"effective rows": 0}).astype({"effective rows": int})
        shown = shown.rename(columns={"least": "propensity: least"})
        return f"{self.verdict}\n{shown.to_string(float_format='{:.3f}'.format)}"


def propensity_bounds(treated: Rows, margin: float) -> tuple[float, float]:
    """`margin` from 0 and from 1, but nearer on the side of a rare arm, whose propensities are all small."""
    share = float(treated.mean())
    return margin * min(1, 2 * share), 1 - margin * min(1, 2 * (1 - share))
