"""A distribution that keeps another's shape, at a new place and width in each row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Generator, Tensor

from probot_lib.predictive.covariance import Full, LowRank
from probot_lib.predictive.distribution import Derived, Distribution, RowIndex
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.recalibrated import Recalibrated

# Equally likely normal scores with mean 0 and variance 1, which stand in for the doubt about a mean.
_SCORES = torch.tensor([-(3**0.5), 0, 0, 0, 0, 3**0.5], dtype=torch.float64)


@dataclass(frozen=True)
class Moved(Derived):
    """shift + scale·y for y from `base`; both are (N, D)."""

    shift: Tensor
    scale: Tensor

    @classmethod
    def to(cls, base: Distribution, mean: Tensor, variance: Tensor) -> "Moved":
        """The shape of `base` with these moments."""
        scale = (variance / base.moments[1]).sqrt()
        return cls(base, mean - scale * base.moments[0], scale)

    @property
    def row_size(self) -> int:
        return self.base.row_size + 2 * self.shape[1]

    def __getitem__(self, rows: RowIndex) -> "Moved":
        return Moved(self.base[rows], self.shift[rows], self.scale[rows])

    def cdf(self, y: Tensor) -> Tensor:
        return self.base.cdf(self._back(y))

    def pit(self, y: Tensor, generator: Generator) -> Tensor:
        return self.base.pit(self._back(y), generator)

    def log_prob(self, y: Tensor) -> Tensor:
        return self.base.log_prob(self._back(y)) - (self.scale.log() * ~y.isnan()).sum(-1)

    def quantile(self, level: Tensor) -> Tensor:
        return self._move(self.base.quantile(level))

    def sample(self, draws: int, generator: Generator) -> Tensor:
        return self._move(self.base.sample(draws, generator))

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        mean, variance = self.base.moments
        return self._move(mean), self.scale.square() * variance

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        return ((self._move(values), weights) for values, weights in self.base.nodes())

    def crps(self, y: Tensor) -> Tensor:
        return self.scale * self.base.crps(self._back(y))

    def members(self) -> list[Distribution]:
        return [Moved(member, self.shift, self.scale) for member in self.base.members()]

    def point(self, threshold: float) -> Tensor:
        return self._move(self.base.point(threshold))

    def _move(self, values: Tensor) -> Tensor:
        return self.shift + self.scale * values

    def _back(self, y: Tensor) -> Tensor:
        return (y - self.shift) / self.scale


@dataclass(frozen=True)
class Doubted(Moved):
    """`sure`, plus a normal error in its mean whose sd is `doubt`. That error is epistemic."""

    sure: Moved
    doubt: Tensor  # (N, D)

    @classmethod
    def of(cls, old: Distribution, mean: Tensor, kept: Tensor, added: Tensor, doubt: Tensor) -> "Doubted":
        """`old` about a new mean, with `kept` times its variance, `added` variance of noise, and `doubt`."""
        scaled = kept * old.moments[1]
        sure = Moved.to(_blurred(old, added / scaled), mean, scaled + added)
        rest = added + doubt.square()
        whole = Moved.to(_blurred(old, rest / scaled), mean, scaled + rest)
        return cls(whole.base, whole.shift, whole.scale, sure, doubt)

    @property
    def row_size(self) -> int:
        return 2 * super().row_size

    def __getitem__(self, rows: RowIndex) -> "Doubted":
        return Doubted(self.base[rows], self.shift[rows], self.scale[rows], self.sure[rows], self.doubt[rows])

    def members(self) -> list[Distribution]:
        return [
            Moved(member, self.sure.shift + score * self.doubt, self.sure.scale)
            for member in self.sure.base.members()
            for score in _SCORES
        ]


def _blurred(base: Distribution, share: Tensor) -> Distribution:
    """With normal noise of `share` times its variance, so that narrow modes widen instead of moving apart.

    A shape with no closed form for that stays as it is, and is only stretched.
    """
    if type(base) is Recalibrated or type(base) is Moved:
        return replace(base, base=_blurred(base.base, share))
    if type(base) is not Mixture:
        return base
    log_variance, covariance = (share.clamp(min=1e-8) * base.moments[1]).T.log(), base.covariance
    if isinstance(covariance, Full):
        loadings = covariance.factor.transpose(1, 2).flatten(1, 2)
        return replace(base, covariance=LowRank((log_variance / 2).expand_as(base.means), loadings))
    log_sd = torch.logaddexp(2 * covariance.log_sd, log_variance) / 2
    return replace(base, covariance=replace(covariance, log_sd=log_sd))
