import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from probot_lib.diagnostics.dependence import worst_dependence
from probot_lib.scores.uniformity import ks_distance, ks_p_value, uniformity


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=40))
def test_ks_distance_is_scipys(ranks):
    assert ks_distance(np.array(ranks)) == pytest.approx(stats.kstest(ranks, "uniform").statistic)


@pytest.mark.parametrize("rows", [50, 300, 10_000])
@pytest.mark.parametrize("p", [0.5, 0.05, 0.001])
def test_ks_p_value_follows_the_exact_law(rows, p):
    assert ks_p_value(stats.kstwo.isf(p, rows), rows) == pytest.approx(p, rel=0.1)


def test_coverage_error_of_a_known_width():
    z = stats.norm.ppf(np.linspace(0, 1, 20_001)[1:-1])
    test = uniformity(stats.norm.cdf(z / 1.1))
    t = np.linspace(0, 3, 301)
    assert test.coverage == pytest.approx(2 * stats.norm.cdf(1.1 * 1.6449) - 1, abs=1e-3)
    assert test.coverage_error == pytest.approx(
        2 * max(stats.norm.cdf(1.1 * t) - stats.norm.cdf(t)), abs=1e-3
    )


def test_a_few_wild_misses_are_caught_where_ks_is_blind():
    ranks = np.linspace(0, 1, 2002)[1:-1]
    ranks[::100], ranks[50::100] = 0, 1
    test = uniformity(ranks)
    assert test.ks_p_value > 0.5
    assert test.p_value < 1e-6


def test_the_test_of_a_pair_is_mcnemars():
    counts = [50, 30, 10, 10, 7]  # the last rows have no second truth
    truth = pd.DataFrame({"a": 1, "b": np.repeat([1, 1, -1, -1, 0], counts)})
    draw = pd.DataFrame({"a": -1, "b": np.repeat([-1, 1, -1, 1, 0], counts)})
    test = worst_dependence(truth, draw)
    assert (test.pair, test.observed, test.expected) == (("a", "b"), 0.8, 0.6)
    assert test.p_value == pytest.approx(stats.chi2.sf((30 - 10) ** 2 / (30 + 10), 1))
