"""What the validation rows say about a trained head's width that training could not."""

from typing import Any

import torch
from torch import Tensor

from probot_lib.models.head import Head
from probot_lib.models.mixture_head import MixtureNetwork
from probot_lib.models.widening import widened
from probot_lib.training.examples import Examples

_WIDENINGS = torch.linspace(1, 1.5, 21, dtype=torch.float64)
_NARROWINGS = torch.linspace(0.6, 0.975, 16, dtype=torch.float64)


def set_width(head: Head, validation: Examples) -> dict[str, Any]:
    """Change the head in place, and return notes on it."""
    x, y = validation.x.cpu(), validation.y.cpu()
    weights = None if validation.weights is None else validation.weights.cpu()
    if head.settings.fits_mean_only:
        head.residual_noise.fit(head(x.T).mean, y, weights)
    elif head.settings.widen and isinstance(head, MixtureNetwork):
        return {"widening": _widen(head, x, y, weights)}
    return {}


def _widen(head: MixtureNetwork, x: Tensor, y: Tensor, weights: Tensor | None) -> float:
    """Stretch predictions about their means by the factor that suits these held-out rows best.

    On a small table the best epoch has already learnt some of the noise, and so is too narrow.
    Under Monte Carlo dropout it may be too wide: the sds learn the masks' noise, and draws add it again.
    """
    factors = torch.cat([_NARROWINGS, _WIDENINGS]) if head.settings.epistemic == "dropout" else _WIDENINGS
    pooled, y = head(x.T).pooled(), y.double()
    scores = torch.stack([widened(pooled, factor).log_prob(y) for factor in factors])
    head.widening.copy_(factors[(scores if weights is None else scores * weights).sum(1).argmax()])
    return float(head.widening)
