"""All the scores at once."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Array, Table
from probot_lib.errors import ProBotError, suggest
from probot_lib.predictive.prediction import Prediction
from probot_lib.scores.calibration_error import expected_calibration_error, marginal_calibration_error
from probot_lib.scores.crps import crps
from probot_lib.scores.intervals import brier, interval_score, pinball, sharpness
from probot_lib.scores.joint import energy_score, nll

_PINBALL_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def score_summary(
    pred: Prediction,
    y: Table,
    *,
    level: float = 0.9,
    exceed: Mapping[str, float] | None = None,
    seed: int | None = 0,
) -> dict[str, float]:
    """The mean of each score over rows and targets; lower is better. An undefined score is left out.

    Args:
        level: That of the interval score and the sharpness.
        exceed: A threshold for some targets, by name, for the Brier score.
    """
    for name in (exceed or {}).keys() - set(pred.names):
        raise ProBotError(f"There is no target {name!r} to exceed a threshold. {suggest(name, pred.names)}")
    truth = np.where(pred.constant, np.nan, pred.align(y))
    spread = pd.DataFrame(truth).std().to_numpy()
    scores: dict[str, Array | pd.Series] = {
        "crps": crps(pred, truth),
        "energy": energy_score(pred, truth, scale=np.where(spread > 0, spread, 1), seed=seed),
        "interval": interval_score(pred, truth, level=level),
        "pinball": np.mean([pinball(pred, truth, level=share) for share in _PINBALL_LEVELS], axis=0),
        "sharpness": sharpness(pred, level=level)[:, ~pred.constant],
        "expected_calibration_error": expected_calibration_error(pred, truth, seed=seed)["mean"],
        "marginal_calibration_error": marginal_calibration_error(pred, truth)["mean"],
    }
    if pred[:1].distribution.has_density:
        scores["nll"] = nll(pred, truth, seed=seed)
    if exceed:
        scores["brier"] = brier(pred, truth, threshold=[exceed.get(name, np.nan) for name in pred.names])
    means = {name: float(pd.Series(np.ravel(values)).mean()) for name, values in scores.items()}
    return {name: mean for name, mean in means.items() if not np.isnan(mean)}
