"""The forward model as a likelihood."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from probot_lib.calibration.recalibration import Repair
from probot_lib.columns.matching import Table, match
from probot_lib.inference.prior import Prior
from probot_lib.models.model import Model

_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Likelihood:
    """Densities for parameters of shape (S, P), in the prior's order.

    The forward model's recalibration is left out: it mends marginals on average over the prior, which does
    little for a likelihood and costs a great deal. A model that was adapted to a shift is used whole.
    """

    forward: Model
    prior: Prior

    def data(self, observed: Table) -> Tensor:
        """Observations as (R, Q) values, with NaN for gaps and sentinels. Constant outputs may be absent."""
        targets = self.forward.target_map
        frame = match(observed, self.forward.targets, [target.name for target in targets.varying])
        constants = {target.name: target.centre for target in targets.targets if not target.scale}
        return torch.tensor(targets.values(frame.assign(**constants))).nan_to_num(*[math.nan] * 3)

    def log_prior(self, theta: Tensor) -> Tensor:
        """The log density that the simulations were drawn from."""
        return torch.from_numpy(self.prior.log_density(theta.numpy()))

    def fails(self, theta: Tensor) -> Tensor:
        """Whether the parameters lie where the simulator fails, so that they cannot explain any data."""
        if not self.forward.excluded:
            return torch.zeros(len(theta), dtype=torch.bool)
        return torch.from_numpy(
            self.forward.is_excluded(pd.DataFrame(theta.numpy(), columns=self.prior.names))
        )

    def log_density(self, theta: Tensor, data: Tensor) -> Tensor:
        """The log density of data of shape (R, 1 or S, Q), summed over its R independent observations."""
        features, data = self._features(theta), data.expand(-1, len(theta), -1)
        sums = []
        for inputs, observations in zip(features.split(_CHUNK_ROWS), data.split(_CHUNK_ROWS, 1), strict=True):
            distribution = self._plain.distribution(inputs)
            sums.append(torch.stack([distribution.log_prob(y) for y in observations]).sum(0))
        return torch.cat(sums)

    @cached_property
    def _plain(self) -> Model:
        is_adapted = any(not isinstance(repair, Repair) for repair in self.forward.repairs)
        return self.forward if is_adapted else replace(self.forward, repairs=())

    def _features(self, theta: Tensor) -> Tensor:
        """Column by column, since building and matching a table would cost more than the network does."""
        values = dict(zip(self.prior.names, theta.numpy().T, strict=True))
        encoded = (column.encode(values[column.name]) for column in self.forward.scalers.inputs)
        return torch.from_numpy(np.array([row for each in encoded for row in each.features], np.float32).T)
