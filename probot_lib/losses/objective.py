"""Losses: each maps a distribution and (..., N, D) targets to one value a row. NaN targets add nothing."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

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


def huber(pred: Any, y: Tensor, delta: float) -> Tensor:
    errors = residual(pred, y)
    return functional.huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=delta).mean(-1)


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
        "huber": lambda pred, y: huber(pred, y, settings.huber_delta),
    }
    loss = losses[settings.loss or "nll"]
    return (
        (lambda pred, y: torch.lerp(loss(pred, y), mse(pred, y), settings.blend)) if settings.blend else loss
    )
