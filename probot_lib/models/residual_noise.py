"""The width that a loss on the mean does not train, taken from held-out residuals."""

import math

import torch
from torch import Tensor, nn

from probot_lib.losses.robust import SD_PER_MAD, median_size
from probot_lib.predictive.covariance import Diagonal
from probot_lib.predictive.mixture import Mixture

_ROUNDS = 40
_STARTING_WIDTHS, _STARTING_WEIGHTS = (0.7, 2.0, 10.0), (0.6, 0.3, 0.1)
_LEAST_ALEATORIC = 0.25  # of a variance, however much the members disagree


class ResidualNoise(nn.Module):
    """Normals around a member's centre, the same for every row: one, or three widths for heavy tails."""

    weights: Tensor  # (K,)
    sd: Tensor  # (K, D)

    def __init__(self, targets: int, *, heavy_tails: bool) -> None:
        super().__init__()
        weights = torch.tensor(_STARTING_WEIGHTS if heavy_tails else [1.0])
        self.register_buffer("weights", weights)
        self.register_buffer("sd", torch.ones(len(weights), targets))

    def around(self, centres: Tensor) -> Mixture:
        """The pooled forecast of members with these (M, N, D) centres."""
        means = centres.mT.unsqueeze(1).expand(-1, len(self.weights), -1, -1)
        log_weights = self.weights.log()[:, None].expand_as(means[:, :, 0])
        return Mixture(log_weights, means, Diagonal(self.sd.log()[..., None].expand_as(means))).pooled()

    def fit(self, centres: Tensor, y: Tensor, row_weights: Tensor | None) -> None:
        """Pooling adds the members' disagreement, so that much is taken from the variance of the errors."""
        errors = (y - centres.mean(0)).double()
        counts = ~errors.isnan() * (torch.ones(len(y)) if row_weights is None else row_weights)[:, None]
        if len(self.weights) > 1:
            weights, variances = _scale_mixture(errors, counts)
            self.weights.copy_(weights)
        else:
            variances = ((counts * errors.square()).nansum(0) / counts.sum(0)).nan_to_num(1)
        own = variances - centres.var(0, correction=0).mean(0)
        self.sd.copy_(own.maximum(_LEAST_ALEATORIC * variances).sqrt().clamp(min=1e-7))


def _scale_mixture(errors: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (K,) and variances (K, D) by EM. One made-up row in each component keeps it from collapsing."""
    weights, squares = torch.tensor(_STARTING_WEIGHTS).double(), errors.square().nan_to_num(0)
    start = (torch.tensor(_STARTING_WIDTHS)[:, None] * SD_PER_MAD * median_size(errors)).square()
    variances = start
    for _ in range(_ROUNDS):
        heights = weights.log()[:, None] - (2 * math.pi * variances).log() / 2
        shares = (heights[:, None] - squares / (2 * variances[:, None])).softmax(0) * counts
        variances = ((shares * squares).sum(1) + start) / (shares.sum(1) + 1)
        weights = (shares.sum((1, 2)) + torch.tensor(_STARTING_WEIGHTS)) / (shares.sum() + 1)
    return weights, variances
