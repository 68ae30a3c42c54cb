"""What an epistemic method is to training: an optimiser for a last phase, and then a source of weights."""

from collections.abc import Iterable, Mapping
from typing import Protocol

import torch
from torch import Generator, Tensor

Weights = Mapping[str, Tensor]  # (M, out, in) matrices, by their names in the head


class WeightSource(Protocol):
    def centre(self) -> Weights:
        """The mean of the weights that it makes random."""

    def deviation(self, generator: Generator) -> Weights:
        """One draw for each member, less the centre."""


def normal_like(values: Tensor, generator: Generator) -> Tensor:
    return torch.randn(values.shape, generator=generator, device=generator.device).to(values)


def flattened(matrices: Iterable[Tensor]) -> Tensor:
    """(M, P), with a row for each member."""
    return torch.cat([matrix.detach().flatten(1) for matrix in matrices], 1)


def unflattened(flat: Tensor, like: Weights) -> Weights:
    parts = flat.split([matrix[0].numel() for matrix in like.values()], 1)
    return {name: part.reshape(like[name].shape) for name, part in zip(like, parts, strict=True)}
