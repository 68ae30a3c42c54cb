"""Losses: each maps a distribution and (..., N, D) targets to one value a row. NaN targets add nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from probot_lib.losses import robust
from probot_lib.settings import ModelSettings

Loss = Callable[[Any, Tensor], Tensor]  # each asks of a forecast only what it needs


def residual(pred: Any, y: Tensor) -> Tensor:
    return (y - pred.mean).masked_fill(y.isnan(), 0)


def nll(pred: Any, y: Tensor) -> Tensor:
    return -pred.log_prob(y)


def mse(pred: Any, y: Tensor) -> Tensor:
    return residual(pred, y).square().mean(-1)


def mae(pred: Any, y: Tensor) -> Tensor:
    return residual(pred, y).abs().mean(-1)


def mape(pred: Any, y: Tensor, origin: Tensor) -> Tensor:
    """Errors as a share of the truth; `origin` is where standardisation put the user's zero."""
    return (residual(pred, y) / (y - origin).nan_to_num(1)).abs().mean(-1)


def beta_nll(pred: Any, y: Tensor, beta: float) -> Tensor:
    """Train one Gaussian on each target's NLL times its detached variance to the β (Seitzer et al. 2022)."""
    mean, log_sd = (values.select(-3, 0).mT for values in (pred.means, pred.covariance.log_sd))
    z = (y - mean).masked_fill(y.isnan(), 0) * (-log_sd).exp()
    weighted = (log_sd + z.square() / 2) * (2 * beta * log_sd.detach()).exp()
    return _reported_as(nll(pred, y), weighted.masked_fill(y.isnan(), 0).sum(-1))


def evidential(pred: Any, y: Tensor, penalty: float) -> Tensor:
    """Train on the NLL plus a charge on the evidence behind each error (Amini et al. 2020)."""
    plain = nll(pred, y)
    return _reported_as(plain, plain + penalty * (residual(pred, y).abs() * pred.evidence).sum(-1))


def rescaled(pred: Any, y: Tensor, rho: robust.Rho) -> Tensor:
    """Train on ρ of the residuals in units of their own robust sd: outliers inflate that of the targets.

    Such units shrink as the fit improves, so epochs are compared by a Cauchy NLL instead.
    """
    errors, size = residual(pred, y), robust.median_size(y - pred.mean)
    score = robust.cauchy_nll(errors.detach(), size).masked_fill(y.isnan(), 0)
    return _reported_as(score, rho(errors / (robust.SD_PER_MAD * size))).mean(-1)


def adaptive(pred: Any, y: Tensor) -> Tensor:
    return robust.adaptive(residual(pred, y), pred.alpha, pred.c).masked_fill(y.isnan(), 0).mean(-1)


def _reported_as(score: Tensor, objective: Tensor) -> Tensor:
    """The value of `score`, which the history shows and early stopping reads, with the other's gradient."""
    return score.detach() + (objective - objective.detach())


def rmse(pred: Any, y: Tensor) -> Tensor:
    """Row shares of the batch's root mean square error. Its gradient does not fade as errors shrink."""
    squares = residual(pred, y).square()
    return (squares / squares.detach().mean(-2, keepdim=True).sqrt().clamp(min=1e-9)).mean(-1)


def choose_loss(settings: ModelSettings, origin: Tensor) -> Loss:
    """(1 - blend) times the named loss, plus blend times the MSE."""
    losses: dict[str, Loss] = {
        "nll": nll,
        "pinball": lambda pred, y: pred.pinball(y),
        "mse": mse,
        "mae": mae,
        "mape": lambda pred, y: mape(pred, y, origin.to(y.device)),
        "beta-nll": partial(beta_nll, beta=settings.beta),
        "evidential": partial(evidential, penalty=settings.evidence_penalty),
        "adaptive": adaptive,
        **{name: partial(rescaled, rho=rho) for name, rho in robust.rho_of(settings).items()},
    }
    loss = losses[settings.loss or "nll"]
    return (
        (lambda pred, y: torch.lerp(loss(pred, y), mse(pred, y), settings.blend)) if settings.blend else loss
    )
