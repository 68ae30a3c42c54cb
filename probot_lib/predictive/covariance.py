"""Covariances of mixture components. Tensors are (..., K, ·, N): with rows last, arithmetic vectorises."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import torch
from torch import Generator, Tensor

HALF_LOG_2PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Covariance(ABC):
    log_sd: Tensor  # (..., K, D, N), of the noise that is each target's own

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        """Apply `change` to every tensor."""
        return type(self)(*(change(getattr(self, field.name)) for field in fields(self)))

    @property
    @abstractmethod
    def sd(self) -> Tensor:
        """Marginal standard deviations, (..., K, D, N)."""

    @abstractmethod
    def log_density(self, residual: Tensor, observed: Tensor | None) -> Tensor:
        """Gaussian log density, (..., K, N), of the observed entries; the others hold zero."""

    @abstractmethod
    def draw(self, component: Tensor, generator: Generator) -> Tensor:
        """Residuals (D, N, S) from the components named in an (N, S) index."""

    @abstractmethod
    def variance_along(self, directions: Tensor) -> Tensor:
        """Variance (K, N) of the dot product with (D, N) directions."""

    @abstractmethod
    def scaled(self, scale: Tensor) -> Self:
        """The covariance after the targets are multiplied by a (D, 1) or (K, D, N) scale."""

    def _own_noise(self, component: Tensor, generator: Generator) -> Tensor:
        sd = pick(self.log_sd.exp(), component)
        return sd.mul_(torch.randn(sd.shape, generator=generator))

    def _independent_log_density(self, residual: Tensor, observed: Tensor | None) -> Tensor:
        terms = torch.addcmul(self.log_sd, z := residual * (-self.log_sd).exp(), z, value=0.5)
        if observed is None:
            return -HALF_LOG_2PI * residual.shape[-2] - terms.sum(-2)
        return -((terms + HALF_LOG_2PI) * observed).sum(-2)


def lower_pairs(targets: int, device: torch.device) -> Tensor:
    """The later and the earlier target of each slope, (2, D(D-1)/2)."""
    return torch.tril_indices(targets, targets, -1, device=device)


def pick(values: Tensor, component: Tensor) -> Tensor:
    """From (K, P, N) values, those of each draw's component, (P, N, S)."""
    return values.permute(1, 2, 0).contiguous().gather(2, component.expand(values.shape[1], -1, -1))


@dataclass(frozen=True)
class Diagonal(Covariance):
    """Independent targets."""

    @cached_property
    def sd(self) -> Tensor:
        return self.log_sd.exp()

    def log_density(self, residual: Tensor, observed: Tensor | None) -> Tensor:
        return self._independent_log_density(residual, observed)

    def draw(self, component: Tensor, generator: Generator) -> Tensor:
        return self._own_noise(component, generator)

    def variance_along(self, directions: Tensor) -> Tensor:
        return (self.sd * directions).square().sum(-2)

    def scaled(self, scale: Tensor) -> Self:
        return type(self)(self.log_sd + scale.log())


