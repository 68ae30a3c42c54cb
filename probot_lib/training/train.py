"""Training one model: the mean first where the targets are nearly noise-free, then the density."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from probot_lib.columns.scalers import Scalers
from probot_lib.errors import ProBotError
from probot_lib.losses.objective import choose_loss
from probot_lib.models.model import Model
from probot_lib.models.target_map import TargetMap
from probot_lib.settings import ModelSettings
from probot_lib.training.checkpoint import Checkpoint
from probot_lib.training.defaults import density_plans, refit_plan
from probot_lib.training.examples import Rows, encode
from probot_lib.training.hardware import choose_device, one_quick_thread
from probot_lib.training.loop import HistoryRow
from probot_lib.training.mean_first import with_fitted_mean
from probot_lib.training.plan import Plan
from probot_lib.training.session import Session

__all__ = ["Rows", "train"]

_NOISE_FREE = 2e-3  # the fitted mean's error, as a share of the target's sd
_TRIAL_STEPS = 500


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
        session = Session(learnt, held_out, seed, chosen, Checkpoint(checkpoint, chosen), on_epoch)
        return _fit(session, scalers, settings.with_head_and_loss())


def _fit(session: Session, scalers: Scalers, settings: ModelSettings) -> Model:
    target_map = TargetMap(scalers.targets)
    _check_targets_suit(settings, session.training.y[:, target_map.varies], target_map)
    if settings.mean_first or (settings.mean_first is None and not settings.fits_mean_only):
        target_map = with_fitted_mean(session, target_map, settings)
    shares = dict(zip([target.name for target in target_map.varying], target_map.residual_sd, strict=False))
    exact = [name for name, share in shares.items() if 0 < share < _NOISE_FREE]
    settings = settings.model_copy(update={"mean_first": bool(shares)})
    size, noise_free = session.training.features.shape, len(exact) == len(target_map.varying)
    plans = density_plans(settings, size[0], size[1], target_map.scale, noise_free=noise_free)
    loss = choose_loss(
        settings, torch.tensor([-target.centre / target.scale for target in target_map.varying])
    )
    training, validation = session.examples(target_map)
    trials = {
        _label(plan): session.run(
            plan.shortened(_label(plan), _TRIAL_STEPS), loss, training, validation
        ).best_loss
        for plan in plans
        if len(plans) > 1
    }
    plan = min(plans, key=lambda plan: trials.get(_label(plan), 0))
    trained = session.run(plan, loss, training, validation)
    left_open = settings.weight_decay is None and settings.epochs is None and settings.steps is None
    if left_open and plan.settings.weight_decay and (stronger := refit_plan(plan, trained.best_epoch)):
        refitted = session.run(stronger, loss, training, validation)
        if refitted.best_loss < trained.best_loss:
            plan, trained = stronger, refitted
    if settings.fits_mean_only:
        trained.head.point_sd.copy_(
            trained.errors(validation).square().nanmean(0).sqrt().nan_to_num(1).clamp(min=1e-7)
        )
    notes = {
        "best_epoch": trained.epochs_before + trained.best_epoch,
        "mean_first": [name for name, share in shares.items() if share],
        "noise_free": exact,
        "trials": {label: round(value + validation.log_jacobian, 4) for label, value in trials.items()},
    }
    settings = plan.settings.model_copy(update={"epochs": plan.epochs, "steps": plan.steps})
    return Model(scalers, settings, trained.head, target_map, pd.DataFrame(session.history), notes)


def _label(plan: Plan) -> str:
    return f"{plan.settings.components} {plan.settings.covariance}"


def _check_targets_suit(settings: ModelSettings, y: np.ndarray, target_map: TargetMap) -> None:
    if settings.head in ("autoregressive", "flow") and (gaps := np.isnan(y).any(1).sum()):
        raise ProBotError(
            f"{gaps:,} rows lack a target, which head {settings.head!r} cannot leave out. Use head 'mixture'."
        )
    if settings.loss == "mape" and (
        (y == 0).any() or settings.mean_first or any(t.log for t in target_map.varying)
    ):
        raise ProBotError(
            "Loss 'mape' cannot take a target that is zero or on a log scale, or `mean_first`. Use 'mae'."
        )
