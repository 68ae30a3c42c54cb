"""Closed forms against SciPy and against values worked out by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import probot_lib as pb
from probot_lib.predictive.covariance import Diagonal, Full, LowRank
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.pit_map import PitMap
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped

quick = settings(max_examples=40, deadline=None, derandomize=True)


def line(weights, means, sds, members=1):
    weights, means, sds = (torch.tensor(v, dtype=torch.float64)[:, None] for v in (weights, means, sds))
    return Mixture(weights.log(), means[..., None], Diagonal(sds.log()[..., None]), members)


def dense(covariance, component, row):
    """The matrix that a component's parameters stand for."""
    own = np.diag(np.exp(2 * covariance.log_sd[component, :, row].numpy()))
    if isinstance(covariance, LowRank):
        factors = covariance.loadings[component, :, row].numpy().reshape(-1, len(own))
        return own + factors.T @ factors
    unit = np.eye(len(own))
    if isinstance(covariance, Full):
        unit[np.tril_indices(len(own), -1)] = -covariance.slopes[component, :, row].numpy()
    return np.linalg.inv(unit) @ own @ np.linalg.inv(unit).T


def test_a_mixture_has_its_known_values():
    pred = pb.Prediction.of(line([0.3, 0.7], [-1, 1], [0.1, 0.5]), ["y"])
    found = [pred.cdf(0), pred.log_prob(1), pred.mean, pred.sd**2, pb.crps(pred, [0])]
    expected = [0.31592509, -0.58246630, 0.4, 1.018, 0.44263718]
    np.testing.assert_allclose([value.item() for value in found], expected, rtol=1e-7)


def test_a_full_covariance_is_not_transposed():
    root = torch.tensor([[0.6, 0, 0], [0.2, 0.5, 0], [0.1, -0.3, 0.4]], dtype=torch.float64)
    mean = torch.tensor([[[1.0], [2.0], [3.0]]], dtype=torch.float64)
    pred = pb.Prediction.of(Mixture(0 * mean[:, 0], mean, Full.of((root @ root.T)[None])), list("abc"))
    np.testing.assert_allclose(pred.sd**2, [[0.36, 0.29, 0.26]])
    assert pred.log_prob([-1, 0, 1])[0] == pytest.approx(-28.761552)


@quick
@given(
    st.sampled_from([Diagonal, Full, LowRank]),
    st.lists(st.booleans(), min_size=2, max_size=5).filter(any),
    st.integers(0, 999),
)
def test_density_of_any_observed_subset_is_scipys(random_mixture, form, observed, seed):
    mixture, seen = random_mixture(form, targets=len(observed), rows=1, seed=seed), np.array(observed)
    y = np.random.default_rng(seed).normal(size=len(seen))
    each = [
        stats.multivariate_normal(mean[seen, 0], dense(mixture.covariance, k, 0)[np.ix_(seen, seen)]).logpdf(
            y[seen]
        )
        for k, mean in enumerate(mixture.means.numpy())
    ]
    expected = special.logsumexp(each + mixture.log_weights[:, 0].numpy())
    assert mixture.log_prob(torch.tensor(np.where(seen, y, np.nan))[None]).item() == pytest.approx(expected)


@pytest.mark.parametrize("form", [Diagonal, Full, LowRank])
def test_scaling_draws_and_projection_use_the_same_covariance(random_mixture, form):
    scale, direction = np.array([2.0, 0.5, 1.0]), np.array([1.0, -2.0, 0.5])
    mixture = random_mixture(form, components=1, rows=1)
    expected = dense(mixture.covariance, 0, 0) * np.outer(scale, scale)
    scaled = mixture.affine(torch.ones(3), torch.tensor(scale))
    draws = scaled.sample(100_000, torch.Generator().manual_seed(0))[:, 0]
    np.testing.assert_allclose(np.cov(draws.T), expected, atol=0.02 * expected.max())
    variance = scaled.project(torch.tensor(direction)[None]).moments[1].item()
    assert variance == pytest.approx(direction @ expected @ direction)


@quick
@given(
    st.lists(
        st.tuples(st.floats(1e-6, 1), st.floats(-100, 100), st.floats(1e-4, 50)), min_size=1, max_size=6
    ),
    st.floats(1e-10, 1 - 1e-10),
)
def test_quantiles_of_awkward_mixtures(components, level):
    weights, means, sds = np.array(components).T
    weights /= weights.sum()
    found = pb.Prediction.of(line(weights, means, sds), ["y"]).quantile(level).item()
    tail = stats.norm.cdf if level < 0.5 else stats.norm.sf
    assert weights @ tail(found, means, sds) == pytest.approx(min(level, 1 - level), rel=1e-4, abs=0)


