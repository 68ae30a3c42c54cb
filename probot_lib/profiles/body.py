"""The body that the training loop sees: one neural ODE for each member of each profile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn

from probot_lib.errors import ProBotError
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.settings import ProfileSettings
from probot_lib.profiles.solver import cross, networks_last, pull_back, split_layers

_FARTHEST_SURFACE = 1e6  # sds of the values


class Curves(NamedTuple):
    mean: Tensor


class NeuralOdes(nn.Module):
    """B = profiles x members networks, each a row of its layers' weights and then its value at the surface.

    The profiles must come with the most knots first. Those that reach a gap are then always the first
    few, and no work is spent on the others.
    """

    def __init__(self, profiles: Sequence[Measurements], settings: ProfileSettings) -> None:
        super().__init__()
        self.settings = settings
        knots = padded([profile.knots for profile in profiles], np.nan).repeat(settings.members, 0)
        self.gaps = [
            (top[reached].astype(np.float32), (bottom - top)[reached].astype(np.float32))
            for top, bottom, reached in zip(knots.T, knots.T[1:], ~np.isnan(knots.T[1:]), strict=False)
        ]
        fresh = [_fresh_layers(settings, settings.seed + member) for member in range(settings.members)]
        starts = np.repeat([_start(profile, settings) for profile in profiles], settings.members)
        weights = np.column_stack([np.tile(fresh, (len(profiles), 1)), starts])
        self.weights = nn.Parameter(torch.tensor(weights[:, None], dtype=torch.float32))

    def forward(self, knots: Tensor, generator: Generator | None = None) -> Curves:
        """The curves at the knots with these (B, N, 1) places, as (B, 1, N)."""
        return Curves(_Solve.apply(self.weights, self).gather(2, knots.mT))


class _Solve(torch.autograd.Function):
    """From (B, 1, W) weights to the (B, 1, knots) solution."""

    @staticmethod
    def forward(context: Any, weights: Tensor, body: NeuralOdes) -> Tensor:
        rows = weights.detach().numpy()[:, 0]
        layers = networks_last(split_layers(rows, body.settings.layer_shapes))
        states = np.zeros((len(body.gaps) + 1, len(rows)), rows.dtype)
        states[0], crossings = rows[:, -1], []
        for above, below, (z, gap) in zip(states, states[1:], body.gaps, strict=False):
            active = [layer[..., : len(z)] for layer in layers]
            crossings.append(cross(active, z, gap, above[: len(z)], body.settings.n_steps))
            below[: len(z)] = crossings[-1].end
        context.rows, context.crossings, context.settings = rows, crossings, body.settings
        return torch.from_numpy(states.T[:, None])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        at_knots, total = gradient.numpy()[:, 0].T.copy(), np.zeros_like(context.rows)
        layers, sums = (split_layers(rows, context.settings.layer_shapes) for rows in (context.rows, total))
        for place, crossing in reversed(list(enumerate(context.crossings))):
            active = slice(len(crossing.end))
            at_start, parts = pull_back(
                [layer[active] for layer in layers], crossing, at_knots[place + 1, active]
            )
            at_knots[place, active] += at_start
            for running, part in zip(sums, parts, strict=True):
                running[active] += part
        if context.settings.y_surface is None:
            total[:, -1] = at_knots[0]
        return torch.from_numpy(total[:, None]), None


def padded(rows: Sequence[np.ndarray], filler: float) -> np.ndarray:
    """Rows of unequal length as one array."""
    width = max(map(len, rows))
    return np.stack([np.pad(row, (0, width - len(row)), constant_values=filler) for row in rows])


def _fresh_layers(settings: ProfileSettings, seed: int) -> np.ndarray:
    """Uniform within ±1/√inputs, as PyTorch starts a linear layer."""
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.uniform(-1, 1, i * o) / np.sqrt(i - 1) for i, o in settings.layer_shapes])


def _start(profile: Measurements, settings: ProfileSettings) -> float:
    if (surface := settings.y_surface) is None:
        return float(np.sort(profile.u[profile.z == profile.z.min()]).mean())
    if abs(surface - profile.centre) > _FARTHEST_SURFACE * profile.scale:
        raise ProBotError(
            f"`y_surface` is {surface:g}, far from values around {profile.centre:g}. Check its units."
        )
    return float(profile.standardise(surface))
