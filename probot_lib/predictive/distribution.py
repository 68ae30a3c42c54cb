"""What every predictive distribution can do, at the level of tensors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Generator, Tensor

from probot_lib.errors import ProBotError
from probot_lib.predictive.warp import Warp, by_target

RowIndex = slice | Tensor

_PANEL_EDGES = torch.special.ndtr(
    torch.tensor([-5, -3, -2, -1.2, -0.6, 0, 0.6, 1.2, 2, 3, 5], dtype=torch.float64)
)
NORMAL_NODES = torch.linspace(-6, 6, 41, dtype=torch.float64)[:, None, None]
NORMAL_WEIGHTS = (-NORMAL_NODES.square() / 2).softmax(0)


class Distribution(ABC):
    """N distributions over D targets.

    Values and levels have shape (..., N, D); a one-row distribution takes any number of rows in `cdf`
    and `log_prob`. The defaults here need only `cdf` and `quantile`; a subclass overrides them where
    it has a closed form.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Rows and targets."""

    @property
    @abstractmethod
    def row_size(self) -> int:
        """Roughly how many numbers one row takes while it is worked on."""

    @abstractmethod
    def __getitem__(self, rows: RowIndex) -> "Distribution": ...

    @abstractmethod
    def cdf(self, y: Tensor) -> Tensor: ...

    @abstractmethod
    def quantile(self, level: Tensor) -> Tensor: ...

    @abstractmethod
    def sample(self, draws: int, generator: Generator) -> Tensor:
        """Joint draws, (S, N, D)."""

    def __len__(self) -> int:
        return self.shape[0]

    def build(self) -> Self:
        """Already built; see `Deferred`."""
        return self

    @property
    def has_density(self) -> bool:
        return True

    def log_prob(self, y: Tensor) -> Tensor:
        """Joint log density, (..., N). Targets that are NaN are marginalised out."""
        raise ProBotError("This prediction has no density. Score it with the CRPS instead.")

    def pit(self, y: Tensor, generator: Generator) -> Tensor:
        """A value that is uniform when `y` comes from this distribution, even if the CDF has steps."""
        return self.cdf(y)

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        """Mean and variance."""
        return self.warped_moments([Warp()] * self.shape[1])

    def warped_moments(self, warps: Sequence[Warp]) -> tuple[Tensor, Tensor]:
        """Mean and variance after each target has passed through its warp's `restore`."""
        parts = []
        for values, weight in self.nodes():
            values = by_target(Warp.restore, warps, values)
            parts.append(
                (*weighted_moments(values, weight / weight.sum(0)), weight.sum(0).expand(self.shape))
            )
        means, variances, weights = (torch.stack(part) for part in zip(*parts, strict=True))
        mean, between = weighted_moments(means, weights)
        return mean, between + (weights * variances).sum(0)

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        """A quadrature rule for each marginal, in parts: (Q, N, D) values and weights that broadcast."""
        yield self.quantiles(torch.special.ndtr(NORMAL_NODES.flatten())), NORMAL_WEIGHTS

    def quantiles(self, levels: Tensor) -> Tensor:
        """The same L levels for every row and target, (L, N, D)."""
        return self.quantile(levels[:, None, None].expand(-1, *self.shape))

    def crps(self, y: Tensor) -> Tensor:
        """∫ (F(z) - 1[y ≤ z])² dz, by Gauss-Legendre rules between quantiles."""
        nodes, weights = (torch.tensor(v)[:, None, None] for v in np.polynomial.legendre.leggauss(10))
        edges = torch.cat([self.quantiles(_PANEL_EDGES), y[None]]).sort(0).values
        total = torch.zeros_like(y)
        for start, end in zip(edges[:-1], edges[1:], strict=True):
            half = (end - start) / 2
            gap = self.cdf(start + half * (nodes + 1)) - (y <= start).double()
            total += half * (weights * gap.square()).sum(0)
        return total

    def project(self, directions: Tensor) -> "Distribution | None":
        """The distribution of each row's dot product with its direction, if it has a closed form."""
        return None

    def affine(self, shift: Tensor, scale: Tensor) -> "Distribution":
        """The distribution of shift + scale·y, for a (D,) scale and a (D,) or (N, D) shift. Heads need it."""
        raise NotImplementedError

    def beneath_warps(self, change: Callable[["Distribution"], "Distribution"]) -> "Distribution":
        """Apply `change` on the real line, so that bounds and constants hold whatever it does."""
        return change(self)

    def members(self) -> list["Distribution"]:
        """The equally weighted distributions that were pooled into this one."""
        return [self]

    def point(self, threshold: float) -> Tensor:
        """The heaviest component's centre where its weight is above `threshold`, else their average."""
        return self.moments[0]


@dataclass(frozen=True)
class Derived(Distribution):
    """A distribution that is made from another, row for row."""

    base: Distribution

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape

    @property
    def row_size(self) -> int:
        return self.base.row_size

    @property
    def has_density(self) -> bool:
        return self.base.has_density


def weighted_moments(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and variance over the first axis, for weights that sum to 1."""
    mean = (weights * values).sum(0)
    return mean, (weights * (values - mean).square()).sum(0)


def leading_last(values: Tensor, shape: tuple[int, int]) -> Tensor:
    """Values for a distribution of this shape as (N, D, L)."""
    return values.reshape(values.numel() // max(math.prod(shape), 1), *shape).permute(1, 2, 0).contiguous()
