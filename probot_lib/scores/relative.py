"""Relative errors for positive targets, which treat a factor too high and too low alike."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Array, Table, as_frame, as_matrix, match
from probot_lib.errors import ProBotError
from probot_lib.predictive.prediction import Prediction


def mdsa(pred: Prediction | Table, y: Table) -> Array:
    """Median symmetric accuracy in percent, 100 (exp(median |ln(ŷ/y)|) - 1), for each target, (D,).

    `pred` is a table of estimates ŷ, or a prediction, whose median is then the estimate. Pairs that are not
    both positive and finite are left out, and a target with no such pair gives NaN.

    >>> mdsa([2.0, 0.5], [1.0, 1.0])
    array([100.])
    """
    return 100 * np.expm1(_log_ratios(pred, y).abs().median().to_numpy())


def sspb(pred: Prediction | Table, y: Table) -> Array:
    """Symmetric signed percentage bias, 100 sign(M) (exp|M| - 1) with M = median ln(ŷ/y), (D,).

    It takes what `mdsa` takes, and is positive where estimates are too high.

    >>> sspb([0.5, 1.0], [1.0, 2.0])
    array([-100.])
    """
    median = _log_ratios(pred, y).median().to_numpy()
    return 100 * np.sign(median) * np.expm1(np.abs(median))


def _log_ratios(pred: Prediction | Table, y: Table) -> pd.DataFrame:
    if isinstance(pred, Prediction):
        estimates, truth = pred.quantile(0.5), pred.align(y)
    else:
        frame = as_frame(pred, "y")
        by_name = all(isinstance(table, pd.DataFrame | Mapping) for table in (pred, y))
        estimates = as_matrix(frame)
        truth = as_matrix(match(y, list(frame.columns)) if by_name else as_frame(y, "y"))
        if estimates.shape != truth.shape:
            raise ProBotError(f"The estimates have shape {estimates.shape}, but the truths {truth.shape}.")
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.log(estimates) - np.log(truth)
    return pd.DataFrame(np.where(np.isfinite(ratios), ratios, np.nan))
