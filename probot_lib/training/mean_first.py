"""Fitting the mean of nearly noise-free targets before their density.

A likelihood alone fits such a mean poorly, because its thinnest direction swamps the gradient.
"""

import copy
import math
from dataclasses import replace

import torch

from probot_lib.losses.objective import rmse
from probot_lib.models.target_map import TargetMap
from probot_lib.settings import ModelSettings
from probot_lib.training.defaults import mean_plan
from probot_lib.training.examples import Examples
from probot_lib.training.session import Session, Trained

_PROBE_STEPS = 200
_SHARP = 0.03  # a probe's error, as a share of the target's sd, below which the mean is fitted first
_SOLVED_ROWS, _SOLVING_ROUNDS, _RIDGE = 40_000, 3, 1e-11
_MEMORISED = 2.0  # validation error over training error


def with_fitted_mean(session: Session, target_map: TargetMap, settings: ModelSettings) -> TargetMap:
    """Subtract a fitted mean from the targets that suit it, or from all if `mean_first` is set."""
    unbounded = [
        target.model_copy(update={"low": -math.inf, "high": math.inf}) for target in target_map.targets
    ]
    training, validation = session.examples(TargetMap(unbounded))
    plan = mean_plan(settings, len(training), target_map.scale)
    sharp = torch.ones(training.y.shape[1], dtype=torch.bool)
    if not settings.mean_first:
        probe = session.run(plan.shortened("probe", _PROBE_STEPS), rmse, training, validation)
        sharp = probe.errors(validation).square().nanmean(0).sqrt() < _SHARP
        if not sharp.any():
            return target_map
    noisy = ~sharp.to(session.device)
    training, validation = (
        replace(rows, y=rows.y.masked_fill(noisy, torch.nan)) for rows in (training, validation)
    )
    fitted = session.run(plan, rmse, training, validation)
    solved = _with_solved_last_layer(fitted, training)
    fitted = min(fitted, solved, key=lambda candidate: float(candidate.errors(validation).nanmean()))
    typical, on_training = (fitted.errors(rows).nanmedian(0).values for rows in (validation, training))
    if not settings.mean_first:  # residuals that were memorised would teach too narrow a density
        sharp &= typical <= _MEMORISED * on_training + 1e-3
    residual_sd = (1.5 * typical).nan_to_num(1).clamp(min=1e-7) * sharp
    return TargetMap(target_map.targets, fitted.head, residual_sd.tolist()) if sharp.any() else target_map


def _with_solved_last_layer(fitted: Trained, rows: Examples) -> Trained:
    """Finish by reweighted least squares, towards the least absolute error.

    Gradient steps leave a smooth error that is small but follows the inputs, and so fails the distance TARP.
    """
    network = (head := copy.deepcopy(fitted.head)).get_submodule("network")
    x, y = rows.x[:_SOLVED_ROWS].cpu(), rows.y[:_SOLVED_ROWS].cpu()
    inputs = [x] if head.settings.shortcuts else []
    basis = torch.cat([head.hidden(x), *inputs, torch.ones(len(x), 1)], 1).double()
    for _ in range(_SOLVING_ROUNDS):
        errors = (y - head(x.T).mean[0]).nan_to_num(0).double()
        sizes = errors.norm(dim=1)
        weights = 1 / (sizes + 0.3 * sizes.median() + 1e-12)
        weighted = basis.T * (weights / weights.sum())
        normal = weighted @ basis + _RIDGE * torch.eye(basis.shape[1])
        network.get_parameter("last")[0] += torch.linalg.solve(normal, weighted @ errors).T.float()
    return fitted._replace(head=head)
