"""The Student-t forecast of evidential regression (Amini et al. 2020)."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import torch
from scipy import special
from torch import Generator, Tensor

from probot_lib.predictive.distribution import Distribution, RowIndex, weighted_moments
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.warp import Warp

_GRID = torch.linspace(-3, 3, 61, dtype=torch.float64)[:, None, None]  # asinh of t
_STAND_INS = torch.special.ndtri((torch.arange(8, dtype=torch.float64) + 0.5) / 8)
_MOST_STEPS = 100


@dataclass(frozen=True)
class StudentT(Distribution):
    """The equal mixture of M members, in each of which the targets are independent. Tensors are (M, N, D).

    A target is normal with variance σ² ~ InverseGamma(α, β) and mean ~ N(γ, σ²/ν). So it is a Student t with
    2α degrees of freedom, centre γ and squared scale β(1 + ν)/(να).
    """

    gamma: Tensor
    nu: Tensor
    alpha: Tensor
    beta: Tensor

    @property
    def shape(self) -> tuple[int, int]:
        return self.gamma.shape[1], self.gamma.shape[2]

    @property
    def row_size(self) -> int:
        return 16 * len(self.gamma) * self.shape[1]

    def map(self, change: Callable[[Tensor], Tensor]) -> "StudentT":
        """Apply `change` to every tensor."""
        return StudentT(*(change(getattr(self, field.name)) for field in fields(self)))

    def __getitem__(self, rows: RowIndex) -> "StudentT":
        return self.map(lambda values: values[:, rows])

    def affine(self, shift: Tensor, scale: Tensor) -> "StudentT":
        return replace(self, gamma=shift + scale * self.gamma, beta=self.beta * scale.square())

    @cached_property
    def scale(self) -> Tensor:
        return (self.beta * (1 + self.nu) / (self.nu * self.alpha)).sqrt()

    @property
    def aleatoric(self) -> Tensor:
        return self.beta / (self.alpha - 1)

    @property
    def epistemic(self) -> Tensor:
        return self.aleatoric / self.nu

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        mean, between = weighted_moments(self.gamma, torch.tensor(1 / len(self.gamma), dtype=torch.float64))
        return mean, between + (self.aleatoric + self.epistemic).mean(0)

    def warped_moments(self, warps: Sequence[Warp]) -> tuple[Tensor, Tensor]:
        plain, (mean, variance) = torch.tensor([w.is_identity for w in warps]), super().warped_moments(warps)
        return self.moments[0].where(plain, mean), self.moments[1].where(plain, variance)

    def members(self) -> list[Distribution]:
        """Normals that stand in for the continuum of means and variances, and have its variance split."""
        scores = _STAND_INS / _STAND_INS.std(correction=0)
        return [
            Mixture.gaussian(gamma + score * spread, sd)
            for gamma, spread, sd in zip(
                self.gamma, self.epistemic.sqrt(), self.aleatoric.sqrt(), strict=True
            )
            for score in scores
        ]

    def log_prob(self, y: Tensor) -> Tensor:
        return self.member_log_probs(y.unsqueeze(-3)).logsumexp(-2) - math.log(len(self.gamma))

    def member_log_probs(self, y: Tensor) -> Tensor:
        """(..., M, N), for targets that broadcast with (M, N, D)."""
        t = (y - self.gamma).masked_fill(y.isnan(), 0) / self.scale
        return (_log_density(t, self.alpha) - self.scale.log()).masked_fill(y.isnan(), 0).sum(-1)

    def cdf(self, y: Tensor) -> Tensor:
        return self._standard(special.stdtr, (y.unsqueeze(-3) - self.gamma) / self.scale).mean(-3)

    def quantile(self, level: Tensor) -> Tensor:
        """Newton's method, kept between the members' own quantiles."""
        own = self.gamma + self.scale * self._standard(special.stdtrit, level.unsqueeze(-3))
        low, high, y = own.amin(-3), own.amax(-3), own.mean(-3)
        for _ in range(_MOST_STEPS if len(self.gamma) > 1 else 0):
            miss = self.cdf(y) - level
            if not (going := miss.abs() > 1e-9 * level.minimum(1 - level) + 1e-15).any():
                break
            low, high = torch.where(miss < 0, y, low), torch.where(miss > 0, y, high)
            t = (y.unsqueeze(-3) - self.gamma) / self.scale
            newton = y - miss / (_log_density(t, self.alpha).exp() / self.scale).mean(-3)
            y = torch.where((newton > low) & (newton < high), newton, (low + high) / 2).where(going, y)
        return y.masked_fill(level == 0, -math.inf).masked_fill(level == 1, math.inf)

    def sample(self, draws: int, generator: Generator) -> Tensor:
        """By Bailey's polar method, which needs no gamma variate."""
        member = torch.randint(len(self.gamma), (draws, len(self)), generator=generator)
        gamma, scale, alpha = (
            v[member, torch.arange(len(self))] for v in (self.gamma, self.scale, self.alpha)
        )
        radius, angle = torch.rand(2, *gamma.shape, generator=generator, dtype=gamma.dtype)
        size = (2 * alpha * (-(-radius).log1p() / alpha).expm1()).sqrt()
        return gamma + scale * size * (2 * math.pi * angle).cos()

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        """They end at 10 scales from the centre: the exponential of a whole Student t has no mean."""
        for gamma, scale, alpha in zip(self.gamma, self.scale, self.alpha, strict=True):
            weights = (_log_density(_GRID.sinh(), alpha) + _GRID.cosh().log()).softmax(0)
            yield gamma + scale * _GRID.sinh(), weights / len(self.gamma)

    def _standard(self, function: Callable, values: Tensor) -> Tensor:
        return torch.from_numpy(function(2 * self.alpha.numpy(), values.numpy()))


def _log_density(t: Tensor, alpha: Tensor) -> Tensor:
    """Of the standard t with 2α degrees of freedom."""
    height = (alpha + 0.5).lgamma() - alpha.lgamma() - (2 * math.pi * alpha).log() / 2
    return height - (alpha + 0.5) * (t.square() / (2 * alpha)).log1p()
