"""The [observed] table of a study. See docs/posterior.md."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from probot_lib.limits import MAX_DRAWS
from probot_lib.settings import Settings
from probot_lib.simulators.priors import PriorEntry

Values = dict[str, float | list[float]] | list[float] | list[list[float]]


class ObservedSettings(Settings):
    """Real data, whose parameters are wanted.

    Attributes:
        values: In place of a file: by output name, or as one or several rows in the simulator's order.
        together: The rows are independent observations of one parameter set.
        prior: New priors for some or all of the parameters.
    """

    path: str | None = None
    values: Values | None = None
    together: bool = False
    prior: dict[str, PriorEntry] = {}
    draws: Annotated[int, Field(ge=100, le=MAX_DRAWS)] | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.path is None) == (not self.values):
            raise ValueError("give either a `path` or `values`, and not both")
        return self
