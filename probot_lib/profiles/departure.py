"""How far a new measurement may lie from the fitted curves.

Neither the networks' errors nor their spread can tell: hundreds of weights fit a few points, and the
members differ only by their start. Gaussian processes through the same measurements can, since their
likelihood scores how well each measurement follows from the others. They are averaged by that likelihood,
with their level and amplitude integrated out, which leaves a Student t with n - 1 degrees of freedom.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import chdtri, ndtr, softmax

from probot_lib.columns.matching import Array

_LENGTHS = (0.3, 1.0, 3.0)  # in √z, since profiles change fastest near the surface
_NUGGETS = (1e-5, 1e-3, 0.03, 0.3, 3.0, 30.0)  # the variance of noise over that of signal
_FADES = (0.0, 0.5, 1.0)  # the amplitude falls as this power of depth
_FADE, _NUGGET = np.array(list(product(_FADES, _NUGGETS))).T[..., None]
_FADES_FROM = 0.02  # z

# A t is a normal whose variance is uncertain. These nodes stand for that variance, so closed forms remain.
_SCORES = np.linspace(-2.7, 2.7, 9)
SHARES = softmax(-(_SCORES**2) / 2)
_WIDEST = 30  # times the scale; without it, 2 or 3 measurements would give no sd
_CHUNK_VALUES = 2**20


class Departure:
    """The processes for one profile's standard values `u` at depths `z`."""

    def __init__(self, z: Array, u: Array) -> None:
        self.count = len(z)
        kernels = [_Kernel(length, smooth) for length in _LENGTHS for smooth in (False, True)]
        self.families = [_Processes(kernel, z, u) for kernel in kernels]
        self.weights = softmax(np.concatenate([family.log_evidence for family in self.families]))

    def sds(self, z: Array, curve: Array) -> Array:
        """The sd around `curve` for each of the `SHARES`, (J, N). It includes the curve's own offset."""
        pieces = 1 + len(z) * (self.count + len(self.weights)) // _CHUNK_VALUES
        parts = map(self._variances, np.array_split(z, pieces), np.array_split(curve, pieces))
        variance, offset = np.concatenate(list(parts), 1)
        freedom = self.count - 1
        stretch = np.minimum(freedom / chdtri(freedom, ndtr(_SCORES)), _WIDEST**2)
        return np.sqrt(np.outer(stretch, variance) + offset)

    def _variances(self, z: Array, curve: Array) -> Array:
        means, variances = np.concatenate([family.at(z) for family in self.families], 1)
        return np.stack([np.exp(self.weights @ np.log(variances)), self.weights @ (means - curve) ** 2])


@dataclass(frozen=True)
class _Kernel:
    """Matérn 3/2 if smooth, or else 1/2."""

    length: float
    smooth: bool

    def __call__(self, first: Array, second: Array) -> Array:
        distance = np.abs(np.subtract.outer(np.sqrt(first), np.sqrt(second))) / self.length
        return (1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance) if self.smooth else np.exp(-distance)


class _Processes:
    """u = level + amplitude(z)·(signal + noise), for each fade and nugget. One eigenbasis serves them all."""

    def __init__(self, kernel: _Kernel, z: Array, u: Array) -> None:
        self.kernel, self.z = kernel, z
        spectrum, self.basis = np.linalg.eigh(kernel(z, z))
        amplitude, self.precision = _amplitude(z), 1 / (spectrum + _NUGGET)
        ones, values = (1 / amplitude) @ self.basis, (u / amplitude) @ self.basis
        self.level_pull = self.precision * ones
        self.level_precision = (self.level_pull * ones).sum(1, keepdims=True)
        self.level = (self.level_pull * values).sum(1, keepdims=True) / self.level_precision
        residuals, freedom = values - self.level * ones, len(z) - 1
        self.pull = self.precision * residuals
        variance = (self.pull * residuals).sum(1, keepdims=True) / freedom
        self.variance = variance if np.ptp(u) else np.ones_like(variance)
        volume = np.log(amplitude**2 / self.precision).sum(1) + np.log(self.level_precision[:, 0])
        self.log_evidence = -(volume + freedom * np.log(self.variance[:, 0])) / 2

    def at(self, z: Array) -> Array:
        """Each process's mean and squared scale for a new measurement, (2, processes, N)."""
        near, amplitude = self.basis.T @ self.kernel(self.z, z), _amplitude(z)
        unexplained = amplitude**2 * (1 + _NUGGET - self.precision @ near**2)
        from_level = (1 - amplitude * (self.level_pull @ near)) ** 2 / self.level_precision
        return np.stack(
            [self.level + amplitude * (self.pull @ near), self.variance * (unexplained + from_level)]
        )


def _amplitude(z: Array) -> Array:
    """Nothing shows that it goes on fading below the deepest measurement."""
    return (np.minimum(z, 1) + _FADES_FROM) ** -_FADE
