"""Robust losses ρ of residuals r. Each is elementwise, and its influence function is its derivative."""

import math
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from probot_lib.settings import ModelSettings

Rho = Callable[[Tensor], Tensor]

SD_PER_MAD = 1.4826  # for normal errors
_CAUCHY_C, _TUKEY_C = 2.385, 4.685  # each gives 95% of least squares' efficiency on normal errors
_NEAR = 1e-10  # how close Barron's α comes to 0 and 2, where the formula is 0/0
_TABLE_STEPS = 200


def huber(r: Tensor, delta: float = 1.0) -> Tensor:
    """r²/2 up to δ, and a straight line beyond."""
    return functional.huber_loss(r, torch.zeros_like(r), reduction="none", delta=delta)


def cauchy(r: Tensor, c: float = 1.0) -> Tensor:
    """ln(1 + (r/c)²)."""
    return (r / c).square().log1p()


def tukey(r: Tensor, c: float = _TUKEY_C) -> Tensor:
    """The biweight, (c²/6)(1 - (1 - (r/c)²)³), which is flat beyond c."""
    return c**2 / 6 * (1 - (1 - (r / c).square()).clamp(min=0) ** 3)


def barron(r: Tensor, alpha: float | Tensor = 1.0, c: float | Tensor = 1.0) -> Tensor:
    """(b/α)(((r/c)²/b + 1)^(α/2) - 1) with b = |α - 2|, and its limits at α = 2, 0 and -∞ (Barron 2019)."""
    squares, alpha = (r / c).square(), torch.as_tensor(alpha).to(r).clamp(min=-1 / _NEAR)
    b, alpha = (alpha - 2).abs().clamp(min=_NEAR), alpha.masked_fill(alpha.abs() < _NEAR, _NEAR)
    return b / alpha * (alpha / 2 * (squares / b).log1p()).expm1()


def log_normaliser(alpha: Tensor) -> Tensor:
    """ln ∫ exp(-barron(x, α)) dx, interpolated for α in [0, 2]."""
    table, place = _log_normalisers().to(alpha), alpha * (_TABLE_STEPS / 2)
    below = place.detach().nan_to_num(0).long().clamp(0, _TABLE_STEPS - 1)
    return torch.lerp(table[below], table[below + 1], place - below)


@cache
def _log_normalisers() -> Tensor:
    """With x = sinh u, even Cauchy tails fade exponentially, and the trapezoid rule is all but exact."""
    u, alphas = (torch.linspace(*ends).double() for ends in ((-20, 20, 321), (0, 2, _TABLE_STEPS + 1)))
    return torch.trapezoid((-barron(u.sinh(), alphas[:, None])).exp() * u.cosh(), u).log()


def adaptive(r: Tensor, alpha: Tensor, c: Tensor) -> Tensor:
    """The NLL of Barron's distribution. Bare ρ could be lowered without end by a large c or a small α."""
    return barron(r, alpha, c) + c.log() + log_normaliser(alpha)


def rho_of(settings: ModelSettings) -> dict[str, Rho]:
    """The losses of a fixed shape, by name, for residuals in units of their robust sd."""
    c = settings.robust_c
    return {
        "huber": partial(huber, delta=settings.huber_delta),
        "cauchy": partial(cauchy, c=c or _CAUCHY_C),
        "tukey": partial(tukey, c=c or _TUKEY_C),
        "barron": partial(barron, alpha=settings.barron_alpha, c=c or 1.0),
    }


def median_size(errors: Tensor) -> Tensor:
    """The median of |errors| over the rows of (..., N, D), as (..., 1, D). NaN entries do not count."""
    return errors.detach().abs().nanmedian(-2, keepdim=True).values.nan_to_num(1).clamp(min=1e-4)


def cauchy_nll(r: Tensor, scale: Tensor) -> Tensor:
    return cauchy(r / scale) + (math.pi * scale).log()
