"""Run one case in a process of its own, and watch its memory from outside."""

import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import psutil

from speed_cases.case import CASES, Case, Work

_FORK = get_context("fork")  # a case then pays for no import
_RESTING = _FORK.Value("d", 0)  # the case's bytes before the work; 0 while that is not running
_ENOUGH_SECONDS = 0.5
_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Cost:
    """Seconds. `cpu` includes child processes."""

    wall: float
    cpu: float


@dataclass(frozen=True)
class Result:
    """`megabytes` is the most that the work added to the resident memory, over all its processes."""

    ours: Cost
    floor: Cost
    megabytes: float

    @property
    def ratio(self) -> float:
        return self.ours.wall / self.floor.wall

    @property
    def cpu_ratio(self) -> float:
        return self.ours.cpu / self.floor.cpu

    @property
    def milliseconds(self) -> float:
        return 1000 * self.ours.wall


def measure(case: Case, inputs: Path) -> Result:
    added = _RESTING.value = 0
    with ProcessPoolExecutor(1, _FORK) as pool:
        running = pool.submit(_run, CASES.index(case), inputs)
        while wait([running], _LOOK_SECONDS).not_done:
            if resting := _RESTING.value:
                added = max(added, _bytes_of_children() - resting)
        return Result(*running.result(), added / 1e6)


def _run(index: int, inputs: Path) -> tuple[Cost, Cost]:
    os.chdir(inputs)
    ours, floor = CASES[index].prepare()
    _RESTING.value = psutil.Process().memory_info().rss
    cost = _cost(ours)
    _RESTING.value = 0
    return cost, _cost(floor)


def _cost(work: Work) -> Cost:
    """The median of as many calls as fit in a moment. The first of several does not count."""
    walls, cpus = [], []
    while sum(walls) < _ENOUGH_SECONDS or (len(walls) == 1 and walls[0] < 2 * _ENOUGH_SECONDS):
        cpu, wall = _cpu_seconds(), time.perf_counter()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(_cpu_seconds() - cpu)
    return Cost(median(walls[1:] or walls), median(cpus[1:] or cpus))


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _bytes_of_children() -> int:
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            # Between fork and exec, a new process would count its parent's memory a second time.
            is_starting = child.ppid() != os.getpid() and child.cmdline() == psutil.Process().cmdline()
            total += 0 if is_starting else child.memory_info().rss
    return total
