"""A distribution whose quantiles have been moved to where held-out rows say they belong."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from probot_lib.predictive.distribution import Derived, Distribution, RowIndex, leading_last
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.roots import count_below


@dataclass(frozen=True)
class Recalibrated(Derived):
    """`base` with each target of each row passed through a piecewise linear map from `old` to `new`.

    Density, CDF, quantiles and draws all follow from that one map, and the copula stays that of `base`.
    """

    old: Tensor  # (N, D, L), increasing
    new: Tensor

    @classmethod
    def of(cls, base: Distribution, levels: Tensor, base_levels: Tensor) -> "Recalibrated":
        """Make the quantile at each of L `levels` the base's at `base_levels`, (L, D) or (L, N, D)."""
        each = [level.expand(base.shape) for level in (*levels, *base_levels)]
        return cls(base, *map(_knots, base.quantile(torch.stack(each)).chunk(2)))

    @classmethod
    def through(cls, levels: Tensor, quantiles: Tensor) -> "Recalibrated":
        """Independent targets with these (L, N, D) quantiles, shaped like a normal in between."""
        scores = torch.special.ndtri(levels)[:, None, None].expand_as(quantiles)
        return cls(Mixture.gaussian(0 * scores[0], 1 + 0 * scores[0]), _knots(scores), _knots(quantiles))

    def affine(self, shift: Tensor, scale: Tensor) -> "Recalibrated":
        return Recalibrated(self.base, self.old, shift[..., None] + scale[:, None] * self.new)

    @property
    def row_size(self) -> int:
        return self.base.row_size + 2 * self.old.shape[1:].numel()

    def __getitem__(self, rows: RowIndex) -> "Recalibrated":
        return Recalibrated(self.base[rows], self.old[rows], self.new[rows])

    def cdf(self, y: Tensor) -> Tensor:
        return self.base.cdf(_interpolate(y, self.new, self.old)[0])

    def pit(self, y: Tensor, generator: Generator) -> Tensor:
        return self.base.pit(_interpolate(y, self.new, self.old)[0], generator)

    def log_prob(self, y: Tensor) -> Tensor:
        original, slope = _interpolate(y, self.new, self.old)
        return self.base.log_prob(original) + slope.log().masked_fill(y.isnan(), 0).sum(-1)

    def quantile(self, level: Tensor) -> Tensor:
        return self._move(self.base.quantile(level))

    def sample(self, draws: int, generator: Generator) -> Tensor:
        return self._move(self.base.sample(draws, generator))

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        return ((self._move(values), weights) for values, weights in self.base.nodes())

    def members(self) -> list[Distribution]:
        return [Recalibrated(member, self.old, self.new) for member in self.base.members()]

    def point(self, threshold: float) -> Tensor:
        return self._move(self.base.point(threshold))

    def _move(self, values: Tensor) -> Tensor:
        return _interpolate(values, self.old, self.new)[0]


def _knots(quantiles: Tensor) -> Tensor:
    """(L, N, D) quantiles as knots. One more at each end gives a tail the slope of its whole half."""
    middle = (quantiles[len(quantiles) // 2] + quantiles[(len(quantiles) - 1) // 2]) / 2
    knots = torch.cat([2 * quantiles[:1] - middle, quantiles, 2 * quantiles[-1:] - middle]).permute(1, 2, 0)
    least_gap = (1e-9 * (knots[..., -1:] - knots[..., :1]) + 1e-15 * middle.abs()[..., None]).clamp(
        min=1e-300
    )
    return (knots.cummax(-1).values + least_gap * torch.arange(knots.shape[-1])).contiguous()


def _interpolate(values: Tensor, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The mapped values, and the slope there."""
    flat = leading_last(values, (len(source), source.shape[1]))
    piece = count_below(source[..., 1:-1], flat)
    slope = (target.diff() / source.diff()).gather(-1, piece)
    mapped = target.gather(-1, piece).addcmul_(source.gather(-1, piece).neg_().add_(flat), slope)
    return mapped.permute(2, 0, 1).reshape(values.shape), slope.permute(2, 0, 1).reshape(values.shape)
