"""The rank of each truth within its prediction, which is uniform on (0, 1) when that is right."""

import numpy as np

from probot_lib.columns.matching import Array, Table
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.streams import torch_stream
from probot_lib.predictive.truths import testable_truth


def pit(pred: Prediction, y: Table, *, seed: int | None = 0) -> Array:
    """The probability integral transform F(y) of each target, (N, D).

    It is randomised where the CDF has steps. It is NaN for a missing truth, an unanswered row and a constant.
    """
    truth, generator = testable_truth(pred, y, seed), torch_stream(seed, "pit")
    ranks = pred.map(lambda part, y: part.pit(y, generator), truth)
    return np.where(np.isnan(truth), np.nan, ranks)
