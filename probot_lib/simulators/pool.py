"""Worker processes that are replaced when they hang or die."""

import math
import os
import signal
import subprocess
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait

import numpy as np

from probot_lib.errors import ProBotError
from probot_lib.pipeline.children import start_child, stop_child
from probot_lib.simulators.calls import Call, Failure, Outcome
from probot_lib.simulators.code import SimulatorCode

Order = tuple[Call, np.ndarray]

_TICK = 0.1  # seconds between looks at the clock and at the processes
_STANDARD_ERROR = 2
# One thread each, and one order of sets, so that neither speed nor results hang on the number of workers.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class WorkerSettings:
    """How to call the simulator. `imported` is told the digests of the local files that a worker loads."""

    code: SimulatorCode
    vectorized: bool
    seed: int
    timeout: float | None
    imported: Callable[[Mapping[str, str]], None]


def run_orders(
    orders: Iterator[Order], settings: WorkerSettings, count: int
) -> Generator[Outcome | None, None, None]:
    """Yield the outcome of each order as it arrives, and None now and then while none does."""
    workers: list[_Worker] = []
    try:
        workers.extend(_Worker(settings, orders) for _ in range(count))
        while busy := [worker for worker in workers if not worker.finished]:
            ready = wait([worker.channel for worker in busy], _TICK)
            for worker in busy:
                yield worker.receive() if worker.channel in ready else worker.check()
    finally:
        for worker in workers:
            worker.channel.close()
        for worker in workers:
            worker.stop()


class _Worker:
    """One process at a time, which takes the next order as soon as it is free."""

    def __init__(self, settings: WorkerSettings, orders: Iterator[Order]) -> None:
        self.settings, self.orders, self.finished = settings, orders, False
        self._start()

    def receive(self) -> Outcome | None:
        try:
            answer, imported = self.channel.recv()
        except (EOFError, OSError):
            return self._died()
        if isinstance(answer, ProBotError):
            raise answer
        self.settings.imported(imported)
        self._send_next()
        return answer

    def check(self) -> Outcome | None:
        """Notice a call that is overdue, or a death that left the channel open in a forked child."""
        overdue, dead = time.monotonic() > self.deadline, self.process.poll() is not None
        if not (overdue or dead) or self.channel.poll():
            return None
        if dead:
            return self._died()
        timeout = self.settings.timeout or 0.0
        return self._replace(Failure.TIMED_OUT, f"No answer within the timeout of {timeout:g} s.", timeout)

    def stop(self) -> None:
        self.channel.close()
        if self.finished:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(2)  # let it flush the files that the simulator left open
        stop_child(self.process)

    def _start(self) -> None:
        self.order: Order | None = None
        self.deadline = math.inf  # importing may take as long as it likes
        self.channel, theirs = Pipe()
        with theirs:
            self.process = start_child(
                "probot_lib.simulators.worker",
                theirs.fileno(),
                pass_fds=[theirs.fileno()],
                stdout=_STANDARD_ERROR,
                env=_ENVIRONMENT | os.environ,
            )
        self._send((self.settings.code, self.settings.vectorized, self.settings.seed))

    def _send_next(self) -> None:
        self.order = next(self.orders, None)
        self.finished = self.order is None
        if self.order:
            self._send(self.order)
            self.deadline = time.monotonic() + (self.settings.timeout or math.inf)

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # it has died, which the next `receive` will find
            self.channel.send(message)

    def _died(self) -> Outcome:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        status = self.process.returncode or 0
        how = (
            f"was ended by a signal ({signal.strsignal(-status)})"
            if status < 0
            else f"exited with status {status}"
        )
        return self._replace(Failure.EXITED, f"Its process {how}.")

    def _replace(self, failure: Failure, detail: str, waited: float = 0.0) -> Outcome:
        if self.order is None:
            raise ProBotError(f"The simulator could not be imported. {detail}")
        outcome = Outcome(*self.order, failure=failure, detail=detail, waited=waited)
        self.stop()
        self._start()
        return outcome
