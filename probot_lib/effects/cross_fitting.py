"""Predictions for each row from estimators that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize
from sklearn.base import clone

from probot_lib.arguments import check_whole
from probot_lib.columns.matching import Array
from probot_lib.effects.learners import Estimator
from probot_lib.errors import ProBotError

Rows = NDArray[np.bool_]


def deal_folds(treated: Rows, folds: int, seed: int | None) -> NDArray[np.int_]:
    """Each row's fold. Every fold gets its share of both arms."""
    check_whole(folds, 2, "number of folds")
    needed = max(folds, 10)
    if min(treated.sum(), (~treated).sum()) < needed:
        raise ProBotError(
            f"There are {treated.sum():,} treated and {(~treated).sum():,} untreated rows, "
            f"but each arm needs at least {needed} (10, or one for each fold). Add rows."
        )
    order = np.lexsort([np.random.default_rng(seed).random(len(treated)), treated])
    return np.argsort(order) % folds


@dataclass(frozen=True, eq=False)
class Learner:
    """Candidate estimators, with the covariates in the form that they take. `role` is their option's name."""

    role: str
    candidates: Sequence[Estimator]
    x: pd.DataFrame | np.ndarray

    def cross_fit(self, target: np.ndarray, fold: np.ndarray, rows: Rows) -> tuple[Array, Array]:
        """Learn from `rows` and predict every row; also give the candidates' weights in that blend.

        The weights come from these same held-out predictions, which spares a second, inner loop.
        """
        each = np.empty((len(target), len(self.candidates)))
        for held_out in (fold == index for index in range(fold.max() + 1)):
            for place, candidate in enumerate(self.candidates):
                fitted = self.fit(candidate, target, rows & ~held_out)
                each[held_out, place] = _expected(fitted, self.x[held_out])
        if not np.isfinite(each).all():
            raise ProBotError(f"{self.role} predicted NaN or infinite values. Check it, or use the default.")
        weights = _blend(each[rows] - target[rows, None])
        return each @ weights, weights

    def fit(self, candidate: Estimator, target: np.ndarray, rows: Rows) -> Estimator:
        """A fitted copy."""
        try:
            (copy := clone(candidate, safe=False)).fit(self.x[rows], target[rows])
        except (ValueError, TypeError, AttributeError) as error:
            raise ProBotError(
                f"{self.role} could not be fitted: {error}\nYour own estimator gets the covariates as they "
                "are, so put it in a Pipeline that handles any gaps and categories, or use the default."
            ) from error
        return copy


def _expected(fitted: Estimator, x: pd.DataFrame | np.ndarray) -> Array:
    """A regressor's prediction, or the mean label under a classifier's probabilities."""
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(x) @ np.asarray(getattr(fitted, "classes_", [0, 1]), dtype=np.float64)
    return np.ravel(fitted.predict(x))


def _blend(errors: Array) -> Array:
    """The weights, positive and summing to 1, that give the least squared error."""
    scaled = errors / (np.linalg.norm(errors, axis=0).max() or 1.0)
    weights = optimize.nnls(np.vstack([scaled, np.ones(scaled.shape[1])]), np.r_[np.zeros(len(scaled)), 1])[0]
    return weights / weights.sum()
