"""The [simulator] table of a study file."""

from collections import Counter
from typing import Annotated

from pydantic import Field, field_validator

from probot_lib.settings import Settings


class SimulatorSettings(Settings):
    """Which function to call, how, and how often.

    Attributes:
        function: `"sim.py:simulate"`, relative to the study file, or `"package.module:simulate"`.
        n_train: All rows spent on fitting, validation and calibration rows included.
        vectorized: Whether a call takes `batch_size` rows, (N, P), or one, (P,).
        timeout: Seconds after which a call counts as failed.
        outputs: Names for the output columns, in place of the simulator's own or x1, x2, ….
        files: Data files or programs that the simulator reads; a change to one simulates anew.
        give_up_after: Stop if this many calls fail before one succeeds.
    """

    function: str
    n_train: Annotated[int, Field(ge=1)] = 10_000
    n_test: Annotated[int, Field(ge=1)] = 2_000
    vectorized: bool = True
    batch_size: Annotated[int, Field(ge=1)] = 100
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    outputs: list[str] = []
    files: list[str] = []
    give_up_after: Annotated[int, Field(ge=1)] = 30

    @field_validator("function")
    @classmethod
    def _names_a_function(cls, function: str) -> str:
        place, _, name = function.rpartition(":")
        if not place or not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f'write the file and the function, as in "sim.py:simulate", not {function!r}')
        return function

    @field_validator("outputs")
    @classmethod
    def _are_distinct(cls, outputs: list[str]) -> list[str]:
        if repeated := [name for name, count in Counter(outputs).items() if count > 1]:
            raise ValueError(f"{repeated[0]!r} is there twice. Give each output its own name")
        return outputs

    @property
    def rows_per_call(self) -> int:
        return self.batch_size if self.vectorized else 1
