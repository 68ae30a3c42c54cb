"""Defaults by rule: settings from the size of the problem, and the schedule that follows from them."""

import math
from dataclasses import dataclass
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

    @property
    def is_likelihood(self) -> bool:
        return self.phase == "density" and self.settings.loss == "nll" and not self.settings.blend


def fill(settings: ModelSettings, **defaults: Any) -> ModelSettings:
    """Use the defaults where the user chose nothing."""
    return settings.model_copy(update={k: v for k, v in defaults.items() if getattr(settings, k) is None})


def body_settings(settings: ModelSettings, rows: int) -> ModelSettings:
    return fill(settings, hidden=[64] * 3)


def mean_settings(settings: ModelSettings, rows: int) -> ModelSettings:
    """For the network that fits the mean of nearly noise-free targets."""
    filled = fill(
        settings, batch_size=_clip(rows // 8, 32, 512), steps=2000, learning_rate=3e-3, weight_decay=0.0
    )
    return filled.model_copy(update={"balance": 0.0, "bagging": 1.0, "early_stop": "never", "dropout": 0.0})


def density_settings(settings: ModelSettings, rows: int, targets: int, *, noise_free: bool) -> ModelSettings:
    settings = fill(settings, head="mixture", covariance="full" if targets <= 20 else "low-rank")
    per_component = 1 + targets * (targets + 3) // 2
    return fill(
        settings,
        components=5 if noise_free else _clip(400 // per_component, 2, 16 if targets > 1 else 5),
        members=1 if noise_free or rows > 30_000 else 3,
        batch_size=_clip(rows // 8, 32, 512 if noise_free or rows > 30_000 else 256),
        steps=600 if noise_free else 2000,
        learning_rate=3e-3,
        weight_decay=0.0,
        balance=0.0 if noise_free else 0.5,
    )


def _clip(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
