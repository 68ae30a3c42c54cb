"""How hard a residual pulls on the fit under each loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from probot_lib.errors import ProBotError, suggest
from probot_lib.losses.robust import Rho, rho_of
from probot_lib.plots.mosaic import BLUE, Mosaic
from probot_lib.plots.scale import Scale
from probot_lib.settings import ModelSettings

_RESIDUALS = np.linspace(-8, 8, 401)


def influence(rho: Rho, residuals: np.ndarray) -> np.ndarray:
    """ψ = dρ/dr."""
    with torch.enable_grad():
        r = torch.tensor(residuals, requires_grad=True)
        return torch.autograd.grad(rho(r).sum(), r)[0].numpy()


def plot_influence(losses: Sequence[str] | None = None, **settings: Any) -> Figure:
    """Plot the influence function of each loss. Keep the figure with its `savefig`.

    Args:
        losses: Some of mse, mae, huber, cauchy, tukey and barron; by default all. The adaptive loss is
            barron at the `alpha` in a model's notes.
        settings: `huber_delta`, `robust_c` and `barron_alpha`, as for `fit`.
    """
    rhos: dict[str, Rho] = {"mse": torch.square, "mae": torch.abs, **rho_of(ModelSettings.parse(settings))}
    names = [losses] if isinstance(losses, str) else list(losses or rhos)
    mosaic, cells = Mosaic.holding(len(names))
    for cell, name in zip(cells, names, strict=True):
        if name not in rhos:
            raise ProBotError(f"Loss {name!r} has no fixed influence function. {suggest(name, rhos)}")
        pull = influence(rhos[name], _RESIDUALS)
        panel = mosaic.panel(*cell, Scale.around(_RESIDUALS), Scale.around(pull))
        panel.guide(_RESIDUALS[[0, -1]], [0, 0])
        panel.line(_RESIDUALS, pull, BLUE)
        panel.title(name)
        panel.x_axis("residual, in robust sds")
        panel.y_axis("" if cell[1] else "influence")
    return mosaic.figure
