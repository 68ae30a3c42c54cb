"""From a trained head to one whose members are draws of its weights."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Generator, Tensor

from probot_lib.errors import ProBotError
from probot_lib.losses.objective import Loss
from probot_lib.losses.robust import median_size
from probot_lib.models.head import Head
from probot_lib.models.heads import build_head
from probot_lib.predictive.streams import torch_generator
from probot_lib.training.examples import Examples
from probot_lib.training.plan import Plan
from probot_lib.training.session import Session, Trained
from probot_lib.training.uncertainty.bayesian import BayesByBackprop
from probot_lib.training.uncertainty.dropout import DropoutMasks
from probot_lib.training.uncertainty.ivon import Ivon
from probot_lib.training.uncertainty.laplace import LastLayerLaplace
from probot_lib.training.uncertainty.source import Weights, WeightSource, flattened
from probot_lib.training.uncertainty.swag import Swag
from probot_lib.training.width import set_width

_SPREADS = (1.0, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.01)
_TOLERATED = 0.03  # nats a target that drawing the weights may cost on the validation rows
_JUDGING_ROWS = 1000
_SNAPSHOTS, _WANDERING_STEPS, _FEWEST_STEPS = 20, 60, 300
_RATE = 0.3  # of the first phase's learning rate
_ROUGH = 0.07  # a median error, as a share of the target's sd
_SWAGS = ("swag", "multiswag")
_PROBES, _PROBE_ROWS = 64, 16
_NONE = torch.zeros(())


@dataclass(frozen=True)
class Drawing:
    """The last part of training, for the methods that draw weights. All start from the best ordinary fit."""

    session: Session
    plan: Plan
    loss: Loss
    training: Examples
    validation: Examples

    def drawn(self, trained: Trained) -> tuple[Head, dict[str, Any]]:
        """The head with `draws` members for each trained one, and notes on it."""
        source = self._source(trained)
        generator = torch_generator(self.session.seed + 2**32)
        with torch.no_grad():
            start, centre = trained.head.state_dict(), source.centre()
            drift = {name: weights.cpu() - start[name] for name, weights in centre.items()}
            deviations: list[Weights] = [
                {name: drift[name] + noise.cpu() for name, noise in source.deviation(generator).items()}
                for _ in range(self.plan.settings.draws or 1)
            ]
            if not all(flattened(weights.values()).isfinite().all() for weights in deviations):
                raise ProBotError(f"{self.plan.settings.epistemic!r} diverged. Lower `learning_rate`.")
            spread = self.plan.settings.spread or self._widest_harmless(start, deviations)
            head = self._head(start, deviations, spread)
        return head, {"spread": spread} | set_width(head, self.validation)

    def _source(self, trained: Trained) -> WeightSource:
        head, method = trained.head, self.plan.settings.epistemic
        if method == "dropout":
            return DropoutMasks(head.get_submodule("network"))  # type: ignore[arg-type]
        if method == "laplace":
            set_width(head, self.validation)
            return LastLayerLaplace(head, self.training)
        head = copy.deepcopy(head).to(self.session.device).requires_grad_()
        # Steps and noise that a rough fit shrugs off would wreck a sharp one.
        care = min(1.0, float(median_size(trained.errors(self.validation)).min()) / _ROUGH)
        plan = self._last_phase(trained.best_epoch, care)
        source = self._optimiser(head, plan, care)
        self.session.go_on(head, plan, self.loss, self.training, self.validation, source)
        return source

    def _optimiser(self, head: Head, plan: Plan, care: float) -> BayesByBackprop | Ivon | Swag:
        weights, rotate = dict(head.named_parameters()), plan.settings.optimiser == "soap"
        if plan.phase in _SWAGS:
            return Swag(weights, plan.batches, rotate=rotate)
        rows = plan.rows / (plan.settings.temperature or 1)
        if plan.phase == "bayesian":
            return BayesByBackprop(head, rows, rotate=rotate, care=care)
        hessian = sum(self._squared_gradients(head), _NONE) / _PROBES
        return Ivon(weights, hessian, rows=rows, memory=max(plan.steps, 1000), seed=self.session.seed)

    def _last_phase(self, best_epoch: int, care: float) -> Plan:
        settings, batches = self.plan.settings, self.plan.batches
        rate = care * _RATE * (settings.learning_rate or 0)
        if swag := settings.epistemic in _SWAGS:
            epochs = min(max(best_epoch // 3, _SNAPSHOTS // 2), _SNAPSHOTS)
            # Weights wander as the root of the steps, and the mean of a long, bent path lies off it.
            rate *= min(1, _WANDERING_STEPS / (epochs * batches)) ** 0.5
        else:
            epochs = max(best_epoch // 3, math.ceil(_FEWEST_STEPS / batches))
        changes = {
            "epochs": epochs,
            "learning_rate": rate,
            "schedule": "constant" if swag else "linear",
            "weight_decay": 0.0,
            "early_stop": "never",
            "restore_best": False,
            "weight_average": False,
            "balance": 0.0,
        }
        return replace(self.plan, phase=str(settings.epistemic), settings=settings.model_copy(update=changes))

    def _squared_gradients(self, head: Head) -> Iterator[Tensor]:
        """Estimates of the Fisher information's diagonal, which at a good fit is the curvature."""
        weights, generator = list(head.parameters()), torch_generator(self.session.seed)
        shape = (_PROBES, len(weights[0]), _PROBE_ROWS)
        for rows in torch.randint(len(self.training), shape, generator=generator).to(self.session.device):
            batch = self.training.take(rows)
            loss = batch.average(self.loss(head(batch.x.mT), batch.y)).sum()
            yield _PROBE_ROWS * flattened(torch.autograd.grad(loss, weights)).square()

    def _widest_harmless(self, start: Weights, deviations: list[Weights]) -> float:
        """These Gaussians ignore how weights depend on each other, so whole draws can spoil a sharp fit."""
        rows = self.validation.first(_JUDGING_ROWS)

        def nll(spread: float) -> Tensor:
            set_width(head := self._head(start, deviations, spread), rows)
            return -head.predict(rows.x.cpu()).log_prob(rows.y.cpu().double()).to(rows.y)

        def is_harmless(costs: Tensor) -> bool:
            """By a standard error, since on few rows a harmful spread may pass by luck."""
            mean = rows.average(costs)
            error = (rows.average((costs - mean).square()) / len(rows)).sqrt()
            return bool(mean + error <= _TOLERATED * rows.y.shape[1])

        ordinary = nll(0)
        return next((spread for spread in _SPREADS if is_harmless(nll(spread) - ordinary)), _SPREADS[-1])

    def _head(self, start: Weights, deviations: list[Weights], spread: float) -> Head:
        """With a spread of 0 every member is the ordinary fit, and with 1 each is a whole draw."""
        settings, shape = self.plan.settings, (self.training.x.shape[1], self.training.y.shape[1])
        head = build_head(*shape, settings, [Generator()] * settings.pooled_members).requires_grad_(False)
        drawn = {
            name: torch.cat([start[name] + spread * draw.get(name, _NONE) for draw in deviations])
            for name, _ in head.named_parameters()
        }
        head.load_state_dict({**start, **drawn})
        return head
