"""The settings of a profile fit, and its limits. Imports no torch."""

from typing import Annotated

from pydantic import Field

from probot_lib.limits import MAX_MEMBERS
from probot_lib.settings import Count, Positive, Settings

MAX_PROFILES = 10_000
MAX_POINTS = 1_000  # of one profile
MAX_REACH = 100  # times a profile's deepest depth
MAX_PREDICTIONS = 1_000_000  # rows in one call


class ProfileSettings(Settings):
    """The neural ODE and its training. See docs/profiles.md."""

    members: Annotated[Count, Field(le=MAX_MEMBERS)] = 5
    y_surface: Annotated[float, Field(allow_inf_nan=False)] | None = None
    hidden: Annotated[list[Annotated[Count, Field(le=256)]], Field(min_length=1, max_length=8)] = [16, 16]
    n_steps: Annotated[Count, Field(le=64)] = 4
    epochs: Annotated[Count, Field(le=100_000)] = 500
    lr: Annotated[Positive, Field(le=1)] = 0.01
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """(inputs + 1, outputs) for each layer of du/dz = f(z, u); the last input is the bias."""
        return [(i + 1, o) for i, o in zip([2, *self.hidden], [*self.hidden, 1], strict=True)]

    @property
    def weight_count(self) -> int:
        """Of one member: its layers, and its value at the surface."""
        return sum(rows * columns for rows, columns in self.layer_shapes) + 1
