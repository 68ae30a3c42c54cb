"""How far promised shares lie from observed ones. Neither measure says anything about sharpness."""

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Array, Table
from probot_lib.predictive.prediction import Prediction
from probot_lib.scores.pit import pit

_LEVELS = np.linspace(0.05, 0.95, 19)
_BINS = 20


def expected_calibration_error(pred: Prediction, y: Table, *, seed: int | None = 0) -> pd.DataFrame:
    """The gap between each level 0.05, 0.1, …, 0.95 and the share of truths below that quantile.

    Returns:
        The mean, rms and max of the gaps, with a row for each target.
    """
    ranks = pit(pred, y, seed=seed)
    gaps = [_observed_mean((ranks <= level) - level, ranks) for level in _LEVELS]
    return _summarise(gaps, pred.names)


def marginal_calibration_error(pred: Prediction, y: Table) -> pd.DataFrame:
    """The gap between the truths' CDF and the mean predicted CDF, at 20 even steps over the truths' range.

    Returns:
        The mean, rms and max of the gaps, with a row for each target.
    """
    truth = np.where(pred.answered[:, None] & ~pred.constant, pred.align(y), np.nan)
    edges = np.linspace(np.fmin.reduce(truth), np.fmax.reduce(truth), _BINS + 1)[1:]
    gaps = [_observed_mean(pred.cdf(np.nan_to_num(edge)[None]) - (truth <= edge), truth) for edge in edges]
    return _summarise(gaps, pred.names)


def _observed_mean(values: Array, truth: Array) -> pd.Series:
    return pd.DataFrame(values).mask(np.isnan(truth)).mean()


def _summarise(gaps: list[pd.Series], names: list[str]) -> pd.DataFrame:
    sizes = np.abs(gaps)
    return pd.DataFrame({"mean": sizes.mean(0), "rms": (sizes**2).mean(0) ** 0.5, "max": sizes.max(0)}, names)
