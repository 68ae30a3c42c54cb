"""Training any number of profiles as one batch, on the one training loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from probot_lib.limits import check_memory
from probot_lib.losses.objective import residual
from probot_lib.profiles.body import Curves, NeuralOdes, padded
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.settings import ProfileSettings
from probot_lib.settings import ModelSettings
from probot_lib.training.checkpoint import Checkpoint
from probot_lib.training.examples import Examples
from probot_lib.training.hardware import one_quick_thread
from probot_lib.training.loop import Loop
from probot_lib.training.plan import Plan

OnEpoch = Callable[[int, float], None]
_PLAIN_ADAM = {
    "optimiser": "adam",
    "schedule": "constant",
    "weight_average": False,
    "early_stop": "never",
    "restore_best": False,
}


class Learnt(NamedTuple):
    weights: np.ndarray  # (members, W), as `NeuralOdes` lays them out
    losses: np.ndarray  # (epochs,), the members' mean


def train_profiles(
    profiles: Sequence[Measurements], settings: ProfileSettings, on_epoch: OnEpoch | None = None
) -> list[Learnt]:
    """Fit each profile's members. Adam works weight by weight, so no profile affects another.

    Args:
        on_epoch: Gets each epoch's number and the mean loss.
    """
    _check_size(profiles, settings)
    order = np.argsort([-len(profile.knots) for profile in profiles], kind="stable")
    ordered = [profiles[place] for place in order]
    body, rows = NeuralOdes(ordered, settings), _examples(ordered, settings.members)
    counts, history = (~rows.y.isnan()).sum(-1), []

    def mean_square(pred: Curves, y: Tensor) -> Tensor:
        losses = residual(pred, y).square().sum(-1) / counts
        history.append(losses.detach().numpy().reshape(len(profiles), -1).mean(1))
        if on_epoch:
            on_epoch(len(history), float(history[-1].mean()))
        return losses

    adam = ModelSettings.parse(_PLAIN_ADAM | {"epochs": settings.epochs, "learning_rate": settings.lr})
    with one_quick_thread(), torch.enable_grad():
        loop = Loop(body, mean_square, Plan("profile", adam, 1, torch.ones(1)), rows, None, settings.seed)
        loop.run(Checkpoint(None, torch.device("cpu")), lambda row: None)
    weights = body.weights.detach().numpy().reshape(len(profiles), settings.members, -1)
    losses = np.stack(history, 1)
    return [Learnt(weights[place], losses[place]) for place in np.argsort(order)]


def _examples(profiles: Sequence[Measurements], members: int) -> Examples:
    """Each network gets one row: the knots of its measurements, and their values as targets."""
    orders = [np.lexsort([profile.u, profile.z]) for profile in profiles]
    knots = padded([p.knot_above(p.z[order]) for p, order in zip(profiles, orders, strict=True)], 0)
    values = padded([p.u[order] for p, order in zip(profiles, orders, strict=True)], np.nan)
    x, y = (torch.tensor(array.repeat(members, 0)[:, None]) for array in (knots, values.astype(np.float32)))
    return Examples(x, y, None)


def _check_size(profiles: Sequence[Measurements], settings: ProfileSettings) -> None:
    shapes, points = settings.layer_shapes, [len(profile.depths) for profile in profiles]
    per_gap = 4 * settings.n_steps * sum(rows for rows, _ in shapes)
    per_network = 10 * (settings.weight_count + max(points)) + 5 * per_gap
    numbers = settings.members * (per_gap * sum(points) + per_network * len(profiles))
    check_memory(
        4 * (numbers + 2 * settings.epochs * len(profiles)),
        "Fitting these profiles",
        "Fit fewer at a time, or use fewer members, steps or hidden units.",
    )
