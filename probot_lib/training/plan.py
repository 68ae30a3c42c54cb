"""Defaults by rule: settings from the size of the problem, and the schedule that follows from them."""

import math
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from probot_lib.settings import ModelSettings


@dataclass(frozen=True)
class Plan:
    """One phase of training.

    Attributes:
        rows: How many training rows each member sees.
        scale: The size of one standardised unit of each target.
        jitter: The sd of fresh noise on the targets, which keeps a covariance from collapsing.
    """

    phase: str
    settings: ModelSettings
    rows: int
    scale: Tensor
    jitter: float = 0.0

    @property
    def batches(self) -> int:
        return math.ceil(self.rows / (self.settings.batch_size or self.rows))

    @property
    def epochs(self) -> int:
        return self.settings.epochs or max(1, round((self.settings.steps or 0) / self.batches))

    @property
    def steps(self) -> int:
        return self.epochs * self.batches

    @property
    def patience(self) -> int:
        return max(4, round(self.epochs / 5))

    def shortened(self, phase: str, steps: int) -> "Plan":
        """A trial of at most this many steps."""
        steps, batch = min(steps, self.steps), min(self.settings.batch_size or self.rows, 128)
        settings = self.settings.model_copy(update={"epochs": None, "steps": steps, "batch_size": batch})
        return replace(self, phase=phase, settings=settings, rows=min(self.rows, steps * batch))

    @property
    def is_likelihood(self) -> bool:
        return self.phase == "density" and self.settings.loss == "nll" and not self.settings.blend


def fill(settings: ModelSettings, **defaults: Any) -> ModelSettings:
    """Use the defaults where the user chose nothing."""
    return settings.model_copy(update={k: v for k, v in defaults.items() if getattr(settings, k) is None})


def mean_plan(settings: ModelSettings, rows: int, scale: Tensor) -> Plan:
    """For the network that fits the mean of nearly noise-free targets."""
    filled = fill(
        settings, hidden=[64] * 3, batch_size=_clip(rows // 8, 32, 256), steps=2000, learning_rate=0.01
    )
    plain = {"balance": 0.0, "weight_decay": 0.0, "early_stop": "never", "dropout": 0.0, "members": 1}
    return Plan("mean", filled.model_copy(update=plain), rows, scale)


def density_plan(settings: ModelSettings, rows: int, scale: Tensor, *, noise_free: bool) -> Plan:
    targets = len(scale)
    settings = fill(settings, head="mixture", covariance="full" if targets <= 20 else "low-rank", balance=0.5)
    if noise_free:
        # A larger network would learn the size of each error but not its sign, which no repair can undo.
        settings = fill(
            settings,
            hidden=[16, 16],
            components=5,
            members=1,
            batch_size=min(rows, 512),
            steps=400,
            learning_rate=0.01,
            weight_decay=0.0,
        )
    per_component = 1 + targets * (targets + 3) // 2
    settings = fill(
        settings,
        hidden=[64] * 3,
        components=_clip(400 // per_component, 2, 16 if targets > 1 else 5),
        members=1 if rows > 30_000 else 3,
        batch_size=_clip(rows // 8, 32, 512 if rows > 30_000 else 256),
        steps=2000,
        learning_rate=3e-3,
        weight_decay=0.0,
    )
    jitter = (0.07 if noise_free else 1e-3) * (settings.covariance != "diagonal" and targets > 1)
    return Plan("density", settings, max(1, round(rows * settings.bagging)), scale, jitter)


def _clip(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
