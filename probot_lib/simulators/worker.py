"""The process in which the user's simulator runs, one call at a time."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from probot_lib.errors import ProBotError
from probot_lib.simulators.calls import Call, Failure, Outcome
from probot_lib.simulators.code import SimulatorCode
from probot_lib.simulators.loading import compile_from_source, describe, load_function
from probot_lib.simulators.noise import generators_in, seed_call, seed_import
from probot_lib.simulators.outputs import read_outputs


class Simulator:
    """The user's function, made to give an `Outcome` whatever it does.

    Attributes:
        compiled: The digests of the local files that were imported, by file name.
    """

    def __init__(self, code: SimulatorCode, vectorized: bool, seed: int) -> None:
        self.code, self.vectorized, self.seed = code, vectorized, seed
        self.compiled: dict[str, str] = {}
        self._modules: list[str] = []
        compile_from_source(code, self._note)
        seed_import()
        self._function = load_function(code)
        self._generators = generators_in(filter(None, map(sys.modules.get, self._modules)))
        self._rows_come_first = False

    def run(self, call: Call, theta: np.ndarray) -> Outcome:
        outcome = partial(Outcome, call, theta)
        try:
            result = self._call(call, theta)
        except BaseException as error:
            failure = Failure.EXITED if isinstance(error, SystemExit) else Failure.RAISED
            return outcome(failure=failure, detail=describe(error, self.code))
        try:
            values, names = read_outputs(result, call.rows if self.vectorized else None)
            self._check_not_transposed(call, theta, values, names)
        except Exception as error:
            return outcome(failure=Failure.WRONG_SHAPE, detail=str(error)[:500])
        finite = np.isfinite(values)
        if finite.all(axis=1).any():
            return outcome(values, names)
        detail = (
            f"No row was finite in every output. The first was {np.array2string(values[0], threshold=12)}."
        )
        return outcome(failure=Failure.NOT_FINITE, detail=detail)

    def _call(self, call: Call, theta: np.ndarray) -> Any:
        rng = seed_call(self.seed, call, self._generators)
        return self._function((theta if self.vectorized else theta[0]).copy(), rng)  # it may write to theta

    def _check_not_transposed(self, call: Call, theta: np.ndarray, values: np.ndarray, names: tuple) -> None:
        """A square result would fit either way round, so ask once for two rows."""
        if len(values) == values.shape[1] > 2 and not names and not self._rows_come_first:
            read_outputs(self._call(call, theta[np.isfinite(values).all(axis=1).argsort()[-2:]]), 2)
            self._rows_come_first = True

    def _note(self, module: str, path: Path, digest: str) -> None:
        self._modules.append(module)
        self.compiled[self.code.name_of(path)] = digest


def serve(parent: Connection) -> None:
    """Load the simulator, then answer each call, each time with the files that were imported meanwhile."""
    try:
        simulator = Simulator(*parent.recv())
    except ProBotError as error:
        return parent.send((error, {}))

    def answer(outcome: Outcome | None) -> None:
        parent.send((outcome, simulator.compiled))
        simulator.compiled = {}

    answer(None)
    while True:
        for order in parent.recv():
            answer(simulator.run(*order))


def _exit_with_parent() -> None:
    """End this process group once the parent's pipe closes.

    A thread cannot do the watching here: a simulator that hangs in compiled code would never let it run.
    """
    subprocess.Popen(["/bin/sh", "-c", "read line; kill -s KILL 0"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


if __name__ == "__main__":
    _exit_with_parent()
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    with suppress(EOFError, ConnectionError):
        serve(Connection(channel))
