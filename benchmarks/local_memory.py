"""Peak memory and speed of local recalibration as the rows grow, each size in a process of its own.

python benchmarks/local_memory.py [--rows 100000 1000000] [--calibration-rows 50000]
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch

import probot_lib as pb
from probot_lib.simulators.examples.heteroscedastic import moments


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def problem(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, pb.Prediction]:
    x = rng.uniform([-3, -5], [3, 5], (rows, 2))
    mean, sd = moments(x)
    return x, rng.normal(mean, sd), pb.from_normal(mean, 6.0)


def measure(rows: int, calibration_rows: int) -> str:
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    (x_cal, y_cal, pred_cal), (x, y, pred) = problem(calibration_rows, rng), problem(rows, rng)
    repair = pb.recalibrate(pred_cal, y_cal, x=x_cal, neighbours=0.08)
    before, start = peak_megabytes(), time.perf_counter()
    low, high = repair.apply(pred, x).quantile([0.05, 0.95])[..., 0]
    covered = np.mean((low < y) & (y < high))
    return (
        f"{rows:>10,} rows: {rows / (time.perf_counter() - start):,.0f} rows a second on one thread; peak "
        f"{peak_megabytes():.0f} MB ({before:.0f} MB before); 90% coverage {covered:.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--calibration-rows", type=int, default=50_000)
    options = parser.parse_args()
    for rows in options.rows:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(measure, rows, options.calibration_rows).result(), flush=True)
    print("Target: flat memory. Past a fixed size, only the inputs and the answers add to the peak.")


if __name__ == "__main__":
    main()
