import numpy as np
import pandas as pd
import pytest
import scoringrules
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import probot_lib as pb
from probot_lib.scores.baseline import baseline_crps, baseline_nll


def nll(y):
    return baseline_nll(y, np.random.default_rng(0))


def test_crps_of_a_normal_with_a_gap():
    mean, y = np.random.default_rng(0).normal(size=(2, 20, 2))
    y[3, 1] = np.nan
    np.testing.assert_allclose(pb.crps(pb.from_normal(mean, 0.7), y), scoringrules.crps_normal(y, mean, 0.7))


def test_scales_and_estimates_match_by_name_in_any_order():
    truth, swapped = {"a": [1.0, 2.0], "b": [30.0, 40.0]}, {"b": [30.0, 40.0], "a": [1.0, 2.0]}
    pred = pb.from_normal(truth, 1)
    by_name = pb.energy_score(pred, truth, scale=pd.Series({"b": 10, "a": 1}))
    np.testing.assert_array_equal(by_name, pb.energy_score(pred, truth, scale=[1, 10]))
    assert pb.mdsa(truth, swapped).tolist() == [0, 0]


def test_crps_of_draws_is_the_fair_estimate():
    y, *draws = np.random.default_rng(0).normal(size=(8, 20))
    expected = scoringrules.crps_ensemble(y, np.transpose(draws), estimator="fair")
    np.testing.assert_allclose(pb.crps(pb.from_samples(draws), y)[:, 0], expected)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(-9, 9), min_size=3, max_size=12))
def test_baseline_crps_scores_each_truth_against_the_others(values):
    y = np.array(values, dtype=float)
    others = np.array([np.delete(y, row) for row in range(len(y))])
    expected = [np.nan, *scoringrules.crps_ensemble(y, others, estimator="fair")]
    np.testing.assert_allclose(baseline_crps(np.r_[np.nan, y + 1e9][:, None])[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("law", [stats.norm(3, 2), stats.uniform(), stats.lognorm(1.5), stats.dgamma(6)])
def test_baseline_nll_is_near_that_of_the_true_margin(law):
    y = law.rvs((5000, 1), random_state=0)
    assert -0.01 < nll(y).mean() + law.logpdf(y).mean() < 0.08


def test_baseline_nll_marginalises_gaps_in_correlated_targets():
    law = stats.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]])
    y = law.rvs(6000, random_state=0)
    expected = np.r_[stats.norm.logpdf(y[:2000, 0]), law.logpdf(y[2000:])]
    y[:2000, 1] = np.nan
    assert nll(y).mean() == pytest.approx(-expected.mean(), abs=0.02)


def test_baseline_nll_does_not_overfit_many_targets():
    y = np.random.default_rng(0).normal(size=(150, 200))
    assert nll(y).mean() == pytest.approx(-stats.norm.logpdf(y).sum(axis=1).mean(), rel=0.01)


@pytest.mark.parametrize("scale", [1e-30, 1e6])
def test_baseline_nll_follows_the_units(scale):
    y = np.random.default_rng(0).exponential(size=(200, 2))
    np.testing.assert_allclose(nll(scale * (y + 1000)), nll(y) + 2 * np.log(scale), atol=1e-6)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.floats(1, 1000))
def test_relative_errors_treat_a_factor_alike_both_ways(factor):
    y, percent = np.array([0.01, 1, 300]), pytest.approx([100 * (factor - 1)], abs=1e-9)
    assert pb.mdsa(y * factor, y) == percent and pb.mdsa(y / factor, y) == percent
    assert pb.sspb(y * factor, y) == percent and -pb.sspb(y / factor, y) == percent


def test_relative_errors_match_names_and_drop_unusable_pairs():
    estimates = pd.DataFrame({"a": [2, 2, -1, 5, np.inf], "b": 1.0})
    truth = pd.DataFrame({"b": 0.0, "a": [1, 1, -4, np.nan, 1]})
    np.testing.assert_allclose(pb.mdsa(estimates, truth), [100, np.nan])
    with pytest.raises(pb.ProBotError, match="shape"):
        pb.mdsa([1, 2], [1, 2, 3])
