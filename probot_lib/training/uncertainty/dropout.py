"""Monte Carlo dropout (Gal and Ghahramani 2016)."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from probot_lib.models.network import Network
from probot_lib.training.uncertainty.source import Weights


@dataclass(frozen=True)
class DropoutMasks:
    """Dropping one of a layer's hidden inputs is the same as zeroing that column of its weights."""

    network: Network

    def centre(self) -> Weights:
        return {name: matrix for name, (matrix, _) in self._masked().items()}

    def deviation(self, generator: Generator) -> Weights:
        deviations, rate = {}, self.network.dropout
        for name, (matrix, hidden) in self._masked().items():
            kept = torch.rand(len(matrix), 1, matrix.shape[2], generator=generator) >= rate
            deviations[name] = matrix * (kept / (1 - rate) - 1) * (torch.arange(matrix.shape[2]) < hidden)
        return deviations

    def _masked(self) -> dict[str, tuple[Tensor, int]]:
        """Each layer after the first, and how many of its columns meet hidden units."""
        matrices = [*self.network.layers, self.network.last]
        names = [*(f"layers.{depth}" for depth in range(1, len(matrices) - 1)), "last"]
        return {
            f"network.{name}": (matrix, before.shape[1])
            for name, before, matrix in zip(names, matrices, matrices[1:], strict=False)
        }
