"""The default estimators: a linear, a smooth and a tree model, on covariates of any kind."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV

from probot_lib.columns.inputs import CategoryInput, NumberInput, fit_category, fit_number
from probot_lib.columns.matching import Array, Table, as_numbers, match
from probot_lib.columns.scalers import Scalers
from probot_lib.columns.selection import mostly_numbers
from probot_lib.effects.smooth import SmoothClassifier, SmoothRegressor
from probot_lib.errors import ProBotError
from probot_lib.limits import MAX_INPUTS, check_limit

Estimator = Any  # anything that scikit-learn can clone and fit
_PENALTIES = np.logspace(-3, 5, 17)


@dataclass(frozen=True)
class Encoder:
    """Covariates as standardised numbers, with markers for gaps and categories.

    No column is left out as a model's input might be: a date or a site's number can be a confounder.
    """

    scalers: Scalers

    @classmethod
    def fit(cls, x: pd.DataFrame) -> "Encoder":
        inputs = [_fit_column(column) for _, column in _dates_as_numbers(x).items()]
        scalers = Scalers(offered=list(x), inputs=inputs, targets=[])
        check_limit(scalers.width, MAX_INPUTS, "covariates and levels of categories")
        return cls(scalers)

    def __call__(self, x: Table) -> Array:
        return self._encode(x)[0].astype(np.float64)

    def answers(self, x: Table) -> np.ndarray:
        """False for a row with a gap or a category that was never seen."""
        return self._encode(x)[1]

    def _encode(self, x: Table) -> tuple[np.ndarray, ...]:
        return self.scalers.encode(_dates_as_numbers(match(x, self.scalers.offered)))


def regressors(rows: int, seed: int) -> list[Estimator]:
    return [
        RidgeCV(_PENALTIES),
        SmoothRegressor(),
        HistGradientBoostingRegressor(**_boosting(rows, seed)),
    ]


def classifiers(rows: int, seed: int) -> list[Estimator]:
    """The first is shrunk hard, for trials in which the covariates decide little or nothing."""
    return [
        LogisticRegression(C=1 / rows, max_iter=1000),
        LogisticRegression(max_iter=1000),
        SmoothClassifier(),
        HistGradientBoostingClassifier(**_boosting(rows, seed)),
    ]


def _boosting(rows: int, seed: int) -> dict[str, Any]:
    rounds = int(np.clip(1.5 * np.sqrt(rows), 10, 300))
    return {"max_iter": rounds, "max_leaf_nodes": 6, "learning_rate": 0.15, "random_state": seed}


def _dates_as_numbers(x: pd.DataFrame) -> pd.DataFrame:
    dates = {name: column for name, column in x.items() if is_datetime64_any_dtype(column)}
    return x.assign(
        **{name: (day - pd.Timestamp(0, tz=day.dt.tz)).dt.total_seconds() for name, day in dates.items()}
    )


def _fit_column(column: pd.Series) -> NumberInput | CategoryInput:
    if is_numeric_dtype(column) or mostly_numbers(column):
        return fit_number(str(column.name), as_numbers(column), [], log=False, scaling="standard")
    if (labels := column.nunique()) > max(20, len(column) / 2):
        raise ProBotError(
            f"The covariate {column.name!r} has {labels:,} different labels in {len(column):,} rows. "
            "Drop it if it identifies rows, or convert it to numbers or dates."
        )
    return fit_category(column)
