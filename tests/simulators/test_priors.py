import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from probot_lib.errors import ProBotError
from probot_lib.pipeline.study import load_study
from probot_lib.simulators.priors import FAMILIES, PriorEntry

# Parameters, and the mean and variance that the textbook formulas give for them.
CASES = {
    "uniform": ([-1, 3], 1, 4 / 3),
    "loguniform": ([1, math.e], math.e - 1, (math.e**2 - 1) / 2 - (math.e - 1) ** 2),
    "integer": ([1, 6], 3.5, 35 / 12),
    "triangular": ([1, 2, 6], 3, 21 / 18),
    "normal": ([2, 3], 2, 9),
    "truncnormal": ([1, 2, 1, math.inf], 1 + 2 * math.sqrt(2 / math.pi), 4 * (1 - 2 / math.pi)),
    "lognormal": ([1, 0.5], math.exp(1.125), (math.exp(0.25) - 1) * math.exp(2.25)),
    "halfnormal": ([2], 2 * math.sqrt(2 / math.pi), 4 * (1 - 2 / math.pi)),
    "exponential": ([2], 2, 4),
    "gamma": ([3, 2], 6, 12),
    "beta": ([2, 6], 0.25, 12 / 576),
    "student": ([5, 1, 2], 1, 4 * 5 / 3),
}
each_family = pytest.mark.parametrize("family", FAMILIES)


def entry_of(family):
    return PriorEntry({family: CASES[family][0]})


@each_family
def test_parameters_mean_what_the_docs_say(family):
    assert entry_of(family).distribution.stats() == pytest.approx(CASES[family][1:])


@each_family
def test_bounds_are_the_support(family):
    assert entry_of(family).bounds == pytest.approx(entry_of(family).distribution.support())


@each_family
def test_draws_follow_the_distribution(family):
    entry = entry_of(family)
    draws = entry.draw(20_000, np.random.default_rng(0))
    if family == "integer":
        assert stats.chisquare(np.bincount(draws.astype(int), minlength=7)[1:]).pvalue > 1e-3
    else:
        assert stats.kstest(draws, entry.distribution.cdf).pvalue > 1e-3


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(FAMILIES)), st.integers(1, 50), st.integers(0, 2**32))
def test_more_draws_start_with_the_same_ones(family, count, seed):
    few, many = (entry_of(family).draw(n, np.random.default_rng(seed)) for n in (count, 100))
    np.testing.assert_array_equal(few, many[:count])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"unifrom": [0, 1]}, "Did you mean 'uniform'"),
        ({"uniform": [1, 0]}, "low < high"),
        ({"uniform": [0, math.inf]}, "finite"),
        ({"normal": [0]}, r"takes \[mean, sd\]"),
        ({"normal": [0, 0]}, "sd > 0"),
        ({"loguniform": [-3, 1]}, "not their logarithms"),
        ({"integer": [0.5, 3]}, "whole numbers"),
        ({"uniform": [0, 1], "normal": [0, 1]}, "one family"),
        ([0, 1], "one family"),
        ({"uniform": ["low", 1]}, "number"),
    ],
)
def test_a_mistake_names_the_parameter_and_the_rule(entry, message):
    with pytest.raises(ProBotError, match=f"prior.u.*{message}"):
        load_study("polynomial", {"prior.u": entry})


def test_keying_the_stage_imports_nothing_heavy(tmp_path):
    script = """
import pathlib, sys
from probot_lib.pipeline import simulation, store, study
polynomial = study.load_study("polynomial")
polynomial.prior["u"].bounds
simulation.Simulation.of(polynomial, store.Store(pathlib.Path())).stage().recipe()
print(*{"scipy", "pandas", "torch", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b""
