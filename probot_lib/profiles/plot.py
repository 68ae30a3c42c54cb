"""Fitted depth profiles."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from probot_lib.plots.mosaic import BAND, BLUE, ORANGE, PALE_BLUE, Mosaic, Panel
from probot_lib.plots.scale import Scale
from probot_lib.profiles.profile import Profile

_DEPTHS = 120


class _Downwards(Scale):
    def fraction(self, values: ArrayLike) -> np.ndarray:
        return 1 - super().fraction(values)

    def ticks(self, length: float, letter: float) -> dict[float, str]:
        return Scale(self.low, self.high).ticks(length, letter)


def plot_profiles(profiles: Mapping[str, Profile], level: float) -> Figure:
    """A panel for each title: the interval, the members, their mean and the measurements."""
    mosaic, cells = Mosaic.holding(len(profiles))
    for cell, (title, profile) in zip(cells, profiles.items(), strict=True):
        panel = _draw(mosaic, cell, profile, level)
        panel.title(title, f"{100 * level:g}% band" if cell == cells[0] else "")
        panel.x_axis(profile.columns.value)
        panel.y_axis(profile.columns.depth_label)
    return mosaic.figure


def _draw(mosaic: Mosaic, cell: tuple[int, int], profile: Profile, level: float) -> Panel:
    deepest = profile.measured.z_scale
    depths = np.union1d(np.linspace(0, 1.05 * deepest, _DEPTHS), profile.depths)
    table, members = profile.table(depths, level=level), profile.predict_members(depths)
    # The band may flare towards the surface; framing all of it would squeeze the measurements together.
    shown = np.r_[profile.values, table["mean"], table["lower"].quantile(0.2), table["upper"].quantile(0.8)]
    panel = mosaic.panel(*cell, Scale.around(shown, log=False), _Downwards(-0.03 * deepest, 1.05 * deepest))
    outline = np.r_[table["lower"], table["upper"][::-1]], np.r_[depths, depths[::-1]]
    panel.fill(*outline, 0, BAND)  # down one side and up the other, closed along the surface
    for member in members:
        panel.line(member, depths, PALE_BLUE, 0.8)
    panel.line(table["mean"], depths, BLUE)
    panel.points(profile.values, profile.depths, ORANGE, 4.5)
    return panel
