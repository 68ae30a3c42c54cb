"""Rows on their way from the user's tables to the training loop."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from probot_lib.columns.inputs import NumberInput
from probot_lib.columns.matching import Array, Table, checked_weights
from probot_lib.columns.scalers import Scalers
from probot_lib.limits import check_memory
from probot_lib.models.target_map import TargetMap

_FEWEST_GAPS = 30
_WILDEST = 1e4  # standardised; beyond it, gradients overflow single precision


@dataclass(frozen=True)
class Rows:
    """Inputs and targets as the user gave them."""

    x: Table
    y: Table
    weights: ArrayLike | None = None


@dataclass(frozen=True)
class Examples:
    """Standardised tensors. `log_jacobian` turns their mean NLL into the user's units."""

    x: Tensor  # (..., N, F)
    y: Tensor  # (..., N, D)
    weights: Tensor | None  # (..., N), with mean 1
    log_jacobian: float = 0.0

    def __len__(self) -> int:
        return self.x.shape[-2]

    def take(self, rows: Tensor) -> "Examples":
        """An (M, B) index gives each member its batch. Targets are laid out as the heads' outputs are."""
        x, y = (torch.embedding(values, rows) for values in (self.x, self.y))
        return Examples(x, y.mT.contiguous().mT, None if self.weights is None else self.weights[rows])

    def first(self, count: int) -> "Examples":
        weights = None if self.weights is None else self.weights[:count] / self.weights[:count].mean()
        return Examples(self.x[:count], self.y[:count], weights)

    @cached_property
    def observed(self) -> Tensor:
        """How many targets a row has on average."""
        return self.average((~self.y.isnan()).sum(-1).double())

    def average(self, values: Tensor) -> Tensor:
        """The weighted mean over the last axis."""
        return (values if self.weights is None else values * self.weights).mean(-1)


@dataclass(frozen=True)
class Encoded:
    """The rows that can be learnt from, with inputs as features and targets still in the user's units."""

    features: Tensor
    y: Array
    weights: Array

    def examples(self, target_map: TargetMap, seed: int, device: torch.device) -> Examples:
        y, log_jacobian = target_map.standardise(self.features, self.y, seed)
        weights = self.weights / self.weights.mean()
        uneven = torch.tensor(weights, dtype=torch.float32, device=device) if np.ptp(weights) else None
        y = y.clamp(-_WILDEST, _WILDEST)
        return Examples(
            self.features.to(device), y.to(device), uneven, float(np.mean(weights * log_jacobian.numpy()))
        )

    def with_rare_gaps_taught(self, scalers: Scalers, seed: int) -> "Encoded":
        """Add copies of random rows with a blank wherever an input has too few gaps to learn from."""
        rng, start = np.random.default_rng([seed, _FEWEST_GAPS]), 0
        rows, features = [np.arange(len(self.y))], [self.features]
        for column in scalers.inputs:
            block = self.features[:, start : (start := start + column.width)]
            if not (isinstance(column, NumberInput) and column.gaps):
                continue
            plain_gaps = int((block[:, 1:].sum(1) == 1).sum())
            rows.append(
                rng.integers(len(self.y), size=max(0, min(_FEWEST_GAPS, len(self.y) // 10) - plain_gaps))
            )
            features.append(self.features[rows[-1]])
            features[-1][:, start - column.width : start] = torch.eye(column.width)[1]
        every = np.concatenate(rows)
        return replace(self, features=torch.cat(features), y=self.y[every], weights=self.weights[every])


def encode(rows: Rows, scalers: Scalers) -> Encoded:
    """Leave out rows with no target, no weight, or an input that the scalers have no code for."""
    target_map = TargetMap(scalers.targets)
    y = target_map.values(rows.y)
    check_memory(
        len(y) * (16 * scalers.width + 64 * y.shape[1]), "Training on these rows", "Use a sample of them."
    )
    features, answered, _ = scalers.encode(rows.x)
    weights = checked_weights(rows.weights, len(y))
    usable = answered & ~np.isnan(y[:, target_map.varies]).all(1) & (weights > 0)
    return Encoded(torch.from_numpy(np.ascontiguousarray(features[usable])), y[usable], weights[usable])
