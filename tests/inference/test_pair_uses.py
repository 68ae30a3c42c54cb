"""Awkward observations, priors and models, and what a pair is saved and exported as."""

import json
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import probot_lib as pb
from probot_lib.inference.predictive_check import PredictiveCheck
from probot_lib.inference.prior import Prior

pytestmark = pytest.mark.slow
TINY = {"hidden": [16], "members": 1, "components": 2, "covariance": "full", "steps": 200}
PRIOR = {"rate": stats.lognorm(1.0), "share": stats.uniform(0, 1)}
OBSERVED = {"u": 0.5, "v": 0.05, "fixed": 7.0}


def simulations(rows, seed):
    rng = np.random.default_rng(seed)
    theta = pd.DataFrame({name: each.rvs(rows, random_state=rng) for name, each in PRIOR.items()})
    u, v = rng.normal(np.log(theta["rate"]), 1), rng.normal(theta["share"], 0.2)
    return theta, pd.DataFrame({"u": u, "v": v, "fixed": 7.0})


def at_full_strength(pair):
    notes = pair.inverse.notes | {"correction": {"strength": 1.0, "reason": "asked for"}}
    return replace(pair, inverse=replace(pair.inverse, notes=notes))


def assert_exact(posterior, tolerance=0.08):
    """ln rate | u ~ N(u / 2, 1 / 2), and share | v is a normal cut at 0 and 1."""
    rate, share = posterior.sample(2000)[:, 0].T
    assert posterior.method[0] == "corrected" and rate.min() > 0 and 0 <= share.min() < share.max() <= 1
    assert stats.kstest(np.log(rate), stats.norm(0.25, 0.5**0.5).cdf).statistic < tolerance
    assert stats.kstest(share, stats.truncnorm(-0.25, 4.75, 0.05, 0.2).cdf).statistic < tolerance


@pytest.fixture(scope="module")
def pair():
    return at_full_strength(pb.fit_pair(*simulations(6000, 0), prior=PRIOR, **TINY))


def test_a_log_and_a_bounded_prior_give_the_exact_posterior(pair):
    assert_exact(pair.posterior(OBSERVED, draws=2000))


def test_columns_go_by_name_and_constant_ones_may_be_absent(pair):
    table = pd.DataFrame({"note": ["first"], "v": [0.05], "u": [0.5]})
    by_name, by_position = (pair.posterior(each, draws=200) for each in (table, [0.5, 0.05, 7]))
    np.testing.assert_array_equal(by_name.mean, by_position.mean)


def test_a_forward_model_may_take_the_parameters_in_another_order(pair):
    theta, data = simulations(6000, 0)
    forward = pb.fit(theta[["share", "rate"]], data[["u", "v"]], **TINY)
    assert_exact(replace(pair, forward=forward).posterior(OBSERVED, draws=2000))


@pytest.mark.parametrize("method", ["global", "local"])
def test_recalibrated_models_give_the_same_posterior(pair, method):
    theta, data = simulations(500, 1)
    forward = pair.forward.recalibrate(theta, data, method=method)
    inverse = pair.inverse.recalibrate(data, theta, method=method)
    assert_exact(pb.Pair(forward, inverse, PRIOR).posterior(OBSERVED, draws=2000))


@pytest.mark.parametrize("head", ["flow", "autoregressive"])
def test_other_heads_give_the_same_posterior(head):
    pair = pb.fit_pair(*simulations(4000, 0), prior=PRIOR, head=head, hidden=[16], members=1, steps=200)
    assert_exact(at_full_strength(pair).posterior(OBSERVED, draws=2000), tolerance=0.12)


def test_a_sentinel_is_evidence_that_no_correction_may_drop():
    theta, data = simulations(6000, 0)
    data.loc[data["u"] < -1, "u"] = 99.0
    pair = at_full_strength(pb.fit_pair(theta, data, prior=PRIOR, missing={"u": 99}, **TINY))
    undetected, grid = pd.DataFrame([OBSERVED | {"u": 99.0}]), np.linspace(-6, 6, 400)

    def miss(posterior, count):
        exact = np.average(grid, weights=stats.norm.pdf(grid) * stats.norm.cdf(-1 - grid) ** count)
        return abs(np.log(posterior.sample(2000)[:, 0, 0]).mean() - exact)

    alone = pair.posterior(undetected, draws=2000)
    assert alone.method[0] == "inverse" and "gaps" in alone.reason[0] and miss(alone, 1) < 0.2
    assert miss(pair.posterior(undetected, prior=PRIOR, draws=2000), 1) < 0.2
    assert miss(pair.posterior(pd.concat([undetected] * 2), together=True, draws=2000), 2) < 0.3


