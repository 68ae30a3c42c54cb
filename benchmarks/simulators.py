"""What the simulation stage adds to a simulator's own time, and what a second worker saves.

    python benchmarks/simulators.py [--calls 1000] [--repeats 3]

A stage's time runs from computing its key to its finished tables, with worker start-up and shards. It leaves
out starting Prefect and MLflow, which a run pays once. Needs two idle cores.
"""

import argparse
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import probot_lib.pipeline.stages.simulate  # noqa: F401  (a run has imported pandas by now, for MLflow)
from probot_lib.pipeline.simulation import Simulation
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import Study, load_study

SIMULATORS = """
import time

def instant(theta, rng):
    return theta + rng.normal(size=2)

def burn(theta, rng):
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        pass
    return instant(theta, rng)
"""


def one_row_study(folder: Path, function: str, calls: int) -> Study:
    simulator = {"function": f"sim.py:{function}", "n_train": calls - calls // 10, "n_test": calls // 10}
    prior = {name: {"uniform": [0, 1]} for name in "uv"}
    return load_study(
        None, {"folder": folder, "simulator": simulator | {"vectorized": False}, "prior": prior}
    )


def run_stage(study: Study, workers: int = 1) -> None:
    with tempfile.TemporaryDirectory() as root:
        store = Store(Path(root))
        store.run(Simulation.of(study, store).stage(workers=workers))


def run_loop(file: Path, calls: int) -> None:
    burn, rng = runpy.run_path(str(file))["burn"], np.random.default_rng(0)
    np.array([burn(theta, rng) for theta in rng.random((calls, 2))])


def median_seconds(jobs: list[Callable[[], None]], repeats: int) -> list[float]:
    """Time the jobs in turn, so that a change in the machine's load strikes them all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def main(calls: int, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sim.py").write_text(SIMULATORS)
        slow = one_row_study(folder, "burn", calls)
        jobs = [
            partial(run_loop, folder / "sim.py", calls),
            partial(run_stage, slow),
            partial(run_stage, slow, workers=2),
            partial(run_stage, one_row_study(folder, "instant", 10 * calls)),
            partial(run_stage, load_study("polynomial", {"simulator.batch_size": 100})),
            partial(run_stage, load_study("polynomial")),
        ]
        loop, one, two, instant, small_batches, large_batches = median_seconds(jobs, repeats)
    print(f"{calls:,} calls of 20 ms, medians of {repeats}")
    print(f"  plain loop   {loop:6.2f} s")
    print(f"  one worker   {one:6.2f} s   overhead {one / loop - 1:.1%} (target: under 5%)")
    print(f"  two workers  {two:6.2f} s   {one / two:.2f} times faster (target: at least 1.8)")
    print(f"An instant simulator, one row a call: {1000 * instant / (10 * calls):.2f} ms a call")
    print(
        f"polynomial, 110,000 rows: {small_batches:.2f} s in batches of 100, {large_batches:.2f} s of 1,000"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    main(**vars(parser.parse_args()))
