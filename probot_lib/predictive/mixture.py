"""Gaussian mixtures, with their closed forms."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Generator, Tensor

from probot_lib.predictive.covariance import Covariance, Diagonal, pick
from probot_lib.predictive.distribution import (
    NORMAL_NODES,
    NORMAL_WEIGHTS,
    Distribution,
    RowIndex,
    weighted_moments,
)
from probot_lib.predictive.roots import count_below, mixture_cdf, mixture_quantile
from probot_lib.predictive.warp import Warp

_BLOCK_VALUES = 2**16
_MOST_PAIRED = 200  # components; past that, quadrature is quicker than a sum over their pairs


@dataclass(frozen=True)
class Mixture(Distribution):
    """K Gaussian components a row.

    While members train side by side, every tensor has a leading member axis; `log_prob` and
    `moments` work through it, and `pooled` removes it.
    """

    log_weights: Tensor  # (..., K, N)
    means: Tensor  # (..., K, D, N)
    covariance: Covariance
    member_count: int = 1

    @classmethod
    def gaussian(cls, mean: Tensor, sd: Tensor) -> "Mixture":
        """Independent normal targets, from (N, D) means and sds."""
        return cls(mean.new_zeros(1, len(mean)), mean.T[None], Diagonal(sd.T.log()[None]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.shape[-1], self.means.shape[-2]

    @property
    def row_size(self) -> int:
        components, targets = self.means.shape[-3:-1]
        return components * targets * (2 if isinstance(self.covariance, Diagonal) else min(targets, 30) + 2)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Mixture":
        """Apply `change` to every tensor."""
        return Mixture(
            change(self.log_weights), change(self.means), self.covariance.map(change), self.member_count
        )

    def __getitem__(self, rows: RowIndex) -> "Mixture":
        return self.map(lambda values: values[..., rows])

    def pooled(self) -> "Mixture":
        """The equal mixture of the members, in float64 on the CPU."""
        count = len(self.means)

        def joined(values: Tensor) -> Tensor:
            return values.to("cpu", torch.float64).flatten(0, 1)

        log_weights = self.log_weights.to("cpu", torch.float64).log_softmax(1).flatten(0, 1) - math.log(count)
        return Mixture(log_weights, joined(self.means), self.covariance.map(joined), count)

    def members(self) -> list[Distribution]:
        count = self.member_count
        whole = replace(self, log_weights=self.log_weights + math.log(count), member_count=1)
        return [whole.map(lambda values, m=m: values.chunk(count)[m]) for m in range(count)]  # type: ignore[misc]

    def affine(self, shift: Tensor, scale: Tensor) -> "Mixture":
        scale = scale.unsqueeze(1)
        means = torch.addcmul(shift.T if shift.ndim > 1 else shift.unsqueeze(1), self.means, scale)
        return Mixture(self.log_weights, means, self.covariance.scaled(scale), self.member_count)

    @cached_property
    def weights(self) -> Tensor:
        """(..., K, 1, N), to broadcast over targets."""
        return self.log_weights.exp().unsqueeze(-2)

    def log_prob(self, y: Tensor) -> Tensor:
        return self.component_log_probs(y).logsumexp(-2)

    def component_log_probs(self, y: Tensor) -> Tensor:
        """Each component's log weight plus its log density, (..., K, N)."""
        y = y.mT.unsqueeze(-3)
        residual, observed = y - self.means, None
        if (missing := y.isnan()).any():
            residual, observed = residual.masked_fill(missing, 0), ~missing
        return self.log_weights + self.covariance.log_density(residual, observed)

    @property
    def mean(self) -> Tensor:
        return (self.weights * self.means).sum(-3).mT

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        mean = (self.weights * self.means).sum(-3, keepdim=True)
        offset, sd = self.means - mean, self.covariance.sd
        return mean.squeeze(-3).mT, (self.weights * torch.addcmul(offset * offset, sd, sd)).sum(-3).mT

    def warped_moments(self, warps: Sequence[Warp]) -> tuple[Tensor, Tensor]:
        if any(warp.edges for warp in warps):
            return super().warped_moments(warps)
        logged, variances = torch.tensor([[warp.log] for warp in warps]), self.covariance.sd.square()
        means = torch.where(logged, (self.means + variances / 2).exp(), self.means)
        variances = torch.where(logged, means.square() * variances.expm1(), variances)
        mean, between = weighted_moments(means, self.weights)
        return mean.T, (between + (self.weights * variances).sum(0)).T

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        count = _at_once(len(NORMAL_NODES) * math.prod(self.shape))
        parts = (part[:, None].split(count) for part in (self.weights, self.means, self.covariance.sd))
        for weights, means, sd in zip(*parts, strict=True):
            values, shares = (
                torch.addcmul(means, sd, NORMAL_NODES),
                weights.clamp(min=1e-280) * NORMAL_WEIGHTS,
            )
            yield values.flatten(0, 1).mT, shares.flatten(0, 1).mT

    def cdf(self, y: Tensor) -> Tensor:
        weights, means, rate = self.weights[:, None], self.means[:, None], math.sqrt(0.5) / self.covariance.sd
        return self._in_blocks(lambda y: mixture_cdf(weights, (means - y).mul_(rate[:, None])), y)

    def quantile(self, level: Tensor) -> Tensor:
        mean, variance = self.moments

        def solve(level: Tensor) -> Tensor:
            parts = (self.weights, self.means, self.covariance.sd)
            weights, means, sd = (part[:, None].expand(-1, *level.shape).flatten(1) for part in parts)
            guess = torch.addcmul(mean.T, variance.T.sqrt(), torch.special.ndtri(level))
            return mixture_quantile(weights, means, sd, level.flatten(), guess.flatten()).view(level.shape)

        return self._in_blocks(solve, level)

    def _in_blocks(self, work: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
        """Pass (..., N, D) values to `work` as (L, D, N) blocks."""
        blocks = values[None].flatten(0, -3).mT.contiguous().split(_at_once(self.means.numel()))
        return torch.cat([work(block) for block in blocks]).mT.reshape(values.shape)

    def sample(self, draws: int, generator: Generator) -> Tensor:
        thresholds = self.weights[:-1, 0].cumsum(0).T
        uniform = torch.rand(len(self), draws, generator=generator, dtype=thresholds.dtype)
        component = count_below(thresholds, uniform)
        return self.covariance.draw(component, generator).add_(pick(self.means, component)).permute(2, 1, 0)

    def crps(self, y: Tensor) -> Tensor:
        """E|Y - y| - E|Y - Y'| / 2, where each term is a sum over components."""
        if len(self.means) > _MOST_PAIRED:
            return super().crps(y)
        weights, means, sd = self.weights, self.means, self.covariance.sd
        score = (weights * (_mean_distance(y.T - means, sd) - weights * sd / math.sqrt(math.pi))).sum(0)
        for k in range(1, len(means)):
            apart = _mean_distance(means[:k] - means[k], torch.hypot(sd[:k], sd[k]))
            score -= weights[k] * (weights[:k] * apart).sum(0)
        return score.T

    def project(self, directions: Tensor) -> "Mixture":
        log_sd = self.covariance.variance_along(directions.T).log().unsqueeze(1) / 2
        return replace(
            self, means=(self.means * directions.T).sum(1, keepdim=True), covariance=Diagonal(log_sd)
        )

    def point(self, threshold: float) -> Tensor:
        heaviest, component = self.log_weights.max(0)
        top = pick(self.means, component[:, None])[..., 0].T
        return torch.where(heaviest.exp()[:, None] > threshold, top, self.mean)


def _at_once(values_each: int) -> int:
    """How many levels or components to take together: few rows waste calls, and many overflow the cache."""
    return max(1, _BLOCK_VALUES // max(values_each, 1))


def _mean_distance(mean: Tensor, sd: Tensor) -> Tensor:
    """E|Z| for a normal Z."""
    z = mean / (sd * math.sqrt(2))
    return mean * z.erf() + sd * math.sqrt(2 / math.pi) * (-z.square().clamp(max=700)).exp()