@dataclass(frozen=True)
class Full(Covariance):
    """Each residual is a linear function of the earlier ones, plus its own noise.

    This is a Cholesky factor of the precision, so the density needs no solve.
    """

    slopes: Tensor  # (..., K, D(D-1)/2, N), the strict lower triangle row by row

    @classmethod
    def of(cls, matrices: Tensor) -> Self:
        """One row's components, from (K, D, D) covariance matrices."""
        root = torch.linalg.cholesky(matrices)
        own = root.diagonal(dim1=-2, dim2=-1)[..., None]
        later, earlier = lower_pairs(matrices.shape[-1], matrices.device)
        return cls(own.log(), -(own * root.inverse())[:, later, earlier, None])

    @property
    def _pairs(self) -> Tensor:
        return lower_pairs(self.log_sd.shape[-2], self.log_sd.device)

    def _slopes_of(self, target: int) -> Tensor:
        return self.slopes.narrow(-2, target * (target - 1) // 2, target)

    @cached_property
    def factor(self) -> Tensor:
        """The lower Cholesky factor of the covariance, (..., K, D, D, N)."""
        factor = torch.diag_embed(self.log_sd.exp().mT, dim1=-3, dim2=-2)
        for i in range(1, self.log_sd.shape[-2]):
            factor[..., i, :i, :] = (self._slopes_of(i).unsqueeze(-2) * factor[..., :i, :i, :]).sum(-3)
        return factor

    @cached_property
    def sd(self) -> Tensor:
        return self.factor.square().sum(-2).sqrt()

    def log_density(self, residual: Tensor, observed: Tensor | None) -> Tensor:
        # Products with 0/1 matrices, and their gradients, are several times faster than indexing.
        eye = torch.eye(residual.shape[-2], dtype=residual.dtype, device=residual.device)
        later, earlier = eye[self._pairs].expand(*residual.shape[:-2], -1, -1, -1).unbind(-3)
        own = residual - later.mT @ (self.slopes * (earlier @ residual))
        log_density = self._independent_log_density(own, None)
        return log_density if observed is None else log_density + self._integrate_out(own, ~observed)

    def _integrate_out(self, own: Tensor, missing: Tensor) -> Tensor:
        """What the log density gains when the missing targets are integrated over instead of held at 0."""
        targets, (later, earlier) = own.shape[-2], self._pairs
        unit = torch.eye(targets, dtype=torch.float64, device=own.device).repeat(
            *self.log_sd.mT.shape[:-1], 1, 1
        )
        unit[..., later, earlier] = -self.slopes.mT.double()
        precision_root = (-self.log_sd.mT.double()).exp()
        columns = precision_root.unsqueeze(-1) * unit * missing.mT.unsqueeze(-2)
        # Working on the square root keeps a near-singular precision from failing its factorisation.
        stacked = torch.cat([columns, torch.diag_embed(~missing.mT).expand_as(columns)], -2)
        basis, triangle = torch.linalg.qr(stacked)
        explained = basis[..., :targets, :].mT @ (precision_root * own.mT).unsqueeze(-1)
        log_volume = HALF_LOG_2PI * missing.mT.double() - triangle.diagonal(dim1=-2, dim2=-1).abs().log()
        return (explained.squeeze(-1).square() / 2 + log_volume).sum(-1).to(own.dtype)

    def draw(self, component: Tensor, generator: Generator) -> Tensor:
        residual = self._own_noise(component, generator)
        for i in range(1, len(residual)):
            residual[i] += pick(self._slopes_of(i), component).mul_(residual[:i]).sum(0)
        return residual

    def variance_along(self, directions: Tensor) -> Tensor:
        return (self.factor * directions.unsqueeze(-2)).sum(-3).square().sum(-2)

    def scaled(self, scale: Tensor) -> Self:
        later, earlier = self._pairs
        ratios = scale.index_select(-2, later) / scale.index_select(-2, earlier)
        return type(self)(self.log_sd + scale.log(), self.slopes * ratios)


@dataclass(frozen=True)
class LowRank(Covariance):
    """Own noise plus R shared factors, for many targets."""

    loadings: Tensor  # (..., K, R·D, N)

    @property
    def _factors(self) -> Tensor:
        return self.loadings.unflatten(-2, (-1, self.log_sd.shape[-2]))

    @cached_property
    def sd(self) -> Tensor:
        return ((2 * self.log_sd).exp() + self._factors.square().sum(-3)).sqrt()

    def log_density(self, residual: Tensor, observed: Tensor | None) -> Tensor:
        # The Woodbury identity; a missing target is one with no precision.
        weight = (-self.log_sd).exp() * (1 if observed is None else observed)
        factors = (self._factors * weight.unsqueeze(-3)).movedim(-1, -3).contiguous().double()
        root = torch.linalg.cholesky(factors @ factors.mT + torch.eye(factors.shape[-2]).to(factors))
        pull = factors @ (residual * weight).mT.unsqueeze(-1).double()
        explained = torch.linalg.solve_triangular(root, pull, upper=False).squeeze(-1)
        gain = (explained.square() / 2 - root.diagonal(dim1=-2, dim2=-1).log()).sum(-1)
        return self._independent_log_density(residual, observed) + gain.to(residual.dtype)

    def draw(self, component: Tensor, generator: Generator) -> Tensor:
        residual = self._own_noise(component, generator)
        for factor in self._factors.unbind(-3):
            residual.addcmul_(pick(factor, component), torch.randn(component.shape, generator=generator))
        return residual

    def variance_along(self, directions: Tensor) -> Tensor:
        own = (self.log_sd.exp() * directions).square().sum(-2)
        return own + (self._factors * directions).sum(-2).square().sum(-2)

    def scaled(self, scale: Tensor) -> Self:
        return type(self)(self.log_sd + scale.log(), (self._factors * scale.unsqueeze(-3)).flatten(-3, -2))
