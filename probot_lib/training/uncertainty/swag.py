"""SWAG: a Gaussian through the weights that training visits at a constant rate (Maddox et al. 2019)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Generator, Tensor

from probot_lib.training.optimiser import Optimiser
from probot_lib.training.uncertainty.source import Weights, flattened, normal_like, unflattened

_RANK = 20


class Swag:
    """The usual optimiser, with a snapshot each `every` steps. Each member has a Gaussian of its own."""

    def __init__(self, weights: Weights, every: int, *, rotate: bool) -> None:
        self.weights, self.every = weights, every
        self.optimiser = Optimiser(list(weights.values()), rotate=rotate)
        self.steps = self.snapshots = 0
        self.mean = torch.zeros_like(flattened(weights.values()), dtype=torch.float64)
        self.square = torch.zeros_like(self.mean)
        self.columns: list[Tensor] = []  # the last deviations from the running mean

    def step(self, gradients: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        self.optimiser.step(gradients, rate, weight_decay)
        self.steps += 1
        if self.steps % self.every == 0:
            self.record(flattened(self.weights.values()).double())

    def record(self, snapshot: Tensor) -> None:
        self.snapshots += 1
        self.mean = self.mean.lerp(snapshot, 1 / self.snapshots)
        self.square = self.square.lerp(snapshot.square(), 1 / self.snapshots)
        self.columns = [*self.columns, (snapshot - self.mean).float()][-_RANK:]

    def centre(self) -> Weights:
        return unflattened(self.mean.float(), self.weights)

    def deviation(self, generator: Generator) -> Weights:
        """Its covariance is the mean of the diagonal estimate and the low-rank one."""
        sd, columns = (self.square - self.mean.square()).clamp(min=1e-30).sqrt(), torch.stack(self.columns)
        shared = (columns * normal_like(columns[..., :1], generator)).sum(0) / max(len(columns) - 1, 1) ** 0.5
        return unflattened(
            (sd.float() * normal_like(shared, generator) + shared) / math.sqrt(2), self.weights
        )

    def state(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("steps", "snapshots", "mean", "square", "columns")}
        return {"own": own, "optimiser": self.optimiser.state()}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state["own"])
        self.optimiser.restore(state["optimiser"])
