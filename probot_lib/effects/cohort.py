"""The rows of an observational study, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from probot_lib.columns.matching import Array, Table, as_frame, as_numbers, is_named, match
from probot_lib.errors import ProBotError


@dataclass(frozen=True, eq=False)
class Cohort:
    """Covariates, who was treated, and the outcomes.

    Attributes:
        named: Whether the covariates came with column names.
    """

    x: pd.DataFrame
    treated: NDArray[np.bool_]
    y: Array
    named: bool

    @classmethod
    def of(cls, x: Table, treated: Any, y: Any) -> "Cohort":
        """`treated` and `y` are each one value a row, or the name of a column of `x`."""
        frame = as_frame(x, "x")
        arms, outcomes = _column(frame, treated, "treated"), _column(frame, y, "y")
        frame = frame.drop(columns=[name for name in (treated, y) if isinstance(name, str)])
        cohort = cls(frame, _as_arms(arms), _as_outcomes(outcomes), is_named(x))
        cohort._check_covariates()
        return cohort

    def as_given(self, x: Table) -> pd.DataFrame | np.ndarray:
        """Any rows' covariates in the form in which these came, for the user's own estimators."""
        frame = match(x, list(self.x))
        return frame if self.named else frame.to_numpy()

    def _check_covariates(self) -> None:
        if not self.x.shape[1]:
            raise ProBotError("There are no covariates. Give the columns that may bear on who was treated.")
        for name, column in self.x.items():
            for role, values in (("treatment", self.treated), ("outcome", self.y)):
                if column.notna().all() and np.array_equal(column, values):
                    raise ProBotError(f"The covariate {name!r} is the {role} itself. Drop it from x.")


def _column(frame: pd.DataFrame, values: Any, role: str) -> pd.Series:
    table = match(frame, [values]) if isinstance(values, str) else as_frame(values, role)
    if table.shape != (len(frame), 1):
        raise ProBotError(
            f"There are {len(frame):,} rows of covariates, but {role} has shape {table.shape}. "
            "Give one value a row."
        )
    column = table.iloc[:, 0]
    if gaps := column.isna().sum():
        raise ProBotError(
            f"{column.name!r} is missing in {gaps:,} rows. Leave them out yourself, if you can assume "
            "that the gaps have nothing to do with the outcome."
        )
    return column


def _as_arms(column: pd.Series) -> NDArray[np.bool_]:
    if others := [value for value in column.drop_duplicates().tolist() if value not in (0, 1)]:
        raise ProBotError(
            f"The treatment must be 0 or 1, or False or True, but it holds {others[0]!r}. "
            "Say which rows were treated, as in `arm == 'drug'`."
        )
    return column.to_numpy().astype(bool)


def _as_outcomes(column: pd.Series) -> Array:
    values = as_numbers(column)
    if count := np.count_nonzero(np.isinf(values)):
        raise ProBotError(f"{count:,} outcomes are infinite. Correct them or leave those rows out.")
    if len(np.unique(values)) == 1:
        raise ProBotError("The outcome is the same in every row, so there is no effect to measure. Check y.")
    return values
