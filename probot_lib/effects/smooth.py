"""Estimators on bends and pairwise products of the covariates, each shrunk by its own relevance.

One penalty for all terms would flatten the few that matter, and what it flattens is left as confounding.
"""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression

from probot_lib.columns.matching import Array

_KNOTS, _BUMP_WIDTH = np.linspace(-2.4, 2.4, 7), 0.8
_MOST_USED, _MOST_BENT, _MOST_PAIRED = 200, 25, 14  # features, in the order of their correlation with y
_ROUNDS, _FLOOR = 15, 0.1


class Terms:
    """The expansion of standardised features. A feature's bumps are one group, any other term its own."""

    def __init__(self, x: Array, y: Array) -> None:
        correlation = np.abs((y - y.mean()) @ x) / (x.std(0) + 1e-6)
        self.used = np.argsort(-correlation, kind="stable")[:_MOST_USED]
        self.bent = [column for column in self.used if len(np.unique(x[:, column])) > 2][:_MOST_BENT]
        paired = self.used[:_MOST_PAIRED]
        self.pairs = paired[np.array(np.triu_indices(len(paired)))]
        sizes = [1] * (len(self.used) + self.pairs.shape[1]) + [len(_KNOTS)] * len(self.bent)
        self.groups = np.arange(len(sizes)).repeat(sizes)

    def __call__(self, x: Array) -> Array:
        bumps = np.exp(-np.square((x[:, self.bent, None] - _KNOTS) / _BUMP_WIDTH) / 2)
        tame = x.clip(-4, 4)  # or one far row's products would decide the fit
        return np.hstack([x[:, self.used], tame[:, self.pairs].prod(1), bumps.reshape(len(x), -1)])


class SmoothRegressor(RegressorMixin, BaseEstimator):
    """Ridge regression on `Terms`."""

    def fit(self, x: Array, y: Array) -> Self:
        self.terms_ = Terms(x, y)
        self.coef_, _ = _relevance(design := self.terms_(x), y, self.terms_.groups)
        self.intercept_ = y.mean() - design.mean(0) @ self.coef_
        return self

    def predict(self, x: Array) -> Array:
        return self.terms_(x) @ self.coef_ + self.intercept_


class SmoothClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression on `Terms`, with the relevances that a regression on the labels finds."""

    def fit(self, x: Array, y: Array) -> Self:
        self.terms_ = Terms(x, y)
        _, ratios = _relevance(design := self.terms_(x), y, self.terms_.groups)
        self.scales_ = np.sqrt(ratios / y.var())  # the log odds move 1 / var(y) times as far as the mean
        self.logistic_ = LogisticRegression(max_iter=1000).fit(design * self.scales_, y)
        return self

    def predict_proba(self, x: Array) -> Array:
        return self.logistic_.predict_proba(self.terms_(x) * self.scales_)


def _relevance(design: Array, y: Array, groups: np.ndarray) -> tuple[Array, Array]:
    """The weights, and their prior variances over the noise's, by the evidence updates of MacKay (1992)."""
    design, sd = design - design.mean(0), y.std() or 1.0
    y = (y - y.mean()) / sd
    gram, pull = design.T @ design, design.T @ y
    ratios = np.full(len(groups), 2 / (groups[-1] + 1))
    for _ in range(_ROUNDS):
        covariance = np.linalg.inv(gram + np.diag(1 / ratios))
        weights, determined = covariance @ pull, 1 - covariance.diagonal() / ratios
        noise = max(np.square(y - design @ weights).sum() / max(len(y) - 1 - determined.sum(), 1), 1e-6)
        signal = np.bincount(groups, weights**2) / noise + _FLOOR / len(y)
        ratios = (signal / (np.bincount(groups, determined) + _FLOOR))[groups]
    return sd * weights, ratios
