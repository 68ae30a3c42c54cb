"""Classical Runge-Kutta steps through du/dz = f(z, u) for B small networks at once, and their exact gradient.

A solve is thousands of tiny operations in a row, so it runs in NumPy, whose calls cost far less than
autograd's. The state is one number, so the way back needs no such chain: all stages of a gap go at once.
No sum runs across networks or over padding, so a network's numbers do not depend on its neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_NODES = (0.0, 0.5, 0.5, 1.0)  # how far into a step each stage looks
_SHARES = (1 / 6, 1 / 3, 1 / 3, 1 / 6)


class Crossing(NamedTuple):
    """One gap, crossed. `seen` holds each layer's inputs at every stage, (steps, 4, inputs + 1, B)."""

    end: np.ndarray
    step: np.ndarray
    seen: list[np.ndarray]


def split_layers(weights: np.ndarray, shapes: Sequence[tuple[int, int]]) -> list[np.ndarray]:
    """Views of (B, W) weights as (B, inputs + 1, outputs) layers."""
    ends = np.cumsum([rows * columns for rows, columns in shapes]).tolist()
    return [
        weights[:, end - rows * columns : end].reshape(-1, rows, columns)
        for end, (rows, columns) in zip(ends, shapes, strict=True)
    ]


def networks_last(layers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The layout that `cross` needs, in which one vector instruction serves several networks."""
    # With a spare place, a lone network is not contiguous, and so is summed in the same order as in a batch.
    moved = [np.empty((*layer.shape[1:], len(layer) + 1), layer.dtype)[..., :-1] for layer in layers]
    for target, layer in zip(moved, layers, strict=True):
        target[:] = layer.transpose(1, 2, 0)
    return moved


def cross(
    layers: Sequence[np.ndarray], z: np.ndarray, gap: np.ndarray, u: np.ndarray, steps: int
) -> Crossing:
    """Carry `u` from `z` to `z + gap` in equal steps. Layers are (inputs + 1, outputs, B), the rest (B,)."""
    step = gap / steps
    seen = [np.empty((steps, 4, len(layer), *u.shape), u.dtype) for layer in layers]
    for of_layer in seen:
        of_layer[:, :, -1] = 1
    seen[0][:, :, 0] = z + np.multiply.outer(np.add.outer(range(steps), _NODES).astype(u.dtype), step)
    reaches = [node * step for node in _NODES]
    for stages in zip(*seen, strict=True):
        rates = [np.zeros_like(u)]
        for reach, inputs in zip(reaches, zip(*stages, strict=True), strict=True):
            inputs[0][1] = u + reach * rates[-1]
            rates.append(_rate(layers, inputs))
        u = u + step / 6 * (rates[1] + 2 * (rates[2] + rates[3]) + rates[4])
    return Crossing(u, step, seen)


def _rate(layers: Sequence[np.ndarray], inputs: Sequence[np.ndarray]) -> np.ndarray:
    """f at the first layer's inputs. Those of the later layers are filled in on the way."""
    for layer, before, after in zip(layers, inputs, inputs[1:], strict=False):
        np.tanh(np.einsum("io...,i...->o...", layer, before), out=after[:-1])
    return np.einsum("io...,i...->o...", layers[-1], inputs[-1])[0]


def pull_back(
    layers: Sequence[np.ndarray], crossing: Crossing, at_end: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Turn the gradient at a gap's end into those of its start and of the (B, inputs + 1, outputs) layers."""
    seen = [np.ascontiguousarray(x.reshape(-1, *x.shape[2:]).transpose(2, 0, 1)) for x in crossing.seen]
    effects = _effects_on_rate(layers, seen)
    slopes = (effects[0] @ layers[0][:, 1, :, None]).reshape(len(at_end), -1, 4)
    at_start, at_rates = _through_steps(slopes, crossing.step[:, None], at_end)
    at_rates = at_rates.reshape(len(at_end), -1, 1)
    return at_start, [x.mT @ (effect * at_rates) for x, effect in zip(seen, effects, strict=True)]


def _effects_on_rate(layers: Sequence[np.ndarray], seen: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The derivative of f by each layer's outputs, (B, stages, outputs)."""
    effects = [np.ones_like(seen[0][..., :1])]
    for layer, x in zip(layers[:0:-1], seen[:0:-1], strict=True):
        above = layer.mT if layer is layers[-1] else effects[0] @ layer.mT
        effects.insert(0, ((1 - x * x) * above)[..., :-1])
    return effects


def _through_steps(slopes: np.ndarray, step: np.ndarray, at_end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of the start and of every stage's rate, from the (B, steps, 4) values of ∂f/∂u."""
    effects, growth = np.empty_like(slopes), np.ones_like(slopes[..., 0])
    onward = np.zeros_like(growth)
    for stage in reversed(range(4)):
        effects[..., stage] = step * (_SHARES[stage] + onward)
        through_state = effects[..., stage] * slopes[..., stage]
        growth += through_state
        onward = _NODES[stage] * through_state
    at_states = np.column_stack([at_end, growth[:, ::-1]]).cumprod(1)[:, ::-1]
    return at_states[:, 0], effects * at_states[:, 1:, None]
