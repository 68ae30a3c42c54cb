"""A call of the simulator, and what came of it. Its parameters and noise depend only on its place."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

STREAMS = ("train", "test")


class Call(NamedTuple):
    """Rows `start` to `stop` of the training or the test table."""

    stream: str
    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start


class Failure(StrEnum):
    NONE = ""
    RAISED = "raised"
    TIMED_OUT = "timed out"
    EXITED = "exited"
    NOT_FINITE = "returned NaN or infinity"
    WRONG_SHAPE = "returned the wrong shape"


@dataclass(frozen=True)
class Outcome:
    """What a call returned, or how it failed.

    Attributes:
        theta: The parameters that it was given, (N, P).
        values: Its outputs, (N, Q), NaN and infinities included; empty if it gave none.
        names: The names that the simulator gave its outputs, if any.
        detail: For a failed call, the error with the user's part of the traceback.
        waited: For a call that timed out, the seconds that it was allowed.
    """

    call: Call
    theta: np.ndarray
    values: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    names: tuple[str, ...] = ()
    failure: Failure = Failure.NONE
    detail: str = ""
    waited: float = 0.0

    @cached_property
    def layout(self) -> tuple[int, frozenset[str]]:
        return self.values.shape[1], frozenset(self.names)


def plan_calls(stream: str, rows: int, rows_per_call: int) -> list[Call]:
    return [Call(stream, start, min(start + rows_per_call, rows)) for start in range(0, rows, rows_per_call)]


def parameter_seed(seed: int, stream: str, column: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(0, STREAMS.index(stream), column))


def noise_seed(seed: int, call: Call) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(1, STREAMS.index(call.stream), call.start))
