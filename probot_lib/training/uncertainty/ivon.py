"""IVON: an optimiser that learns a Gaussian over the weights (Shen et al. 2024)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Generator, Tensor

from probot_lib.predictive.streams import torch_generator
from probot_lib.training.uncertainty.source import Weights, flattened, normal_like, unflattened

_MOMENTUM = 0.9
_LONGEST_STEP = 1.0  # times the rate, for any one weight


class Ivon:
    """Keeps N(mean, 1 / (rows·(hessian + δ))), and leaves a draw from it in `weights` for the next gradient.

    Args:
        hessian: Where the curvature of the mean loss starts, (M, P).
        memory: About how many steps the curvature is averaged over, 1 / (1 - β2).
    """

    def __init__(
        self, weights: Weights, hessian: Tensor, *, rows: float, memory: float, seed: int, delta: float = 1e-4
    ) -> None:
        self.weights, self.rows, self.memory, self.seed, self.delta = weights, rows, memory, seed, delta
        self.steps, self.mean, self.hessian = 0, flattened(weights.values()), hessian.clone()
        self.momentum = torch.zeros_like(self.mean)
        self._draw()

    @property
    def precision(self) -> Tensor:
        return self.rows * (self.hessian + self.delta)

    def step(self, gradients: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        """δ is the weight decay, so that of the loop is not used."""
        self.steps += 1
        gradient = flattened(gradients)
        estimate = gradient * (flattened(self.weights.values()) - self.mean) * self.precision
        change = (estimate - self.hessian) / self.memory
        self.hessian += change + change.square() / (2 * (self.hessian + self.delta))
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        pull = self.momentum / (1 - _MOMENTUM**self.steps) + self.delta * self.mean
        self.mean -= rate * (pull / (self.hessian + self.delta)).clamp_(-_LONGEST_STEP, _LONGEST_STEP)
        self._draw()

    def _draw(self) -> None:
        generator = torch_generator(self.seed * 2**32 + self.steps)
        for name, drawn in unflattened(self.mean + self._noise(generator), self.weights).items():
            self.weights[name].detach().copy_(drawn)

    def _noise(self, generator: Generator) -> Tensor:
        return normal_like(self.mean, generator) * self.precision.rsqrt()

    def centre(self) -> Weights:
        return unflattened(self.mean, self.weights)

    def deviation(self, generator: Generator) -> Weights:
        return unflattened(self._noise(generator), self.weights)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("steps", "mean", "hessian", "momentum")}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