def test_a_log_warp_is_the_lognormal():
    pred = pb.Prediction.of(Warped(line([1], [0.3], [1.2]), [Warp(log=True)]), ["y"])
    oracle = stats.lognorm(1.2, scale=np.exp(0.3))
    found = [pred.mean, pred.sd, pred.quantile(0.9), pred.cdf(2), pred.log_prob(2)]
    expected = [oracle.mean(), oracle.std(), oracle.ppf(0.9), oracle.cdf(2), oracle.logpdf(2)]
    np.testing.assert_allclose([value.item() for value in found], expected)
    assert pred.log_prob(-1)[0] == -np.inf and pred.cdf(-1).item() == 0


@quick
@given(st.floats(-1e12, 1e12), st.floats(1e-6, 10), st.booleans())
def test_nothing_is_restored_outside_the_bounds(z, margin, log):
    assert 0.1 <= Warp(log, 0.1, 0.7, margin).restore(torch.tensor(z, dtype=torch.float64)) <= 0.7


def test_the_variance_splits_between_and_within_members():
    aleatoric, epistemic = pb.Prediction.of(line([0.5, 0.5], [-1, 1], [1, 1], 2), ["y"]).variance_split()
    assert (aleatoric.item(), epistemic.item()) == pytest.approx((1, 1))


def test_point_estimates_are_medians_over_members_on_the_fitted_scale():
    members = line(np.array([0.8, 0.2, 0.4, 0.6, 0.9, 0.1]) / 3, [0, 5, 1, 2, 3, 0], [1] * 6, 3)
    pred = pb.Prediction.of(Warped(members, [Warp(log=True)]), ["y"])
    found = [np.log(pred.estimate(kind).item()) for kind in ("top", "average", 0.7)]
    assert found == pytest.approx([2, 1.6, 1.6])
    assert np.log(replace(pred, source=Warped(members.members()[0], [Warp(log=True)])).estimate(0.7)) == 0


def test_a_pit_map_turns_a_wrong_normal_into_the_truth():
    truth, wrong = stats.gamma(4), stats.norm(3, 3)
    pit = wrong.cdf(truth.rvs((20_000, 1), random_state=0))
    repaired = pb.Prediction.of(PitMap.fit(pit, np.ones(len(pit))).apply(line([1], [3], [3])), ["y"])
    levels = [0.01, 0.1, 0.37, 0.9, 0.99]
    np.testing.assert_allclose(truth.cdf(repaired.quantile(levels).ravel()), levels, atol=0.008)
    assert (repaired.mean.item(), repaired.sd.item()) == pytest.approx((4, 2), rel=0.02)


def test_draws_give_numpys_summaries():
    draws = np.random.default_rng(0).normal(size=(30, 4, 2))
    pred = pb.from_samples(draws)
    np.testing.assert_allclose(pred.quantile(0.3), np.quantile(draws, 0.3, axis=0))
    np.testing.assert_allclose([pred.mean, pred.sd], [draws.mean(0), draws.std(0)])
    np.testing.assert_allclose(pred.cdf(0), (draws <= 0).mean(0))


def test_truths_match_by_name_in_any_order():
    pred = pb.from_normal(pd.DataFrame({"mass": [0.0], "age": [5.0]}), [1, 2])
    np.testing.assert_allclose(
        pred.cdf(pd.DataFrame({"age": [7.0], "mass": [0.0]})), [[0.5, stats.norm.cdf(1)]]
    )
    with pytest.raises(pb.ProBotError, match="Did you mean 'Mass'"):
        pred.cdf(pd.DataFrame({"age": [7.0], "Mass": [0.0]}))


@pytest.mark.parametrize("form", [dict, pd.Series, lambda sds: pd.DataFrame([sds])])
def test_sds_match_by_name_in_any_order(form):
    pred = pb.from_normal({"mass": [0.0, 1.0], "age": 5.0}, form({"age": 2.0, "mass": 1.0}))
    np.testing.assert_allclose([pred.mean, pred.sd], [[[0, 5], [1, 5]], [[1, 2], [1, 2]]])


def test_one_statistic_needs_no_list():
    assert pb.from_normal([3.0], 1).summary("mean").to_dict("list") == {"y_mean": [3.0]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pred: pred.sample(10**9), "limit"),
        (lambda pred: pred.sample(0), "from 1 up"),
        (lambda pred: pred.quantile(95), "between 0 and 1"),
        (lambda pred: pred.summary(["median"]), "Unknown statistic"),
        (lambda pred: pred.summary([]), "at least one statistic"),
        (lambda pred: pred.quantile(np.full((3, 1), 0.5)), r"levels have shape \(3, 1\)"),
        (lambda pred: pb.from_normal([[0, 1]], 1, names=["a", "a"]), "a name of its own"),
        (lambda pred: pb.from_normal({"a": [0, 1], "b": [0]}, 1), "differ in length"),
        (lambda pred: pred.cdf([1, 2, 3]), "2 predictions but 3"),
        (lambda pred: pb.from_normal([0, 1], [1, -1]), "not positive"),
        (lambda pred: pb.from_samples([[0, 1], [np.nan, 1]]), "NaN"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(pb.ProBotError, match=message):
        call(pb.from_normal([0, 1], 1))
