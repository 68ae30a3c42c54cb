"""Making a trained forecast less sure of itself."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.mixture import Mixture

_LOG_OUTLIER_WIDENING = math.log(6)


def widened(distribution: Distribution, factor: Tensor) -> Distribution:
    """Stretched about its mean."""
    return distribution.affine((1 - factor) * distribution.moments[0], factor.expand(distribution.shape[1]))


def with_outlier_component(mixture: Mixture, share: float) -> Mixture:
    """Add a light, wide average of the components, so that no freak row is declared impossible."""

    def extended(values: Tensor) -> Tensor:
        return torch.cat([values, (mixture.weights * values).sum(1, keepdim=True)], 1)

    covariance = mixture.covariance.map(extended)
    log_sd = covariance.log_sd[:, -1]
    log_sd += (-log_sd).clamp(0, _LOG_OUTLIER_WIDENING)  # but no wider than the target itself
    log_weights = functional.pad(
        mixture.log_weights + math.log1p(-share), (0, 0, 0, 1), value=math.log(share)
    )
    return Mixture(log_weights, extended(mixture.means), covariance)
