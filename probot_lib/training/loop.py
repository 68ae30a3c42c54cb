"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from probot_lib.errors import ProBotError
from probot_lib.losses.objective import Loss
from probot_lib.training.checkpoint import Checkpoint
from probot_lib.training.examples import Examples
from probot_lib.training.optimiser import Optimiser, Stepper
from probot_lib.training.plan import Plan
from probot_lib.training.validation import reported, validate

HistoryRow = dict[str, Any]
Net = TypeVar("Net", bound=nn.Module)
_WARM_UP = 0.03  # of all steps


@dataclass
class Progress:
    epoch: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    losses: list[float] = field(default_factory=list)
    history: list[HistoryRow] = field(default_factory=list)
    finished: bool = False


class Loop(Generic[Net]):
    """Trains all members of one network. Randomness comes from the seed and the epoch, so it can resume.

    With no validation rows, the last weights are kept and `progress.losses` is the only history. If one
    batch then holds all the rows, they are used as they stand, so each member may bring rows of its own.
    """

    def __init__(
        self,
        network: Net,
        loss: Loss,
        plan: Plan,
        training: Examples,
        validation: Examples | None,
        seed: int,
        optimiser: Stepper | None = None,
    ) -> None:
        self.network, self.loss, self.plan, self.seed = network, loss, plan, seed
        self.training, self.validation, self.settings = training, validation, plan.settings
        self.weights: list[Tensor] = list(network.parameters())
        self.average = copy.deepcopy(network) if self.settings.weight_average else network
        self.averaged: list[Tensor] = list(self.average.parameters())
        self.best = self.average if validation is None else copy.deepcopy(network)
        self.optimiser: Stepper = optimiser or Optimiser(
            self.weights, rotate=self.settings.optimiser == "soap", l1=self.settings.l1 or 0
        )
        self.progress = Progress()

    @cached_property
    def _bags(self) -> list[np.ndarray]:
        members = range(len(self.weights[0]))
        return [self._rng(member, 0).permutation(len(self.training))[: self.plan.rows] for member in members]

    def run(self, checkpoint: Checkpoint, report: Callable[[HistoryRow], None]) -> Net:
        """Return the network with the weights to keep."""
        if state := checkpoint.phases.get(self.plan.name):
            self._restore(state)
        for row in self.progress.history:
            report(row)
        while not self.progress.finished:
            rows = self._finish_epoch(self._train_epoch())
            checkpoint.offer(self.plan.name, self._state, final=self.progress.finished)
            for row in rows:
                report(row)
        if not self.progress.best_epoch:
            raise ProBotError(
                "Training diverged. Lower `learning_rate`, or check the targets for wild values."
            )
        diverged = not math.isfinite(self.progress.losses[-1])
        return self.best if self.settings.restore_best or diverged else self.average

    def _rng(self, member: int, epoch: int) -> np.random.Generator:
        return np.random.default_rng([self.seed + member, epoch, *self.plan.phase.encode()])

    def _batches(self, epoch: int) -> Iterator[Examples]:
        if self.validation is None and self.plan.batches == 1 and self.plan.rows >= len(self.training):
            yield self.training
            return
        orders = np.stack([self._rng(m, epoch).permutation(bag) for m, bag in enumerate(self._bags)])
        for rows in torch.from_numpy(orders).to(self.training.x.device).tensor_split(self.plan.batches, 1):
            yield self.training.take(rows)

    def _train_epoch(self) -> Tensor:
        """Return each member's mean loss."""
        epoch = self.progress.epoch = self.progress.epoch + 1
        generator = torch.Generator(self.training.x.device).manual_seed(
            int(self._rng(0, epoch).integers(2**62))
        )
        return torch.stack([self._step(batch, generator) for batch in self._batches(epoch)]).mean(0)

    def _step(self, batch: Examples, generator: torch.Generator) -> Tensor:
        done, settings = self.optimiser.steps / self.plan.steps, self.settings
        pred, y = self.network(batch.x.mT, generator), batch.y
        if self.plan.jitter:
            y = y.add(
                torch.randn(y.mT.shape, generator=generator, device=y.device).mT, alpha=self.plan.jitter
            )
        losses = batch.average(self.loss(pred, y))
        objective = losses.sum()
        if settings.balance and done < 0.5:  # early on, no component may die
            objective = objective - settings.balance * (1 - 2 * done) * pred.log_weights.mean((1, 2)).sum()
        if settings.l2:
            objective = objective + settings.l2 * sum(weights.square().sum() for weights in self.weights)
        self.optimiser.step(
            torch.autograd.grad(objective, self.weights), self._rate(), settings.weight_decay or 0
        )
        if self.average is not self.network:
            # The window grows with training, then closes as the rate falls to nothing.
            window = 1 + self.plan.steps * min(done, 1 - done) / 5
            with torch.no_grad():
                torch._foreach_lerp_(self.averaged, self.weights, 1 / window)
        return losses.detach()

    def _rate(self) -> float:
        step, steps, rate = self.optimiser.steps, self.plan.steps, self.settings.learning_rate or 0.0
        if self.settings.schedule == "constant":
            return rate
        return rate * min((step + 1) / min(1 + _WARM_UP * steps, 100), 1 - step / steps)

    def _finish_epoch(self, losses: Tensor) -> list[HistoryRow]:
        progress, rows = self.progress, []
        progress.losses.append(float(losses.mean()))
        if self.validation is None:
            progress.best_epoch = progress.epoch * math.isfinite(progress.losses[-1])
        else:
            rows = self._validate(losses, self.validation)
        progress.finished = progress.epoch == self.plan.epochs or self._should_stop()
        return rows

    def _validate(self, losses: Tensor, validation: Examples) -> list[HistoryRow]:
        progress = self.progress
        pooled_loss, metrics = validate(self.average, self.loss, validation, self.plan)
        if pooled_loss < progress.best_loss:
            progress.best_loss, progress.best_epoch = pooled_loss, progress.epoch
            self.best.load_state_dict(self.average.state_dict())
        metrics = {"loss": reported(losses, self.training, self.plan)} | metrics
        rows = [
            {"phase": self.plan.phase, "member": member + 1, "epoch": progress.epoch}
            | {name: float(values[member]) for name, values in metrics.items()}
            for member in range(len(losses))
        ]
        progress.history += rows
        return rows

    def _should_stop(self) -> bool:
        progress, settings = self.progress, self.settings
        if not math.isfinite(progress.losses[-1]):
            return True
        if settings.early_stop == "window":
            return window_has_stalled(progress.losses, settings.stop_window, settings.stop_delta)
        patience = settings.patience or max(self.plan.patience, progress.best_epoch)
        return settings.early_stop == "validation" and progress.epoch - progress.best_epoch >= patience

    def _networks(self) -> nn.Module:
        return nn.ModuleList([self.network, self.average, self.best])

    def _state(self) -> dict[str, Any]:
        return {
            "networks": self._networks().state_dict(),
            "optimiser": self.optimiser.state(),
            "progress": vars(self.progress),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._networks().load_state_dict(state["networks"])
        self.optimiser.restore(state["optimiser"])
        self.progress = Progress(**state["progress"])


def window_has_stalled(losses: list[float], window: int, delta: float) -> bool:
    """Whether the mean loss of the last `window` epochs beats the window before by less than `delta`."""
    if len(losses) < 2 * window:
        return False
    return bool(np.mean(losses[-2 * window : -window]) - np.mean(losses[-window:]) < delta)
