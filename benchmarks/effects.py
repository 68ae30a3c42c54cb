"""How often the default 95% interval of `dr_ate` covers a known effect.

python benchmarks/effects.py [--repeats 100] [--cases linear:60 table:400]
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import probot_lib as pb


def linear(rng, rows):
    x = rng.normal(size=rows)
    treated = rng.random(rows) < expit(x)
    return x, treated, 2 * treated + x + rng.normal(size=rows), 2


def nonlinear(rng, rows):
    """Bends and an interaction confound; the effect and the noise vary."""
    x = rng.normal(size=(rows, 5))
    a, b, c = x.T[:3]
    treated = rng.random(rows) < expit(np.sin(2 * a) + 0.5 * b * c + 0.4 * (b**2 - 1))
    noise = rng.normal(size=rows) * (0.5 + 0.5 * np.abs(a))
    return x, treated, treated * (1 + a + b**2) + 2 * np.sin(2 * a) + b * c + b**2 + noise, 2


def table(rng, rows):
    """A category, a step, a skewed column with telling gaps, and heavy-tailed noise."""
    site, age, income = rng.integers(4, size=rows), rng.uniform(20, 80, rows), rng.lognormal(10, 1, rows)
    gap = rng.random(rows) < 0.2
    wealth = np.where(gap, 0.7, np.log(income) - 10)
    treated = rng.random(rows) < expit(-1.5 + 0.4 * site + 0.8 * (age > 55) + 0.5 * wealth)
    x = {"site": np.array(list("abcd"))[site], "age": age, "income": np.where(gap, np.nan, income)}
    y = treated * site / 1.5 + site + 2 * (age > 55) + wealth + rng.standard_t(5, rows)
    return pd.DataFrame(x), treated, y, 1


def binary(rng, rows):
    """A yes-or-no outcome, and 5 confounders among 20 covariates."""
    x = rng.normal(size=(rows, 20))
    risk = x[:, :5].sum(1) / 5**0.5
    treated = rng.random(rows) < expit(risk - 1)
    return x, treated, rng.random(rows) < 0.1 + 0.5 * expit(2 * risk) + 0.2 * treated, 0.2


PROCESSES = {process.__name__: process for process in (linear, nonlinear, table, binary)}
CASES = ["linear:60", "nonlinear:200", "nonlinear:1000", "table:400", "binary:500"]


def measure(case, repeats):
    name, rows = case.split(":")
    records, start = [], time.process_time()
    for seed in range(repeats):
        *data, truth = PROCESSES[name](np.random.default_rng(seed), int(rows))
        result = pb.dr_ate(*data)
        low, high = result.interval
        records.append(
            (low < truth < high, result.estimate - truth, result.standard_error, result.naive - truth)
        )
    records = pd.DataFrame(records, columns=["coverage", "bias", "standard error", "unadjusted bias"])
    seconds = (time.process_time() - start) / repeats
    return {**records.mean(), "sd": records["bias"].std(), "CPU seconds": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--cases", nargs="+", default=CASES)
    options = parser.parse_args()
    print(
        pd.DataFrame({case: measure(case, options.repeats) for case in options.cases}).T.round(3).to_string()
    )
