"""The schedule of one phase of training."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from probot_lib.settings import ModelSettings


@dataclass(frozen=True)
class Plan:
    """One phase of training.

    Attributes:
        rows: How many training rows each member sees.
        scale: The size of one standardised unit of each target.
        jitter: The sd of fresh noise on the targets, which keeps a covariance from collapsing.
        trial: The name of a short run that only informs a choice.
        handicap: By how much its trial must beat the other candidates'; a lead is negative.
    """

    phase: str
    settings: ModelSettings
    rows: int
    scale: Tensor
    jitter: float = 0.0
    trial: str = ""
    handicap: float = 0.0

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
        return max(4, round(self.epochs / 4))

    def shortened(self, trial: str, steps: int) -> "Plan":
        """A trial of one member, for at most this many steps."""
        steps, batch = min(steps, self.steps), min(self.settings.batch_size or self.rows, 256)
        settings = self.settings.model_copy(
            update={"epochs": None, "steps": steps, "batch_size": batch, "members": 1}
        )
        return replace(self, trial=trial, settings=settings, rows=min(self.rows, steps * batch))

    def opening(self, loss: str) -> "Plan":
        """A short phase on another loss, to start this one from."""
        settings = self.settings.model_copy(update={"loss": loss, "epochs": math.ceil(self.epochs / 8)})
        return replace(self, phase=loss, settings=settings)

    @property
    def label(self) -> str:
        """What sets it apart from the other candidates."""
        settings = self.settings
        form = (
            f"{settings.components} {settings.covariance}"
            if settings.head == "mixture"
            else str(settings.head)
        )
        if self.phase != "refit":
            return form
        return f"{form}, l1 {settings.l1}" if settings.l1 else f"{form}, decay {settings.weight_decay:.2g}"

    @property
    def name(self) -> str:
        return self.trial or self.phase

    @property
    def is_likelihood(self) -> bool:
        """Whether the value of the loss is an NLL, whatever its gradient."""
        return self.settings.loss in ("nll", "beta-nll", "evidential") and not self.settings.blend
