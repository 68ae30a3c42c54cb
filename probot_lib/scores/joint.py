"""Scores of all targets together. Each is (N,), lower is better, and NaN for a row with no truth."""

import numpy as np
import torch
from torch import Tensor

from probot_lib.columns.matching import Array, Table, broadcast, for_targets
from probot_lib.errors import ProBotError
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.draws import distinct_draws
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.streams import torch_stream
from probot_lib.predictive.truths import testable_truth

_MOST_ENERGY_DRAWS = 10_000  # the cost of a row grows with their square


def nll(pred: Prediction, y: Table, *, seed: int | None = 0) -> Array:
    """-ln p(y) in nats, in the user's units. Whole-number targets are first spread over their step."""
    truth = testable_truth(pred, y, seed)
    return np.where(np.isnan(truth).all(1), np.nan, -pred.log_prob(truth))


def energy_score(
    pred: Prediction, y: Table, *, scale: Table = 1.0, samples: int = 200, seed: int | None = 0
) -> Array:
    """E|X - y| - E|X - X'| / 2 over the observed targets, by the fair (unbiased) estimate from draws.

    Args:
        scale: What to divide each target by, so that unlike targets count alike.
    """
    if not 2 <= samples <= _MOST_ENERGY_DRAWS:
        raise ProBotError(f"The energy score takes 2 to {_MOST_ENERGY_DRAWS:,} samples, not {samples!r}.")
    truth, generator = pred.align(y), torch_stream(seed, "energy")
    units = torch.tensor(broadcast(for_targets(scale, pred.names), (1, len(pred.names)), "scales"))

    def score(part: Distribution, truth: Tensor) -> Tensor:
        errors = ((distinct_draws(part, samples, generator) - truth) / units).nan_to_num(0).transpose(0, 1)
        count, centred = errors.shape[1], errors - errors.mean(1, keepdim=True)
        spread = torch.cdist(centred, centred).sum((1, 2)) / (2 * count * (count - 1))
        return (errors.norm(dim=2).mean(1) - spread)[:, None]

    scores = pred.map(score, truth, values_per_row=samples * (samples + len(pred.names)))[:, 0]
    return np.where(np.isnan(truth).all(1), np.nan, scores)
