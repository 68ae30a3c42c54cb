"""What the phases of one training share: rows, seed, device, checkpoint and history."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from probot_lib.losses.objective import Loss
from probot_lib.models.head import Head
from probot_lib.models.heads import build_head
from probot_lib.models.target_map import TargetMap
from probot_lib.predictive.streams import torch_generator
from probot_lib.training.checkpoint import Checkpoint
from probot_lib.training.examples import Encoded, Examples
from probot_lib.training.loop import HistoryRow, Loop
from probot_lib.training.optimiser import Stepper
from probot_lib.training.plan import Plan


class Trained(NamedTuple):
    head: Head
    best_loss: float
    best_epoch: int
    epochs_before: int  # of earlier phases

    def errors(self, rows: Examples) -> Tensor:
        """Of the members' mean, (N, D)."""
        return (self.head(rows.x.cpu().T).mean.mean(0) - rows.y.cpu()).abs()


@dataclass
class Session:
    training: Encoded
    validation: Encoded
    seed: int
    device: torch.device
    checkpoint: Checkpoint
    on_epoch: Callable[[HistoryRow], None] | None
    history: list[HistoryRow] = field(default_factory=list)

    def examples(self, target_map: TargetMap) -> tuple[Examples, Examples]:
        """For training and for validation."""
        return (
            self.training.examples(target_map, self.seed, self.device),
            self.validation.examples(target_map, self.seed + 1, self.device),
        )

    def run(
        self, plan: Plan, loss: Loss, training: Examples, validation: Examples, start: Head | None = None
    ) -> Trained:
        """Train a copy of `start`, or fresh networks, of which member k starts from seed + k - 1."""
        if start is not None:
            head = copy.deepcopy(start).to(self.device).requires_grad_()
            return self.go_on(head, plan, loss, training, validation)
        generators = [torch_generator(self.seed + member) for member in range(plan.settings.members or 1)]
        head = build_head(training.x.shape[1], training.y.shape[1], plan.settings, generators).to(self.device)
        head.start_from(training.x, training.y, plan.jitter)
        return self.go_on(head, plan, loss, training, validation)

    def go_on(
        self,
        head: Head,
        plan: Plan,
        loss: Loss,
        training: Examples,
        validation: Examples,
        optimiser: Stepper | None = None,
    ) -> Trained:
        """Train a head that is on the device, from the weights that it has. A trial leaves no history."""
        before = self.history[-1]["epoch"] if self.history else 0

        def report(row: HistoryRow) -> None:
            if not plan.trial:
                self.history.append(row | {"epoch": before + row["epoch"]})
                if self.on_epoch:
                    self.on_epoch(self.history[-1] | {"epochs": before + plan.epochs})

        loop = Loop(head, loss, plan, training, validation, self.seed, optimiser)
        head = loop.run(self.checkpoint, report).cpu().requires_grad_(False)
        return Trained(head, loop.progress.best_loss, loop.progress.best_epoch, before)
