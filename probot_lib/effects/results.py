"""What `dr_ate` and `dr_cate` return."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from probot_lib.columns.matching import Array, Table
from probot_lib.effects.learners import Estimator
from probot_lib.effects.overlap import Overlap


@dataclass(frozen=True, eq=False, repr=False)
class AverageEffect:
    """The mean, over all rows, of the outcome with treatment less the outcome without.

    Attributes:
        rows: For each row: `treated`, `y`, `fold`, the cross-fitted `propensity`, `y_untreated` and
            `y_treated`, and the doubly robust `score`.
    """

    rows: pd.DataFrame
    overlap: Overlap
    level: float

    @property
    def scores(self) -> Array:
        return self.rows["score"].to_numpy(copy=True)

    @property
    def estimate(self) -> float:
        return float(self.scores.mean())

    @property
    def standard_error(self) -> float:
        return float(self.scores.std(ddof=1) / np.sqrt(len(self.rows)))

    @property
    def interval(self) -> tuple[float, float]:
        reach = float(special.ndtri((1 + self.level) / 2)) * self.standard_error
        return self.estimate - reach, self.estimate + reach

    @property
    def naive(self) -> float:
        """The difference of the arms' means, with no adjustment."""
        untreated, treated = self.rows.groupby("treated")["y"].mean()
        return float(treated - untreated)

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"Average effect {self.estimate:.4g}, {100 * self.level:g}% interval {low:.4g} to {high:.4g} "
            f"(standard error {self.standard_error:.3g}; unadjusted difference {self.naive:.4g}).\n"
            f"{self.overlap}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalEffect(AverageEffect):
    """The average effect, and how the effect varies with the covariates.

    Attributes:
        model: The fitted regression of the scores on the covariates.
        predict: From new rows' covariates, by name or position, to their effects, (N,).
    """

    model: Estimator
    predict: Callable[[Table], Array]

    @property
    def effects(self) -> Array:
        """The fitted effect of each row, (N,)."""
        return self.rows["effect"].to_numpy(copy=True)

    def __repr__(self) -> str:
        low, high = np.quantile(self.effects, [0.05, 0.95])
        spread = f"The fitted effects of the middle 90% of rows run from {low:.4g} to {high:.4g}."
        return f"{spread}\n{super().__repr__()}"
