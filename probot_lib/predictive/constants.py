"""A simulator's constant outputs, carried beside the targets that vary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Generator, Tensor

from probot_lib.predictive.distribution import Derived, Distribution, RowIndex


@dataclass(frozen=True)
class WithConstants(Derived):
    """`base` with constant targets put back in their places. They add nothing to the log density."""

    constants: Tensor  # (D,), NaN for the targets of `base`

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.base), len(self.constants)

    def __getitem__(self, rows: RowIndex) -> "WithConstants":
        return replace(self, base=self.base[rows])

    def cdf(self, y: Tensor) -> Tensor:
        return self._fill(self.base.cdf(self._varying(y)), (y >= self.constants).double())

    def quantile(self, level: Tensor) -> Tensor:
        return self._fill(self.base.quantile(self._varying(level)), self.constants)

    def sample(self, draws: int, generator: Generator) -> Tensor:
        return self._fill(self.base.sample(draws, generator), self.constants)

    def log_prob(self, y: Tensor) -> Tensor:
        return self.base.log_prob(self._varying(y))

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        mean, variance = self.base.moments
        return self._fill(mean, self.constants), self._fill(variance, torch.zeros_like(self.constants))

    def crps(self, y: Tensor) -> Tensor:
        return self._fill(self.base.crps(self._varying(y)), (y - self.constants).abs())

    def beneath_warps(self, change: Callable[[Distribution], Distribution]) -> Distribution:
        return replace(self, base=self.base.beneath_warps(change))

    def members(self) -> list[Distribution]:
        return [replace(self, base=member) for member in self.base.members()]

    def point(self, threshold: float) -> Tensor:
        return self._fill(self.base.point(threshold), self.constants)

    def _varying(self, values: Tensor) -> Tensor:
        return values[..., self.constants.isnan()]

    def _fill(self, varying: Tensor, rest: Tensor) -> Tensor:
        whole = rest.expand(*varying.shape[:-1], -1).clone()
        whole[..., self.constants.isnan()] = varying
        return whole
