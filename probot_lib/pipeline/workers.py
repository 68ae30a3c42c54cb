"""Worker processes that build stages, so that the directions train and draw side by side."""

import gc
import os
import socket
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from probot_lib.errors import ProBotError
from probot_lib.pipeline.environment import NO_TELEMETRY
from probot_lib.pipeline.stage import Stage
from probot_lib.system.children import exit_with_parent, start_child, stop_child

# Sums come out in the same order on any number of cores, and workers do not crowd each other.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
# glibc would hand each chunk's tensors back to the system, and a quarter of the time would go on page faults.
_KEEP_FREED_MEMORY = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TOP_PAD_"], str(2**25))


class Stopped(Exception):
    """The run was interrupted, or another stage failed."""


class Workers:
    """At most `size` processes, started when first needed: a cached run starts none."""

    def __init__(self, size: int) -> None:
        self.stopping = threading.Event()
        self._size = size
        self._slots = _Slots(size)
        self._lock = threading.Lock()
        self._all: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._expected: Sequence[str] = ()

    def expect(self, modules: Sequence[str]) -> None:
        """If anything has to be built, start a worker for each of these modules to import it meanwhile."""
        self._expected = modules[: self._size]

    def build(self, stage: Stage, folder: Path) -> float:
        with self._lock:
            self._refuse_if_stopping()
            self._idle += [self._start(module) for module in self._expected[len(self._all) :]]
        if stage.inline:
            return stage.build(folder)
        with self._slots.taken(stage.priority):
            with self._lock:
                self._idle.sort(key=lambda idle: stage.function.partition(":")[0] in idle.modules)
                worker = self._idle.pop() if self._idle else self._start()
            outcome = self._ask(worker, stage, folder)
            with self._lock:
                self._idle.append(worker)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        with self._lock:
            self.stopping.set()
            for worker in self._all:
                stop_child(worker.process)

    def _refuse_if_stopping(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    def _start(self, *modules: str) -> "_Worker":
        self._refuse_if_stopping()
        self._all.append(_Worker(modules))
        return self._all[-1]

    def _ask(self, worker: "_Worker", stage: Stage, folder: Path) -> float | Exception:
        try:
            worker.connection.send((stage, folder))
            return worker.connection.recv()
        except (EOFError, ConnectionError):
            self._refuse_if_stopping()
            raise ProBotError(
                f"The process that was building {stage.name} died (code {worker.process.wait()}). If memory "
                "ran out, set compute.workers=1 or use a smaller model. Finished stages are kept."
            ) from None


def build_on_cluster(stage: Stage, folder: Path) -> float:
    """On a Dask worker: build in a child process there too, so the numbers are those of a local run."""
    return _of_this_process().build(stage, folder)


@cache
def _of_this_process() -> Workers:
    return Workers(sys.maxsize)  # Dask sets the limit


class _Slots:
    """A semaphore that serves the highest priority first."""

    def __init__(self, free: int) -> None:
        self._free, self._changed = free, threading.Condition()
        self._waiting: list[int] = []

    @contextmanager
    def taken(self, priority: int) -> Iterator[None]:
        with self._changed:
            self._waiting.append(priority)
            self._changed.wait_for(lambda: self._free and priority == max(self._waiting))
            self._waiting.remove(priority)
            self._free -= 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()


class _Worker:
    def __init__(self, modules: Sequence[str]) -> None:
        self.modules = modules
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = start_child(
                __name__,
                theirs.fileno(),
                *modules,
                pass_fds=[theirs.fileno()],
                stdout=2,
                env=os.environ | NO_TELEMETRY | _ONE_THREAD | _KEEP_FREED_MEMORY,
            )
        self.connection = Connection(ours.detach())


def _work(connection: Connection, modules: Sequence[str]) -> None:
    gc.disable()
    for module in modules:
        with suppress(Exception):  # the stage that needs it will report it
            import_module(module)
    gc.freeze()
    gc.enable()
    while True:
        try:
            stage, folder = connection.recv()
        except (EOFError, ConnectionError):
            return
        connection.send(_attempt(stage, folder))


def _attempt(stage: Stage, folder: Path) -> float | Exception:
    try:
        return stage.build(folder)
    except (ProBotError, OSError, MemoryError) as error:
        return error
    except Exception:  # not every exception survives pickling, but its text does
        return RuntimeError(f"The stage {stage.name} failed.\n{traceback.format_exc()}")


if __name__ == "__main__":
    exit_with_parent()
    _work(Connection(int(sys.argv[1])), sys.argv[2:])
