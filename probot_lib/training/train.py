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
from probot_lib.training.plan import Plan, density_plan, mean_plan

__all__ = ["Rows", "train"]

_PROBE_STEPS = 200
_SHARP = 0.03  # a probe's error, as a share of the target's sd, below which the mean is fitted first
_NOISE_FREE = 2e-3  # the same share, after that fit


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
        return session.fit(scalers, settings)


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
        shares = dict(
            zip([target.name for target in target_map.varying], target_map.residual_sd, strict=False)
        )
        noise_free = bool(shares) and all(0 < share < _NOISE_FREE for share in shares.values())
        settings = settings.model_copy(update={"mean_first": bool(shares)})
        plan = density_plan(settings, len(self.training.y), target_map.scale, noise_free=noise_free)
        origin = torch.tensor([-target.centre / target.scale for target in target_map.varying])
        network = self._run(MixtureNetwork, choose_loss(settings, origin), plan, *self._examples(target_map))
        notes = {
            "best_epoch": self.best_epoch,
            "mean_first": [name for name, share in shares.items() if share],
            "noise_free": any(0 < share < _NOISE_FREE for share in shares.values()),
        }
        settings = plan.settings.model_copy(update={"epochs": plan.epochs, "steps": plan.steps})
        return Model(scalers, settings, network, target_map, pd.DataFrame(self.history), notes)

    def _fit_mean(self, target_map: TargetMap, settings: ModelSettings) -> TargetMap:
        """A likelihood alone fits a noise-free mean poorly: its thinnest direction swamps the gradient."""
        unbounded = [
            target.model_copy(update={"low": -np.inf, "high": np.inf}) for target in target_map.targets
        ]
        training, validation = self._examples(TargetMap(unbounded))
        plan = mean_plan(settings, len(training), target_map.scale)
        sharp = torch.ones(training.y.shape[1], dtype=torch.bool)
        if settings.mean_first is None:
            probe = self._run(PointNetwork, rmse, plan.shortened("probe", _PROBE_STEPS), training, validation)
            sharp = _errors(probe, validation).square().nanmean(0).sqrt() < _SHARP
            if not sharp.any():
                return target_map
        noisy = ~sharp.to(self.device)
        training, validation = (
            replace(rows, y=rows.y.masked_fill(noisy, torch.nan)) for rows in (training, validation)
        )
        network = self._run(PointNetwork, rmse, plan, training, validation)
        typical = 1.5 * _errors(network, validation).nanmedian(0).values
        return TargetMap(
            target_map.targets, network, (typical.nan_to_num(1).clamp(min=1e-7) * sharp).tolist()
        )

    def _examples(self, target_map: TargetMap) -> tuple[Examples, Examples]:
        return (
            self.training.examples(target_map, self.seed, self.device),
            self.validation.examples(target_map, self.seed + 1, self.device),
        )

    def _run(self, kind: type, loss: Loss, plan: Plan, training: Examples, validation: Examples) -> nn.Module:
        members = plan.settings.members or 1 if plan.phase == "density" else 1
        generators = [torch_generator(self.seed + member) for member in range(members)]
        network = kind(training.x.shape[1], training.y.shape[1], plan.settings, generators).to(self.device)
        if getattr(network, "whitens", False):
            y = training.y.nan_to_num(0).double()
            network.basis.copy_(
                torch.linalg.cholesky(y.T @ y / len(y) + plan.jitter**2 * torch.eye(y.shape[1]))
            )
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
    return (network(rows.x.cpu().T).mean[0] - rows.y.cpu()).abs()
