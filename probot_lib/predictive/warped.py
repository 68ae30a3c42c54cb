"""A distribution on the real line, seen in the targets' own ranges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Generator, Tensor

from probot_lib.predictive.distribution import Derived, Distribution, RowIndex
from probot_lib.predictive.warp import Warp, by_target


@dataclass(frozen=True)
class Warped(Derived):
    """`base` with each target passed through its warp's `restore`."""

    warps: Sequence[Warp]

    def __getitem__(self, rows: RowIndex) -> "Warped":
        return replace(self, base=self.base[rows])

    def cdf(self, y: Tensor) -> Tensor:
        return self.base.cdf(self._each(Warp.stretch, y))

    def pit(self, y: Tensor, generator: Generator) -> Tensor:
        return self.base.pit(self._each(Warp.stretch, y), generator)

    def quantile(self, level: Tensor) -> Tensor:
        return self._each(Warp.restore, self.base.quantile(level))

    def sample(self, draws: int, generator: Generator) -> Tensor:
        return self._each(Warp.restore, self.base.sample(draws, generator))

    def log_prob(self, y: Tensor) -> Tensor:
        y = self._each(Warp.step_inside, y)
        z = self._each(Warp.stretch, y)
        outside = z.isinf()
        log_slope = self._each(Warp.log_slope, y).masked_fill(outside | y.isnan(), 0).sum(-1)
        inside = self.base.log_prob(z.masked_fill(outside, 0)) + log_slope
        return inside.masked_fill(outside.any(-1), -torch.inf)

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        return self.base.warped_moments(self.warps)

    def beneath_warps(self, change: Callable[[Distribution], Distribution]) -> Distribution:
        return replace(self, base=self.base.beneath_warps(change))

    def members(self) -> list[Distribution]:
        return [replace(self, base=member) for member in self.base.members()]

    def point(self, threshold: float) -> Tensor:
        return self._each(Warp.restore, self.base.point(threshold))

    def _each(self, action: Callable[[Warp, Tensor], Tensor], values: Tensor) -> Tensor:
        return by_target(action, self.warps, values)
