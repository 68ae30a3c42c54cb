"""One profile's depths and values, and the scale on which they are fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probot_lib.columns.matching import Array
from probot_lib.profiles.settings import MAX_REACH

_NARROWEST_GAP = 1e-9  # of the deepest depth
_LEAST_SPREAD = 1e-3  # of the mean, for values that are all the same


@dataclass(frozen=True, eq=False)
class Measurements:
    """Finite pairs in the user's order and units. The fit sees depths z from 0 to 1 and standard values u."""

    depths: Array
    values: Array

    @cached_property
    def z_scale(self) -> float:
        return float(self.depths.max()) or 1.0

    @cached_property
    def centre(self) -> float:
        return float(np.sort(self.values).mean())

    @cached_property
    def scale(self) -> float:
        values = np.sort(self.values)  # so that the order of the rows changes no digit
        return float(values.std(ddof=1)) if np.ptp(values) else _LEAST_SPREAD * (abs(self.centre) or 1)

    @cached_property
    def z(self) -> Array:
        return self.depths / self.z_scale

    @cached_property
    def u(self) -> Array:
        return self.standardise(self.values)

    @cached_property
    def knots(self) -> Array:
        """The solver's grid: the surface, then each distinct z."""
        z = np.unique(np.r_[0, self.z])
        return z[np.diff(z, prepend=-1) > _NARROWEST_GAP]

    def knot_above(self, z: Array) -> np.ndarray:
        """The place of the knot at or just above each z."""
        return self.knots.searchsorted(z, "right") - 1

    @property
    def reach(self) -> float:
        """The deepest depth that a fit can predict."""
        return MAX_REACH * self.z_scale

    def without(self, depth: float) -> "Measurements":
        kept = self.depths != depth
        return Measurements(self.depths[kept], self.values[kept])

    def standardise(self, values: Array | float) -> Array:
        return (np.asarray(values) - self.centre) / self.scale
