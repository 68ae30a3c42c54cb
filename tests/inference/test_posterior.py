"""Posteriors against conjugate answers: θ ~ N(0, I) and x = θ + N(0, I), so θ | x ~ N(x / 2, I / 2)."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

import probot_lib as pb
from probot_lib.inference.prior import Prior
from probot_lib.inference.proposal import Sampler
from probot_lib.predictive.warp import Warp

pytestmark = pytest.mark.slow
PRIOR = {"a": stats.norm(), "b": stats.norm()}
SMALL = {
    "hidden": [16],
    "members": 1,
    "components": 1,
    "covariance": "full",
    "steps": 300,
    "recalibrate": "never",
}


def simulations(rows, seed):
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=(rows, 2))
    return theta, theta + rng.normal(size=theta.shape)


def spoilt(model):
    """The same model after it learnt from shifted targets."""
    targets = [target.model_copy(update={"centre": target.centre + 0.5}) for target in model.scalers.targets]
    return replace(model, target_map=replace(model.target_map, targets=targets))


@pytest.fixture(scope="module")
def pair():
    return pb.fit_pair(*simulations(20_000, 0), prior=PRIOR, **SMALL)


@pytest.fixture(scope="module")
def mended(pair):
    return replace(pair, inverse=spoilt(pair.inverse)).tested(*simulations(1000, 1))


def test_the_forward_model_mends_a_wrong_inverse_one(mended):
    posterior, exact = mended.posterior([1.0, -1.0]), stats.multivariate_normal([0.5, -0.5], 0.5)
    assert mended.correction.strength >= 0.9 and mended.correction.gain == pytest.approx(0.5, abs=0.12)
    assert posterior.method[0] == "corrected" and posterior.ess[0] > 10_000
    draws = posterior.sample(30_000)[:, 0]
    for mean, sd in [(posterior.mean[0], posterior.sd[0]), (draws.mean(0), draws.std(0))]:
        np.testing.assert_allclose([mean, sd], [exact.mean, [0.707, 0.707]], atol=0.07)
    assert posterior.log_prob([0.5, -0.5])[0] == pytest.approx(exact.logpdf([0.5, -0.5]), abs=0.08)


def test_the_verdict_passes_the_mended_posterior_only(mended):
    theta, data = simulations(300, 2)
    assert pb.evaluate(mended.posterior(data), theta).calibrated
    assert not pb.evaluate(mended.inverse.predict(data), theta).calibrated


def test_a_wrong_forward_model_is_not_used(pair):
    posterior = (
        replace(pair, forward=spoilt(pair.forward)).tested(*simulations(1000, 1)).posterior([1.0, -1.0])
    )
    assert posterior.method[0] == "inverse" and "held-out" in posterior.reason[0]
    np.testing.assert_array_equal(posterior.mean, pair.inverse.predict([1.0, -1.0]).mean)


def test_the_correction_is_saved_with_the_models(mended, tmp_path):
    mended.inverse.save(tmp_path / "inverse.probot")
    assert (
        pb.Pair(mended.forward, pb.load(tmp_path / "inverse.probot"), PRIOR).correction == mended.correction
    )


def test_several_observations_multiply(pair):
    observed = np.random.default_rng(3).normal([0.8, -0.3], 1, (24, 2))
    posterior = pair.posterior(observed, together=True)
    np.testing.assert_allclose(posterior.mean[0], observed.sum(0) / 25, atol=0.06)
    np.testing.assert_allclose(posterior.sd, [[0.2, 0.2]], rtol=0.12)


def test_a_new_prior_needs_no_retraining(pair):
    posterior = pair.posterior([1.0, 1.0], prior={"a": stats.norm(-1, 0.5), "b": stats.uniform(0, 0.1)})
    np.testing.assert_allclose(
        [posterior.mean[0], posterior.sd[0]], [[-0.6, 0.05], [0.447, 0.029]], atol=0.04
    )
    assert posterior.sample(1000)[..., 1].min() >= 0
    with pytest.raises(pb.ProBotError, match="nothing was simulated"):
        pair.posterior([1.0, 1.0], prior=[stats.norm(0, 10)] * 2)


def test_strange_rows_fall_back_one_by_one(mended):
    posterior = mended.posterior([[0, 0], [50, 0], [np.nan, 0]], draws=200)
    assert posterior.method.tolist() == ["corrected", "inverse", "inverse"]
    assert posterior.outside.tolist() == [False, True, True] and "unlike" in posterior[1].reason[0]
    assert np.isnan(posterior.mean).all(1).tolist() == [False, False, True]


def test_a_mode_that_the_inverse_model_lacks_is_found():
    def log_target(theta, log_inverse, log_prior):
        modes = torch.distributions.Normal(torch.tensor([-2.0, 2.0]), 0.05).log_prob(theta)
        return (modes + torch.tensor([0.3, 0.7]).log()).logsumexp(1)

    one_mode, generator = pb.from_normal([2.0], 0.05).distribution, torch.Generator().manual_seed(0)
    sampler, _ = Sampler(log_target, [one_mode], Prior.of(stats.uniform(-3, 6), ["a"]), [Warp()]).adapted(
        4000, generator
    )
    particles = sampler.draw(20_000, generator)
    assert (particles.resample(10_000, generator) < 0).double().mean() == pytest.approx(0.3, abs=0.02)
    assert particles.efficiency > 0.5


def test_a_noise_free_simulator_with_failures_and_a_constant_output():
    theta = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    data = np.column_stack([theta @ [[1, 1], [1, -1]], np.full(4000, 7.0)])
    data[(theta > 0.5).all(1)] = np.nan
    pair = pb.fit_pair(theta, data, prior=stats.uniform([-1, -1], [2, 2]), **SMALL)
    posterior, emulated = pair.posterior([0.1, 0.5, 7]), pair.forward.predict([[0.8, 0.8], [0.8, 0]])
    assert posterior.method[0] == "inverse" and "noise-free" in posterior.reason[0]
    np.testing.assert_allclose(posterior.mean, [[0.3, -0.2]], atol=0.005)
    assert emulated.outside.tolist() == [True, False] and (emulated.sample(5)[..., 2] == 7).all()
    assert np.abs(pair.inverse.predict([50, 0, 7]).sample(1000)).max() <= 1


@pytest.mark.parametrize(
    "prior", [PRIOR, [stats.norm()] * 2, stats.norm([0, 0], 1), stats.multivariate_normal([0, 0])]
)
def test_every_form_of_a_prior_is_the_same_prior(prior):
    joint = Prior.of(prior, ["a", "b"])
    draws = joint.draw(3, np.random.default_rng(0))
    np.testing.assert_allclose(joint.log_density(draws), stats.norm.logpdf(draws).sum(1))
    assert draws.shape == (3, 2) and not joint.bounds


@pytest.mark.parametrize(
    ("prior", "message"),
    [({"a": stats.norm()}, "lacks 'b'"), (stats.norm(), "covers 1"), ({"a": (0, 1), "b": (0, 1)}, "SciPy")],
)
def test_a_wrong_prior_is_named(prior, message):
    with pytest.raises(pb.ProBotError, match=message):
        Prior.of(prior, ["a", "b"])
