"""Training one model: the mean first where the targets are nearly noise-free, then the density."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from probot_lib.columns.scalers import Scalers
from probot_lib.errors import ProBotError
from probot_lib.losses.objective import choose_loss
from probot_lib.models.head import Head
from probot_lib.models.model import Model
from probot_lib.models.target_map import TargetMap
from probot_lib.settings import ModelSettings
from probot_lib.training.checkpoint import Checkpoint
from probot_lib.training.defaults import density_plans, refit_plans
from probot_lib.training.epistemic import Drawing
from probot_lib.training.examples import Rows, encode
from probot_lib.training.hardware import choose_device, one_quick_thread
from probot_lib.training.loop import HistoryRow
from probot_lib.training.mean_first import with_fitted_mean
from probot_lib.training.method_defaults import with_method_defaults
from probot_lib.training.plan import Plan
from probot_lib.training.session import Session
from probot_lib.training.trials import Trials
from probot_lib.training.width import set_width

_NOISE_FREE = 2e-3  # the fitted mean's error, as a share of the target's sd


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
        return _fit(session, scalers, with_method_defaults(settings))


def _fit(session: Session, scalers: Scalers, settings: ModelSettings) -> Model:
    target_map = TargetMap(scalers.targets)
    _check_targets_suit(settings, session.training.y[:, target_map.varies], target_map)
    if settings.head == "auto" and any(
        np.isnan(rows.y).any() for rows in (session.training, session.validation)
    ):
        settings = settings.model_copy(update={"head": "mixture"})  # only it can leave a target out
    if settings.mean_first or (settings.mean_first is None and not settings.fits_mean_only):
        plain = settings.model_copy(update=dict.fromkeys(["epistemic", "draws", "spread", "temperature"]))
        target_map = with_fitted_mean(session, target_map, plain)
    names = [target.name for target in target_map.varying]
    shares = {name: share for name, share in zip(names, target_map.residual_sd, strict=False) if share}
    exact = [name for name, share in shares.items() if share < _NOISE_FREE]
    settings = settings.model_copy(update={"mean_first": bool(shares)})
    head, plan, notes = _fit_density(session, target_map, settings, noise_free=exact == names)
    notes |= {"mean_first": list(shares), "noise_free": exact}
    settings = plan.settings.model_copy(update={"epochs": plan.epochs, "steps": plan.steps})
    return Model(scalers, settings, head, target_map, pd.DataFrame(session.history), notes)


def _fit_density(
    session: Session, target_map: TargetMap, settings: ModelSettings, *, noise_free: bool
) -> tuple[Head, Plan, dict[str, Any]]:
    """Try the candidates briefly, train the best, and refit it if it overfitted early."""
    training, validation = session.examples(target_map)
    origin = torch.tensor([-target.centre / target.scale for target in target_map.varying])
    loss = choose_loss(settings, origin)
    run = partial(session.run, loss=loss, training=training, validation=validation)
    plans = density_plans(
        settings, len(training), training.x.shape[1], target_map.scale, noise_free=noise_free
    )
    trials = Trials(run, validation.log_jacobian)
    plan = trials.best(plans)
    if settings.loss == "tukey":  # it has no gradient where the errors are large, as all are at first
        start = plan.opening("huber")
        run = partial(run, start=run(start, loss=choose_loss(start.settings, origin)).head)
    trained = run(plan)
    remedy = trials.best([plan, *refit_plans(settings, plan, trained.best_epoch)])
    if remedy is not plan:
        plan, trained = min((plan, trained), (remedy, run(remedy)), key=lambda pair: pair[1].best_loss)
    notes = {"best_epoch": trained.epochs_before + trained.best_epoch, "trials": trials.losses}
    if settings.loss == "adaptive":
        shape = trained.head(validation.x[:1].cpu().T)
        alpha, c = shape.alpha.mean((0, 1)), shape.c.mean((0, 1)) * target_map.scale
        notes |= {"alpha": alpha.tolist(), "c": c.tolist()}
    if not settings.draws:
        return trained.head, plan, notes | set_width(trained.head, validation)
    head, more = Drawing(session, plan, loss, training, validation).drawn(trained)
    return head, plan, notes | more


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
