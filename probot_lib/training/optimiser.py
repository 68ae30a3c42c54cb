"""Adam, optionally run in the eigenbasis of each layer's gradient covariance (SOAP; Vyas et al. 2024)."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

_WIDEST_ROTATED = 256  # beyond this, a side's eigenvectors cost more than they save
_REFRESH_EVERY = 20
_CLIP = 3.0  # times a member's usual gradient norm


class Stepper(Protocol):
    """What the loop asks of an optimiser."""

    steps: int

    def step(self, gradients: Any, rate: float, weight_decay: float) -> None: ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class Optimiser:
    """Updates (M, out, in) matrices in place. Members never affect each other.

    With `l1`, each step also moves every weight towards zero by that share of the rate, and stops there.
    Adam's steps are at most about the rate, so a weight lives only while its gradient keeps one sign.

    The foreach calls hand over Python's lock once for all layers, which helps fits that run side by side.
    """

    def __init__(self, matrices: Sequence[Tensor], *, rotate: bool, l1: float = 0) -> None:
        self.matrices, self.rotate, self.l1 = [matrix.detach() for matrix in matrices], rotate, l1
        self.betas = (0.9, 0.99) if rotate else (0.9, 0.999)
        self.weights = [matrix[..., :-1] for matrix in self.matrices]  # without the biases
        self.steps = 0
        self.gradient, self.mean, self.square = (
            matrices[0].new_zeros(sum(matrix.numel() for matrix in matrices)) for _ in range(3)
        )
        self.gradients, self.means = self._views(self.gradient), self._views(self.mean)
        self.usual_norms = matrices[0].new_zeros(len(matrices[0]), 1, 1)
        # For each matrix, a [covariance, eigenvectors] pair for its rows and one for its columns.
        self.sides = [[self._side(matrix, size) for size in matrix.shape[1:]] for matrix in matrices]

    def _side(self, matrix: Tensor, size: int) -> list[Tensor]:
        if not self.rotate or not 1 < size <= _WIDEST_ROTATED:
            return []
        identity = torch.eye(size, device=matrix.device).repeat(len(matrix), 1, 1)
        return [torch.zeros_like(identity), identity]

    def _views(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([matrix.numel() for matrix in self.matrices])
        return [part.view_as(matrix) for part, matrix in zip(parts, self.matrices, strict=True)]

    def step(self, gradients: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        self.steps += 1
        if self.rotate:
            self._clip(gradients)
            self._track(gradients)
        torch._foreach_copy_(
            self.gradients, [_into(g, *sides) for g, sides in zip(gradients, self.sides, strict=True)]
        )
        first, second = self.betas
        self.mean.lerp_(self.gradient, 1 - first)
        self.square.lerp_(self.gradient.square_(), 1 - second)
        warmed = (1 - second**self.steps) ** 0.5
        torch.div(self.mean, self.square.sqrt().add_(1e-8 * warmed), out=self.gradient)
        size = rate * warmed / (1 - first**self.steps)
        updates = [_out_of(update, *sides) for update, sides in zip(self.gradients, self.sides, strict=True)]
        if weight_decay:
            torch._foreach_mul_(self.weights, 1 - rate * weight_decay)
        torch._foreach_sub_(self.matrices, updates, alpha=size)
        for weights in self.weights if self.l1 else ():
            weights.sub_(weights.clamp(-rate * self.l1, rate * self.l1))

    def _clip(self, gradients: Sequence[Tensor]) -> None:
        """One surprising row must not fill the running averages."""
        norms = torch.stack([torch.linalg.vector_norm(g, dim=(1, 2), keepdim=True) for g in gradients])
        norm = torch.linalg.vector_norm(norms, dim=0).clamp_(min=1e-20)
        allowed = torch.minimum(norm, _CLIP * self.usual_norms) if self.steps > 1 else norm
        self.usual_norms.lerp_(allowed, max(0.05, 1 / self.steps))
        torch._foreach_mul_(list(gradients), [allowed / norm] * len(gradients))

    def _track(self, gradients: Sequence[Tensor]) -> None:
        refresh = self.steps % _REFRESH_EVERY == 0 or self.steps in (1, 4, 10)
        if self.steps % 2 and self.steps > _REFRESH_EVERY:
            return
        for gradient, sides, mean in zip(gradients, self.sides, self.means, strict=True):
            for side, view in zip(sides, (gradient, gradient.mT), strict=True):
                if side:
                    side[0].baddbmm_(view, view.mT, beta=0.97)
            if refresh:
                plain_mean = _out_of(mean, *sides)
                for side in filter(None, sides):
                    side[1] = self._eigenvectors(*side)
                mean.copy_(_into(plain_mean, *sides))

    def _eigenvectors(self, covariance: Tensor, previous: Tensor) -> Tensor:
        covariance = covariance.nan_to_num(0, 0, 0)
        covariance = covariance / covariance.amax((1, 2), keepdim=True).clamp(min=1e-30)
        if self.steps == 1:
            return torch.linalg.eigh(covariance.double()).eigenvectors.flip(-1).float()
        # One power iteration keeps each vector in its place, so its running square still applies.
        return torch.linalg.qr(torch.baddbmm(previous, covariance, previous, beta=1e-7)).Q

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("steps", "mean", "square", "usual_norms", "sides")}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.means = self._views(self.mean)


def _into(matrix: Tensor, rows: list[Tensor], columns: list[Tensor]) -> Tensor:
    matrix = torch.bmm(rows[1].mT, matrix) if rows else matrix
    return torch.bmm(matrix, columns[1]) if columns else matrix


def _out_of(matrix: Tensor, rows: list[Tensor], columns: list[Tensor]) -> Tensor:
    matrix = torch.bmm(rows[1], matrix) if rows else matrix
    return torch.bmm(matrix, columns[1].mT) if columns else matrix
