"""Measure the verdict: its false alarms on exact posteriors, its power on known faults, and its speed.

python benchmarks/verdict.py [--repeats 500] [--power-repeats 100] [--samples 200]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from probot_lib.diagnostics.parts import pit_table, tarp_table
from probot_lib.predictive.covariance import Full
from probot_lib.predictive.external import from_normal, from_samples
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.prediction import Prediction
from probot_lib.report import evaluate

Case = tuple[Prediction, np.ndarray]


def normal(
    rng: np.random.Generator, rows: int, targets: int, width: float = 1, bias: float = 0, rho: float = 0
) -> Case:
    """Independent normal predictions. Only the first target has the fault, or the first pair."""
    mean, sd = rng.normal(size=(rows, targets)), rng.uniform(0.3, 1, (rows, targets))
    errors = rng.normal(size=(rows, targets))
    if rho:
        errors[:, 1] = rho * errors[:, 0] + np.sqrt(1 - rho**2) * errors[:, 1]
    errors[:, 0] = errors[:, 0] / width - bias
    return from_normal(mean, sd), mean + sd * errors


def draws(rng: np.random.Generator, rows: int, targets: int) -> Case:
    """The exact posterior as 19 draws."""
    values = rng.normal(size=(rows, targets)) + rng.normal(size=(20, rows, targets))
    return from_samples(values[1:]), values[0]


def mixture(rng: np.random.Generator, rows: int, targets: int) -> Case:
    """An exact mixture of five full-covariance components."""

    def noise(size: int, scale: float) -> torch.Tensor:
        return torch.tensor(rng.normal(0, scale, (5, size, rows)))

    covariance = Full(noise(targets, 0.3) - 1, noise(targets * (targets - 1) // 2, 0.4))
    distribution = Mixture(noise(1, 1)[:, 0].log_softmax(0), noise(targets, 1), covariance)
    pred = Prediction.of(distribution, [f"y{d}" for d in range(targets)])
    return pred, pred.sample(1, seed=int(rng.integers(2**32)))[0]


EXACT = {
    "normal, 1 target, 100 rows": partial(normal, rows=100, targets=1),
    "normal, 3 targets, 1,000 rows": partial(normal, rows=1000, targets=3),
    "19 draws, 2 targets, 1,000 rows": partial(draws, rows=1000, targets=2),
    "19 draws, 30 targets, 300 rows": partial(draws, rows=300, targets=30),
    "mixture, 9 targets, 500 rows": partial(mixture, rows=500, targets=9),
}
FAULTS = {
    "10% too wide": {"width": 1.1},
    "10% too narrow": {"width": 0.9},
    "biased by 0.15 sd": {"bias": 0.15},
    "missed correlation of 0.95": {"rho": 0.95},
}


def rejected(make: Callable[[np.random.Generator], Case], repeats: int, samples: int) -> float:
    cases = (make(np.random.default_rng(seed)) for seed in range(repeats))
    reports = (evaluate(*case, seed=seed, samples=samples) for seed, case in enumerate(cases))
    return sum(not report.calibrated for report in reports) / repeats


def rank_seconds() -> float:
    pred, y = mixture(np.random.default_rng(0), rows=10_000, targets=9)
    start = time.perf_counter()
    pit_table(pred, y)
    tarp_table(pred, y, samples=1000)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=500, help="for each false-alarm rate")
    parser.add_argument("--power-repeats", type=int, default=100, help="for each fault")
    parser.add_argument("--samples", type=int, default=200, help="draws a row for TARP in those repeats")
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(f"PIT and both TARPs, 10,000 rows, 9 targets, 1,000 draws, one thread: {rank_seconds():.2f} s")
    print(f"\nFalse alarms over {options.repeats} repeats (target: at most 7%)")
    for name, make in EXACT.items():
        print(f"  {name:<45}{rejected(make, options.repeats, options.samples):7.1%}", flush=True)
    print(f"\nCaught with 5,000 rows, over {options.power_repeats} repeats (target: at least 95%)")
    for name, fault in FAULTS.items():
        for targets in (2, 9):
            make = partial(normal, rows=5000, targets=targets, **fault)
            share = rejected(make, options.power_repeats, options.samples)
            print(f"  {f'{name}, among {targets} targets':<45}{share:7.1%}", flush=True)


if __name__ == "__main__":
    main()
