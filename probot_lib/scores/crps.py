"""The continuous ranked probability score."""

import numpy as np

from probot_lib.columns.matching import Array, Table
from probot_lib.predictive.prediction import Prediction


def crps(pred: Prediction, y: Table) -> Array:
    """∫ (F(z) - 1[y ≤ z])² dz for each row and target, (N, D), in the units of y; lower is better.

    It is exact for Gaussian mixtures of up to 200 components, a quadrature for larger ones and for bounded
    and log-scaled targets, and the fair (unbiased) estimate for draws. A missing truth gives NaN.
    """
    truth = pred.align(y)
    return np.where(np.isnan(truth), np.nan, pred.map(lambda part, y: part.crps(y), truth))
