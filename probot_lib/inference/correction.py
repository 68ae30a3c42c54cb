"""How far the forward model should correct the inverse one, as held-out simulations show."""

import math

import numpy as np
import torch

from probot_lib.columns.matching import Table
from probot_lib.inference.likelihood import Likelihood
from probot_lib.models.model import Model
from probot_lib.predictive.streams import torch_generator
from probot_lib.settings import Settings

_STRENGTHS = torch.linspace(0.1, 1, 10, dtype=torch.float64)
_MOST_ROWS, _FEWEST_ROWS, _DRAWS = 1000, 20, 96
_STANDARD_ERRORS = 1.5


class Correction(Settings):
    """The posterior is inverse^(1 - strength) · (prior · forward)^strength, normalised.

    The two models err differently, so a blend often beats both.

    Attributes:
        gain: In held-out log density over the inverse model, in nats. It is a lower bound.
    """

    strength: float = 0.0
    gain: float = 0.0
    reason: str


def choose_correction(
    likelihood: Likelihood, inverse: Model, theta: Table, data: Table, seed: int
) -> Correction:
    """Score each strength on simulations that neither model was trained on.

    The true parameters count among the draws that normalise each posterior. Without them, the
    normaliser would be too small and would flatter the correction.
    """
    pred = inverse.predict(data)
    observed = likelihood.data(data)
    correctable = ~pred.outside & ~observed.isnan().any(1).numpy()
    rows = np.flatnonzero(correctable)[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return Correction(reason="there are too few held-out simulations to test a correction")
    truth = torch.tensor(pred.align(theta)[rows])
    proposal = pred[rows].distribution
    candidates = torch.cat([truth[None], proposal.sample(_DRAWS, torch_generator(seed))])
    flat = candidates.flatten(0, 1)
    joint = likelihood.log_density(flat, observed[rows].repeat(len(candidates), 1)[None])
    joint += likelihood.log_prior(flat).masked_fill(likelihood.fails(flat), -math.inf)
    log_weights = joint.view(len(candidates), -1) - torch.stack(
        [proposal.log_prob(draw) for draw in candidates]
    )
    tempered = _STRENGTHS[:, None, None] * log_weights.nan_to_num(-1e3, -1e3, -1e3)
    gains = (tempered.log_softmax(1)[:, 0] + math.log(len(candidates))).clamp(min=-20)
    best = int(gains.mean(1).argmax())
    gain, error = float(gains[best].mean()), float(gains[best].std()) / math.sqrt(len(rows))
    evidence = f"on {len(rows):,} held-out simulations, the correction gains {gain:.3f} ± {error:.3f} nats"
    strength = round(float(_STRENGTHS[best]), 1) if gain > _STANDARD_ERRORS * error else 0.0
    return Correction(strength=strength, gain=gain, reason=evidence)
