"""The tables that a report is made from. None needs another, so each can be a stage of its own."""

from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy import special
from torch import Tensor

from probot_lib.columns.matching import Array, Table
from probot_lib.diagnostics.blocks import join_blocks
from probot_lib.diagnostics.ranks import Tarp
from probot_lib.errors import ProBotError
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.streams import stream, stream_seed
from probot_lib.predictive.truths import testable_truth
from probot_lib.scores.baseline import baseline_crps, baseline_nll
from probot_lib.scores.pit import pit

_INTERVAL_ROWS = 250  # as many error bars as a plot can show
_EXAMPLE_DRAWS = 4000
_SHUFFLES = 3


def score_table(pred: Prediction, y: Table, *, seed: int | None = 0) -> pd.DataFrame:
    """Each row's truth, mean, sd, CRPS and NLL, and the same scores for a baseline that sees no input.

    Quantiles cost a search, so a few rows get them for the plot, and all get the median only if the
    targets are positive, where the relative errors need it.
    """
    spread = _truth_to_test(pred, y, seed)
    truth = np.where(np.isnan(spread), np.nan, pred.align(y))
    positive = (pd.DataFrame(truth).min() > 0).any()
    mean, sd, score, median = pred.map(partial(_marginal_scores, median=positive), truth)
    low, high = np.full((2, *truth.shape), np.nan)
    shown = stream(seed, "shown").permutation(np.flatnonzero(~np.isnan(truth).all(axis=1)))[:_INTERVAL_ROWS]
    low[shown], median[shown], high[shown] = pred[shown].quantile([0.05, 0.5, 0.95])
    table = join_blocks(
        pred.names,
        **{"truth": truth, "mean": mean, "sd": sd, "q05": low, "q50": median, "q95": high},
        **{"crps": np.where(np.isnan(truth), np.nan, score), "baseline_crps": baseline_crps(truth)},
    )
    nll, baseline = _nll_and_baseline(pred, spread, seed)
    return table.assign(nll=nll, baseline_nll=baseline, answered=pred.answered, outside=pred.outside)


def sample_table(pred: Prediction, y: Table, *, seed: int | None = 0) -> pd.DataFrame:
    """Draws for the first of the rows with most truths, that row's truth, and its position."""
    row = int((~np.isnan(_truth_to_test(pred, y, seed))).sum(axis=1).argmax())
    draws = pred[row].sample(_EXAMPLE_DRAWS, stream_seed(seed, "example"))[:, 0]
    truth = np.broadcast_to(pred.align(y)[row], draws.shape)
    return join_blocks(pred.names, draw=draws, truth=truth).assign(row=row)


def pit_table(pred: Prediction, y: Table, *, seed: int | None = 0) -> pd.DataFrame:
    """The PIT of each target that is not a constant."""
    return pd.DataFrame(pit(pred, y, seed=seed), columns=pred.names).loc[:, ~pred.constant]


def tarp_table(pred: Prediction, y: Table, *, seed: int | None = 0, samples: int = 1000) -> pd.DataFrame:
    """Both TARP ranks, and the sides that the test of pairs compares."""
    tarp = Tarp(pred, y, seed, samples)
    truth_side, draw_side = tarp.sides().astype("int8")
    sides = join_blocks(pred.names, truth_side=truth_side, draw_side=draw_side)
    return sides.assign(projection=tarp.projection(), distance=tarp.distance())


def _truth_to_test(pred: Prediction, y: Table, seed: int | None) -> Array:
    truth = testable_truth(pred, y, seed)
    if np.isnan(truth).all():
        raise ProBotError(
            f"Nothing to evaluate: of {len(pred):,} rows, {pred.answered.sum():,} were answered, and none of "
            "those has a truth for a target that varies. Give rows with usable inputs and observed targets."
        )
    return truth


def _marginal_scores(part: Distribution, truth: Tensor, *, median: bool) -> Tensor:
    """Mean, sd, CRPS and median in one pass, since some predictions make draws or knots for each pass."""
    middle = part.quantile(torch.full_like(truth, 0.5)) if median else torch.full_like(truth, torch.nan)
    return torch.stack([part.moments[0], part.moments[1].sqrt(), part.crps(truth), middle])


def _nll_and_baseline(pred: Prediction, truth: Array, seed: int | None) -> Array:
    """The NLL of each row, under the model and under the best of the forecasts that see no input."""
    scores = np.full((2, len(truth)), np.nan)
    if pred[:1].distribution.has_density:
        rows, rng = np.flatnonzero(~np.isnan(truth).all(axis=1)), stream(seed, "baseline")
        pred, truth = pred[rows], truth[rows]
        scores[0, rows] = -pred.log_prob(truth)
        rivals = (baseline_nll(truth, rng), _shuffled_nll(pred, truth, rng))
        usable = [nll for nll in rivals if nll is not None and np.isfinite(nll).all()]
        scores[1, rows] = min(usable, key=np.sum, default=np.nan)
    return scores


def _shuffled_nll(pred: Prediction, truth: Array, rng: np.random.Generator) -> Array | None:
    """Score each truth under the pooled predictions for other rows.

    A model that ignores its input ties with this, so it gains nothing from knowing the marginal
    distribution better than a simple fit can.
    """
    if len(truth) <= _SHUFFLES:
        return None
    order, log_probs = rng.permutation(len(truth)), np.empty((_SHUFFLES, len(truth)))
    for shift, log_prob in enumerate(log_probs, 1):
        others = np.empty_like(order)
        others[order] = np.roll(order, shift)
        log_prob[others] = pred.log_prob(truth[others])
    return np.log(_SHUFFLES) - special.logsumexp(log_probs, axis=0)
