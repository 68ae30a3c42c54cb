"""The forward model as a likelihood."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from probot_lib.inference.prior import Prior
from probot_lib.models.model import Model

_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Likelihood:
    """Densities for parameters of shape (S, P). The forward model's PIT map is left out: it mends
    marginals on average over the prior, which does little for a likelihood and costs a great deal."""

    forward: Model
    prior: Prior

    def log_prior(self, theta: Tensor, prior: Prior | None = None) -> Tensor:
        """The log density of `prior` (the simulations' own by default), where simulations can be had."""
        with np.errstate(divide="ignore"):
            simulated = self.prior.log_density(theta.numpy())
            density = simulated if prior is None else prior.log_density(theta.numpy())
        possible = np.isfinite(simulated) & ~self.forward.is_excluded(theta.numpy())
        return torch.from_numpy(np.where(possible, density, -np.inf))

    def log_density(self, theta: Tensor, data: Tensor) -> Tensor:
        """The log density of data of shape (R, 1 or S, Q), summed over its R independent observations."""
        plain = replace(self.forward, repairs=())
        features = torch.from_numpy(plain.scalers.encode(theta.numpy())[0])
        parts = zip(
            features.split(_CHUNK_ROWS), data.expand(-1, len(theta), -1).split(_CHUNK_ROWS, 1), strict=True
        )
        sums = []
        for inputs, observations in parts:
            distribution = plain.distribution(inputs)
            sums.append(torch.stack([distribution.log_prob(y) for y in observations]).sum(0))
        return torch.cat(sums)
