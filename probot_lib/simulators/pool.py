"""Worker processes that are replaced when they hang or die."""

import math
import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import Pipe, wait

import numpy as np

from probot_lib.errors import ProBotError
from probot_lib.simulators.calls import Call, Failure, Outcome
from probot_lib.simulators.code import SimulatorCode
from probot_lib.system.children import start_child, stop_child

Order = tuple[Call, np.ndarray]

_TICK = 0.1  # seconds between looks at the clock and at the processes
_HANDFUL_SECONDS, _LARGEST_HANDFUL = 0.2, 32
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
    """One process at a time, and its orders.

    Quick calls are handed over several at once, so that the process need not wait after each answer. It
    answers them one by one, so a death or a timeout still strikes only the first in the queue.
    """

    loaded: bool
    deadline: float

    def __init__(self, settings: WorkerSettings, orders: Iterator[Order]) -> None:
        self.settings, self.orders, self.finished = settings, orders, False
        self.queue: deque[Order] = deque()
        self.answers, self.since = 0, time.monotonic()
        self._start()

    def receive(self) -> Outcome | None:
        try:
            answer, imported = self.channel.recv()
        except (EOFError, OSError):
            return self._died()
        if isinstance(answer, ProBotError):
            raise answer
        self.settings.imported(imported)
        if answer:
            self.queue.popleft()
            self.answers += 1
        if not (answer and self.queue):
            self._hand_over()
        self.loaded, self.deadline = True, time.monotonic() + (self.settings.timeout or math.inf)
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
        self.loaded, self.deadline = False, math.inf  # importing may take as long as it likes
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

    def _hand_over(self) -> None:
        """Send what a dead process left in the queue, or else as many orders as take a moment."""
        pace = self.answers / max(time.monotonic() - self.since, _HANDFUL_SECONDS)
        if not self.queue:
            self.queue.extend(islice(self.orders, min(1 + int(pace * _HANDFUL_SECONDS), _LARGEST_HANDFUL)))
        self.finished = not self.queue
        self._send(list(self.queue))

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
        if not self.loaded:
            raise ProBotError(f"The simulator could not be imported. {detail}")
        outcome = Outcome(*self.queue.popleft(), failure=failure, detail=detail, waited=waited)
        self.stop()
        self._start()
        return outcome
