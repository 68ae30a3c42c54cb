"""The truths that a prediction can be scored, tested or repaired on."""

import numpy as np

from probot_lib.columns.matching import Array, Table
from probot_lib.errors import ProBotError
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.streams import stream_seed


def testable_truth(pred: Prediction, y: Table, seed: int | None) -> Array:
    """The truths, (N, D), with recorded steps spread out, and NaN wherever there is nothing to test."""
    truth = pred.dequantise(y, stream_seed(seed, "steps"))
    if count := np.count_nonzero(np.isinf(truth)):
        raise ProBotError(
            f"{count:,} truths are infinite. Correct them, or set them to NaN to leave them out."
        )
    return np.where(pred.answered[:, None] & ~pred.constant, truth, np.nan)
