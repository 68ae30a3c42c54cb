"""What the validation rows say about a trained head's width that training could not."""

from typing import Any

from probot_lib.models.head import Head
from probot_lib.models.mixture_head import MixtureNetwork
from probot_lib.training.examples import Examples


def set_width(head: Head, validation: Examples) -> dict[str, Any]:
    """Change the head in place, and return notes on it."""
    x, y = validation.x.cpu(), validation.y.cpu()
    weights = None if validation.weights is None else validation.weights.cpu()
    if head.settings.fits_mean_only:
        head.residual_noise.fit(head(x.T).mean, y, weights)
    elif head.settings.widen and isinstance(head, MixtureNetwork):
        return {"widening": head.widen_for(x, y, weights)}
    return {}
