"""The map between targets in the user's units and the standardised residuals that a head models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from probot_lib.columns.matching import Array, Table, as_matrix, match
from probot_lib.columns.targets import Target
from probot_lib.models.head import Head
from probot_lib.predictive.constants import WithConstants
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.recording import Recording
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped

_MARGIN = 0.25  # of a target's sd


@dataclass(frozen=True)
class TargetMap:
    """A warp, then a shift and a scale. For nearly noise-free targets the shift follows a fitted mean.

    Attributes:
        residual_sd: For each varying target, the standardised error of `mean_network`, or 0 where
            that network is not used.
    """

    targets: Sequence[Target]
    mean_network: Head | None = None
    residual_sd: Sequence[float] = ()

    @cached_property
    def varies(self) -> list[bool]:
        return [target.scale > 0 for target in self.targets]

    @cached_property
    def varying(self) -> list[Target]:
        return [target for target in self.targets if target.scale]

    @cached_property
    def scale(self) -> Tensor:
        """What one unit of the residual is, after any logarithm."""
        shares = self.residual_sd or [0.0] * len(self.varying)
        return _vector(
            [target.scale * (share or 1) for target, share in zip(self.varying, shares, strict=True)]
        )

    @cached_property
    def warps(self) -> list[Warp]:
        margins = (self.scale * _MARGIN).tolist()
        return [Warp(t.log, t.low, t.high, margin) for t, margin in zip(self.varying, margins, strict=True)]

    @cached_property
    def recording(self) -> Recording:
        warps = iter(self.warps)
        return Recording(
            [target.sentinels for target in self.targets],
            [target.step for target in self.targets],
            [next(warps) if target.scale else Warp() for target in self.targets],
        )

    def values(self, y: Table) -> Array:
        """The targets as an (N, D) array, with NaN for sentinels."""
        return self.recording.blank_sentinels(as_matrix(match(y, [target.name for target in self.targets])))

    def shift(self, features: Tensor) -> Tensor:
        """(D,), or (N, D) with a mean network."""
        if self.mean_network is None:
            return self._centre
        return torch.addcmul(
            self._centre, self.mean_network(features.T).means[0, 0].T.double(), self._mean_scale
        )

    @cached_property
    def _centre(self) -> Tensor:
        return _vector([target.centre for target in self.varying])

    @cached_property
    def _mean_scale(self) -> Tensor:
        return _vector(
            [t.scale * (share > 0) for t, share in zip(self.varying, self.residual_sd, strict=True)]
        )

    def standardise(self, features: Tensor, y: Array, seed: int) -> tuple[Tensor, Tensor]:
        """Residuals (N, D), and each row's log Jacobian: what its NLL gains in the user's units."""
        values = torch.tensor(self.recording.spread(y, seed)[:, self.varies])
        columns = list(zip(self.warps, values.T, strict=True))
        stretched = torch.stack([warp.stretch(column) for warp, column in columns], 1)
        log_slopes = torch.stack([warp.log_slope(column) for warp, column in columns], 1)
        log_jacobian = (self.scale.log() - log_slopes).masked_fill(values.isnan(), 0).sum(1)
        return ((stretched - self.shift(features)) / self.scale).float(), log_jacobian

    def restore(self, features: Tensor, residuals: Distribution) -> Distribution:
        """The distribution of all targets in the user's units."""
        distribution = residuals.affine(self.shift(features), self.scale)
        if not all(warp.is_identity for warp in self.warps):
            distribution = Warped(distribution, self.warps)
        if all(self.varies):
            return distribution
        return WithConstants(distribution, _vector([np.nan if t.scale else t.centre for t in self.targets]))


def _vector(values: Sequence[float]) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)
