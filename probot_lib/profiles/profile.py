"""One fitted profile."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probot_lib.columns.matching import Array
from probot_lib.errors import ProBotError
from probot_lib.limits import check_limit
from probot_lib.predictive.prediction import Prediction
from probot_lib.profiles.curves import curves
from probot_lib.profiles.departure import Departure
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.outlook import Interval, Outlook
from probot_lib.profiles.rows import Columns, as_column, as_depths
from probot_lib.profiles.settings import MAX_PREDICTIONS, MAX_REACH, ProfileSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from probot_lib.profiles.left_out import LeftOut


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """K neural ODEs through the same n measurements. Results are in the user's units and order.

    Attributes:
        loss_history: The members' mean squared error at each epoch, in units of the values' variance.
    """

    measured: Measurements
    settings: ProfileSettings
    columns: Columns
    weights: np.ndarray
    loss_history: np.ndarray

    def __repr__(self) -> str:
        return f"<Profile of {self.columns.value} from {len(self.depths)} measurements, RMSE {self.rmse:.3g}>"

    @property
    def depths(self) -> Array:
        return self.measured.depths.copy()

    @property
    def values(self) -> Array:
        return self.measured.values.copy()

    @property
    def fitted(self) -> Array:
        """Each member at the measured depths, (K, n)."""
        return self._fitted.copy()

    @property
    def fitted_mean(self) -> Array:
        return self._fitted.mean(0)

    @property
    def fitted_sd(self) -> Array:
        """The members' sd, with divisor K - 1; NaN for one member."""
        return pd.DataFrame(self._fitted).std().to_numpy()

    @property
    def rmse(self) -> float:
        """Of the members' mean at the measured depths. It says little about other depths; see `left_out`."""
        return float(np.sqrt(np.mean((self.fitted_mean - self.values) ** 2)))

    def predict(self, depths: ArrayLike, *, noise: float | None = None) -> Prediction:
        """What a new measurement at each depth would be.

        Args:
            noise: The sd of a measurement around each member's curve, if it is known. By default the
                width follows from how well the measurements foretell each other.
        """
        return self.outlook(self._checked(depths), noise).prediction(self.columns.value)

    def predict_members(self, depths: ArrayLike) -> Array:
        """Each member's curve, (K, len(depths))."""
        return self._curves(self._checked(depths))

    def table(
        self,
        depths: ArrayLike | None = None,
        *,
        level: float = 0.9,
        interval: Interval = "predictive",
        noise: float | None = None,
    ) -> pd.DataFrame:
        """The columns depth, mean, sd, lower and upper; by default at 21 depths from 0 to the deepest.

        Args:
            interval: "predictive" is that of `predict`. "t" and "quantile" tell only how far the members
                disagree, and hold far fewer measurements than their level.
        """
        depths = self.even_depths() if depths is None else self._checked(depths)
        return self.outlook(depths, noise).table(level, interval)

    def left_out(self, refits: int | None = None) -> "LeftOut":
        """Fit again without each depth in turn, or without this many drawn at random, and predict it."""
        from probot_lib.profiles.left_out import leave_out

        return leave_out({self.columns.value: self.measured}, self.settings, self.columns, refits)

    def plot(self, *, level: float = 0.9) -> "Figure":
        """The measurements, the members, their mean and the interval, with depth downwards."""
        from probot_lib.profiles.plot import plot_profiles

        return plot_profiles({"": self}, level)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, for `load_profile`."""
        from probot_lib.profiles.file import save_profile

        save_profile(self, path)

    def even_depths(self) -> Array:
        return np.linspace(0, self.depths.max(), 21)

    def outlook(self, depths: Array, noise: float | None = None) -> Outlook:
        """For depths within reach, or NaN."""
        measured, members = self.measured, self._curves(depths)
        top = measured.depths.min() if self.settings.y_surface is None else 0
        outside = ~((depths >= top) & (depths <= measured.depths.max()))
        if noise is not None:
            return Outlook.with_noise(depths, members, outside, noise)
        z, u = np.nan_to_num(depths) / measured.z_scale, measured.standardise(members.mean(0))
        return Outlook(depths, members, measured.scale * self._departure.sds(z, u), outside)

    @cached_property
    def _fitted(self) -> Array:
        return self._curves(self.measured.depths)

    @cached_property
    def _departure(self) -> Departure:
        z, u = self.measured.z, self.measured.u
        if (surface := self.settings.y_surface) is not None and z.min() > 0:
            z, u = np.r_[0, z], np.r_[self.measured.standardise(surface), u]
        return Departure(z, u)

    def _curves(self, depths: Array) -> Array:
        measured = self.measured
        u = curves(self.weights, measured, self.settings, np.nan_to_num(depths) / measured.z_scale)
        return np.where(np.isnan(depths), np.nan, measured.centre + measured.scale * u)

    def _checked(self, depths: ArrayLike) -> Array:
        depths = as_depths(as_column(depths, "depth"))
        check_limit(len(depths), MAX_PREDICTIONS, "depths")
        if len(beyond := depths[depths > self.measured.reach]):
            raise ProBotError(
                f"Depth {beyond[0]:g} is more than {MAX_REACH} times the deepest measured, "
                f"{self.depths.max():g}. Check that the units are the same."
            )
        return depths
