"""Scores of quantiles, intervals and exceedances. Each is (N, D), NaN without a truth; lower is better."""

import numpy as np

from probot_lib.arguments import check_level
from probot_lib.columns.matching import Array, Table, as_matrix, match
from probot_lib.predictive.prediction import Prediction


def central_interval(pred: Prediction, level: float) -> tuple[Array, Array]:
    check_level(level)
    low, high = pred.quantile([(1 - level) / 2, (1 + level) / 2])
    return low, high


def sharpness(pred: Prediction, *, level: float = 0.9) -> Array:
    """The width of the central interval. It is a virtue only in a calibrated prediction."""
    low, high = central_interval(pred, level)
    return high - low


def interval_score(pred: Prediction, y: Table, *, level: float = 0.9) -> Array:
    """The central interval's width, plus 2 d / (1 - level) for a miss by d (Gneiting and Raftery, 2007)."""
    (low, high), truth = central_interval(pred, level), pred.align(y)
    return high - low + 2 * np.abs(truth - truth.clip(low, high)) / (1 - level)


def pinball(pred: Prediction, y: Table, *, level: float = 0.5) -> Array:
    """The quantile's error, weighted by `level` where it is too low and by 1 - `level` where too high."""
    check_level(level)
    error = pred.align(y) - pred.quantile(level)
    return error * (level - (error < 0))


def brier(pred: Prediction, y: Table, *, threshold: Table) -> Array:
    """(P(Y > threshold) - 1[y > threshold])², for one threshold, one a target, or a table of them."""
    truth = pred.align(y)
    limits = (
        np.full(truth.shape, threshold) if np.isscalar(threshold) else as_matrix(match(threshold, pred.names))
    )
    return np.where(np.isnan(truth + limits), np.nan, (pred.cdf(limits) - (truth <= limits)) ** 2)