def test_a_gap_that_was_never_simulated_gets_no_answer(pair):
    rows = [[0.5, 0.05, 7], [np.inf, 0.05, 7]]
    assert np.isnan(pair.posterior(rows, prior=PRIOR, draws=200).mean[:, 0]).tolist() == [False, True]
    with pytest.raises(pb.ProBotError, match="Row 1"):
        pair.posterior(rows, together=True)


def test_the_predictive_check_fails_only_data_that_the_model_cannot_give(pair):
    def p_value(observed):
        draws = pd.DataFrame(
            pair.posterior(observed, together=True, draws=500).sample(500)[:, 0], columns=[*PRIOR]
        )
        return PredictiveCheck.of(pair.forward, draws, observed, 0).p_value

    noise = stats.zscore(np.random.default_rng(0).normal(size=(20, 2)))
    right, too_wide = (pd.DataFrame(noise * [1, sd] + [0, 0.5], columns=["u", "v"]) for sd in (0.2, 0.5))
    assert p_value(right.assign(fixed=7.0)) > 0.05 and p_value(too_wide.assign(fixed=7.0)) < 0.005


def test_a_saved_pair_gives_the_same_draws_and_the_same_bytes(pair, tmp_path):
    pair.save(tmp_path / "pair")
    loaded = pb.load_pair(tmp_path / "pair")
    np.testing.assert_array_equal(
        *(each.posterior(OBSERVED, draws=200).sample(200) for each in (pair, loaded))
    )
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "pair").read_bytes()


@pytest.mark.parametrize(
    "prior",
    [
        stats.multivariate_normal([1, 0.5], [[1, 0.3], [0.3, 1]]),
        stats.uniform(np.zeros(2), scale=np.array([3, 1])),
        [stats.truncnorm(0, np.inf), stats.beta(a=2, b=np.float32(3))],
    ],
)
def test_each_form_of_a_prior_survives_the_file(pair, prior, tmp_path):
    replace(pair, prior=prior).save(tmp_path / "pair")
    points = np.array([[0.5, 0.2], [2.0, 0.9]])
    before, after = (Prior.of(each, [*PRIOR]) for each in (prior, pb.load_pair(tmp_path / "pair").prior))
    np.testing.assert_array_equal(before.log_density(points), after.log_density(points))


def test_a_prior_of_the_users_own_is_refused_with_nothing_lost(pair, tmp_path):
    (tmp_path / "pair").write_text("earlier")
    own = stats.rv_histogram(([1, 2], [0, 0.5, 1]), name="norm")()
    with pytest.raises(pb.ProBotError, match="Save the two models"):
        replace(pair, prior=[own, own]).save(tmp_path / "pair")
    assert (tmp_path / "pair").read_text() == "earlier"


def test_a_file_that_is_no_pair_is_refused(pair, tmp_path):
    pair.forward.save(tmp_path / "model")
    with ZipFile(tmp_path / "odd", "w") as archive:
        archive.write(tmp_path / "model", "forward.probot")
        archive.write(tmp_path / "model", "inverse.probot")
        prior = [["describe", [[1, 2]], {}]]  # in SciPy, but no distribution
        archive.writestr("pair.json", json.dumps({"format": 1, "prior": prior}))
    for name in ("model", "odd"):
        with pytest.raises(pb.ProBotError, match="not a ProBot pair"):
            pb.load_pair(tmp_path / name)


def test_a_pair_from_a_later_release_asks_for_an_upgrade(tmp_path):
    with ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("pair.json", json.dumps({"format": 2}))
    with pytest.raises(pb.ProBotError, match="has format 2.*Upgrade"):
        pb.load_pair(tmp_path / "later")


def test_arviz_summarises_the_same_draws(pair):
    arviz = pytest.importorskip("arviz")
    posterior = pair.posterior([[0.5, 0.05, 7], [-1, 0.9, 7]], draws=500)
    both, second = posterior.to_arviz(500), posterior[1].to_arviz(500)
    np.testing.assert_allclose(both.posterior["share"].mean(["chain", "draw"]), posterior.mean[:, 1])
    assert both.constant_data["method"].values.tolist() == ["corrected"] * 2
    np.testing.assert_allclose(
        arviz.summary(second, kind="stats", round_to="none")["mean"], posterior.mean[1]
    )
