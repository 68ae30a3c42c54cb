"""A one-target distribution whose density is multiplied by a step function."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Generator, Tensor
from torch.nn import functional

from probot_lib.predictive.distribution import Derived, Distribution, RowIndex, leading_last


@dataclass(frozen=True)
class Reweighted(Derived):
    """`base` with the mass in each of B bins multiplied by its ratio, and each row normalised.

    Its CDF is piecewise linear in that of `base`, so density, quantiles and draws all follow exactly.
    """

    edges: Tensor  # (B - 1,); the outer bins are open
    ratios: Tensor  # (B,)

    @property
    def row_size(self) -> int:
        return self.base.row_size + 3 * len(self.ratios)

    def __getitem__(self, rows: RowIndex) -> "Reweighted":
        return replace(self, base=self.base[rows])

    def cdf(self, y: Tensor) -> Tensor:
        return _relevel(self.base.cdf(y), self._old, self._new)

    def pit(self, y: Tensor, generator: Generator) -> Tensor:
        return _relevel(self.base.pit(y, generator), self._old, self._new)

    def log_prob(self, y: Tensor) -> Tensor:
        return self.base.log_prob(y) + (self._ratio(y) / self._total).log().masked_fill(y.isnan(), 0)[..., 0]

    def quantile(self, level: Tensor) -> Tensor:
        return self.base.quantile(_relevel(level, self._new, self._old))

    def sample(self, draws: int, generator: Generator) -> Tensor:
        uniform = torch.rand(draws, *self.shape, generator=generator, dtype=torch.float64)
        return self.quantile(uniform.clamp(min=1e-16))

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        parts = [(values, weights * self._ratio(values)) for values, weights in self.base.nodes()]
        total = torch.stack([weights.sum(0) for _, weights in parts]).sum(0)
        return ((values, weights / total) for values, weights in parts)

    def members(self) -> list[Distribution]:
        return [replace(self, base=member) for member in self.base.members()]

    def _ratio(self, y: Tensor) -> Tensor:
        return self.ratios[torch.bucketize(y.contiguous(), self.edges)]

    @cached_property
    def _old(self) -> Tensor:
        return levels_at(self.base, self.edges)

    @cached_property
    def _total(self) -> Tensor:
        return (self._old.diff() * self.ratios).sum(1, keepdim=True)

    @cached_property
    def _new(self) -> Tensor:
        below = functional.pad((self._old.diff() * self.ratios).cumsum(1), (1, 0))
        return below / below[:, -1:]


def levels_at(distribution: Distribution, edges: Tensor) -> Tensor:
    """Each row's CDF at the edges, between a 0 and a 1: (N, B + 1)."""
    inner = distribution.cdf(edges[:, None, None].expand(-1, *distribution.shape))[..., 0].T
    return functional.pad(functional.pad(inner, (1, 0)), (0, 1), value=1).cummax(1).values.contiguous()


def _relevel(levels: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Map (..., N, 1) levels linearly between (N, B + 1) knots, of which some may tie."""
    flat = leading_last(levels, (len(source), 1))[:, 0]
    piece = torch.searchsorted(source[:, 1:-1].contiguous(), flat.contiguous())
    share = (flat - source.gather(1, piece)) / source.diff().gather(1, piece).clamp(min=1e-300)
    return target.gather(1, piece).lerp(target.gather(1, piece + 1), share).T.reshape(levels.shape)
