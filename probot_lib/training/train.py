"""Training one model: the mean first where the targets are nearly noise-free, then the density."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from probot_lib.columns.scalers import Scalers
from probot_lib.errors import ProBotError
from probot_lib.losses.objective import Loss, choose_loss, rmse
from probot_lib.models.heads import MixtureNetwork, PointNetwork
from probot_lib.models.model import Model
from probot_lib.models.target_map import TargetMap
from probot_lib.predictive.prediction import torch_generator
from probot_lib.settings import ModelSettings
from probot_lib.training.checkpoint import Checkpoint
from probot_lib.training.examples import Encoded, Examples, Rows, encode
from probot_lib.training.hardware import choose_device, one_quick_thread
from probot_lib.training.loop import HistoryRow, Loop
from probot_lib.training.plan import Plan, body_settings, density_settings, mean_settings

__all__ = ["Rows", "train"]

_PROBE_STEPS = 200
_NOISE_FREE = 0.03  # a probe's error, as a share of the target's sd
_JITTER = {True: 0.02, False: 1e-3}  # by whether the mean was fitted first
import os

_JITTER[True] = float(os.environ.get("JIT", 0.02))


def train(
    training: Rows,
    validation: Rows,
    scalers: Scalers,
    settings: ModelSettings,
    *,
    seed: int,
    device: str = "auto",
    on_epoch: Callable[[HistoryRow], None] | None = None,
    checkpoint: Path | None = None,
) -> Model:
    """Train a model. Several calls can run side by side in threads.

    Args:
        on_epoch: Gets each history row, with `epochs`, the last one planned. It may raise to stop.
        checkpoint: A file from which a killed call with the same arguments goes on.
    """
    chosen = choose_device(device)
    with one_quick_thread(), torch.enable_grad():
        learnt, held_out = encode(training, scalers), encode(validation, scalers)
        if len(learnt.y) < 2 or not len(held_out.y):
            raise ProBotError(
                f"Only {len(learnt.y):,} training and {len(held_out.y):,} validation rows have a target "
                "and a weight above zero. Bring more rows."
            )
        learnt = learnt.with_rare_gaps_taught(scalers, seed)
        session = _Training(learnt, held_out, seed, chosen, Checkpoint(checkpoint, chosen), on_epoch)
        return session.fit(scalers, body_settings(settings, len(learnt.y)))


@dataclass
class _Training:
    training: Encoded
    validation: Encoded
    seed: int
    device: torch.device
    checkpoint: Checkpoint
    on_epoch: Callable[[HistoryRow], None] | None
    history: list[HistoryRow] = field(default_factory=list)
    best_epoch: int = 0

    def fit(self, scalers: Scalers, settings: ModelSettings) -> Model:
        target_map = TargetMap(scalers.targets)
        if settings.mean_first or (settings.mean_first is None and settings.loss == "nll"):
            target_map = self._fit_mean(target_map, settings)
        noise_free, rows = target_map.mean_network is not None, len(self.training.y)
        settings = density_settings(settings, rows, len(target_map.varying), noise_free=noise_free)
        jitter = (
            _JITTER[noise_free] if settings.covariance != "diagonal" and len(target_map.varying) > 1 else 0
        )
        plan = Plan("density", settings, max(1, round(rows * settings.bagging)), target_map.scale, jitter)
        origin = torch.tensor([-target.centre / target.scale for target in target_map.varying])
        network = self._run(MixtureNetwork, choose_loss(settings, origin), plan, *self._examples(target_map))
        shares = zip(target_map.varying, target_map.residual_sd, strict=False)
        notes = {
            "best_epoch": self.best_epoch,
            "mean_first": [target.name for target, share in shares if share],
        }
        settings = settings.model_copy(
            update={"mean_first": noise_free, "epochs": plan.epochs, "steps": plan.steps}
        )
        return Model(scalers, settings, network, target_map, pd.DataFrame(self.history), notes)

    def _fit_mean(self, target_map: TargetMap, settings: ModelSettings) -> TargetMap:
        """A likelihood alone fits a noise-free mean poorly: its thinnest direction swamps the gradient."""
        unbounded = [
            target.model_copy(update={"low": -np.inf, "high": np.inf}) for target in target_map.targets
        ]
        training, validation = self._examples(TargetMap(unbounded))
        plan = Plan("mean", mean_settings(settings, len(training)), len(training), target_map.scale)
        sharp = torch.ones(training.y.shape[1], dtype=torch.bool)
        if settings.mean_first is None:
            short = {"epochs": 1, "batch_size": min(len(training), 128)}
            probe = replace(plan, phase="probe", settings=plan.settings.model_copy(update=short))
            steps = min(_PROBE_STEPS, plan.steps)
            probe = replace(probe, rows=min(probe.rows, 128 * steps))
            probe = replace(
                probe,
                settings=probe.settings.model_copy(
                    update={"epochs": None, "steps": steps, "learning_rate": 0.01}
                ),
            )
            errors = _errors(self._run(PointNetwork, rmse, probe, training, validation), validation)
            if os.environ.get("V"):
                print("probe", errors)
            sharp = errors < _NOISE_FREE
            if not sharp.any():
                return target_map
        training, validation = (
            replace(rows, y=rows.y.masked_fill(~sharp.to(self.device), torch.nan))
            for rows in (training, validation)
        )
        network = self._run(PointNetwork, rmse, plan, training, validation)
        residual_sd = _errors(network, validation).nan_to_num(0).clamp(min=1e-7) * sharp
        return TargetMap(target_map.targets, network, residual_sd.tolist())

    def _examples(self, target_map: TargetMap) -> tuple[Examples, Examples]:
        return (
            self.training.examples(target_map, self.seed, self.device),
            self.validation.examples(target_map, self.seed + 1, self.device),
        )

    def _run(self, kind: type, loss: Loss, plan: Plan, training: Examples, validation: Examples) -> nn.Module:
        members = plan.settings.members or 1 if plan.phase == "density" else 1
        generators = [torch_generator(self.seed + member) for member in range(members)]
        network = kind(training.x.shape[1], training.y.shape[1], plan.settings, generators).to(self.device)
        before = self.history[-1]["epoch"] if self.history else 0

        def report(row: HistoryRow) -> None:
            if plan.phase != "probe":
                self.history.append(row | {"epoch": before + row["epoch"]})
                if self.on_epoch:
                    self.on_epoch(self.history[-1] | {"epochs": before + plan.epochs})

        loop = Loop(network, loss, plan, training, validation, self.seed)
        trained = loop.run(self.checkpoint, report)
        self.best_epoch = before + loop.progress.best_epoch
        return trained.cpu().requires_grad_(False)


def _errors(network: nn.Module, rows: Examples) -> Tensor:
    """Each target's root mean square error."""
    return (network(rows.x.cpu().T).mean[0] - rows.y.cpu()).square().nanmean(0).sqrt()
