"""The members' curves at any depths, each depth reached by steps of its own from the training grid."""

import numpy as np

from probot_lib.columns.matching import Array
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.settings import ProfileSettings
from probot_lib.profiles.solver import cross, networks_last, split_layers

_WIDEST_GAP_BELOW = 0.25  # of the deepest depth
_CHUNK_VALUES = 2**21


def curves(weights: np.ndarray, measured: Measurements, settings: ProfileSettings, z: Array) -> Array:
    """Standard values, (members, len(z)). Below the data the grid goes on in gaps of a fixed width."""
    weights, steps = weights.astype(np.float64), settings.n_steps
    layers = networks_last(split_layers(weights, settings.layer_shapes))
    below = np.arange(1, z.max(initial=0) // _WIDEST_GAP_BELOW + 1) * _WIDEST_GAP_BELOW
    knots = np.r_[measured.knots, below[below > measured.knots[-1]]]
    start = weights[:, -1] if settings.y_surface is None else measured.standardise(settings.y_surface)
    states = [np.broadcast_to(start, len(weights))]
    for top, gap in zip(knots[:-1, None], np.diff(knots)[:, None], strict=True):
        states.append(cross(layers, top, gap, states[-1], steps).end)
    at_knots, parts = np.stack(states), []
    size = 4 * steps * len(weights) * sum(rows for rows, _ in settings.layer_shapes)
    for part in np.array_split(z, 1 + len(z) * size // _CHUNK_VALUES):
        above = knots.searchsorted(part, "right") - 1
        top = knots[above, None]
        parts.append(cross(layers, top, part[:, None] - top, at_knots[above], steps).end)
    return np.concatenate(parts).T
