"""Density, CDF, quantiles, moments and draws must describe one distribution, whatever its kind."""

import numpy as np
import pytest
import torch
from scipy import integrate, stats

import probot_lib as pb
from probot_lib.models.heads import build_head
from probot_lib.predictive.covariance import Diagonal, Full, LowRank
from probot_lib.predictive.pit_map import PitMap
from probot_lib.predictive.recalibrated import Recalibrated
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped
from probot_lib.settings import ModelSettings

DRAWS = 20_000
EXACT = [
    "diagonal",
    "full",
    "low-rank",
    "log",
    "bounded",
    "recalibrated",
    "recalibrated-bounded",
    "quantiles",
    "student",
    "student-ensemble",
    "robust-ensemble",
    "recalibrated-student",
]
FROM_DRAWS = ["autoregressive", "flow"]


def untrained(head, members=2, **settings):
    generators = [torch.Generator().manual_seed(seed) for seed in range(members)]
    settings = ModelSettings(head=head, hidden=[8], components=3, **settings).with_head_and_loss()
    network = build_head(1, 2, settings, generators).requires_grad_(False)
    for weights in network.parameters():
        weights += 0.1 * torch.randn(weights.shape, generator=generators[0])
    shift, scale = torch.tensor([[1.0, -2.0], [0.5, 1.5]], dtype=torch.float64)
    return network.predict(torch.tensor([[-1.0], [0.0], [1.0]])).affine(shift, scale)


@pytest.fixture(scope="module")
def kinds(random_mixture):
    full = random_mixture(Full, targets=2, rows=3)
    bounded = Warped(full, [Warp(low=-1, high=1.5, margin=0.5), Warp(log=True, low=0.2, margin=0.5)])
    skewed = np.random.default_rng(0).beta(0.8, 1.2, (500, 2))
    repair = PitMap.fit(skewed, np.ones(500))
    levels = torch.tensor([0.1, 0.5, 0.9], dtype=torch.float64)
    return {
        "diagonal": random_mixture(Diagonal, targets=2, rows=3),
        "full": full,
        "low-rank": random_mixture(LowRank, targets=2, rows=3),
        "log": Warped(full.affine(torch.zeros(2), torch.tensor([0.4, 1.0])), [Warp(log=True), Warp()]),
        "bounded": bounded,
        "recalibrated": repair.apply(full),
        "recalibrated-bounded": repair.apply(bounded),
        "quantiles": Recalibrated.through(levels, full.quantiles(levels)),
        "student": untrained("evidential", members=1),
        "student-ensemble": untrained("evidential"),
        "robust-ensemble": untrained("point", loss="cauchy"),
        "recalibrated-student": repair.apply(untrained("evidential")),
    } | {head: untrained(head) for head in FROM_DRAWS}


@pytest.fixture(params=EXACT + FROM_DRAWS)
def pred(request, kinds):
    return pb.Prediction.of(kinds[request.param], ["a", "b"])


@pytest.fixture(params=EXACT)
def exact(request, kinds):
    return pb.Prediction.of(kinds[request.param], ["a", "b"])


@pytest.mark.parametrize("level", [1e-6, 0.05, 0.5, 0.99])
def test_cdf_undoes_quantile(exact, level):
    np.testing.assert_allclose(exact.cdf(exact.quantile(level)), level, rtol=1e-5)


def test_draws_follow_the_quantiles(pred):
    levels = np.array([0.05, 0.3, 0.5, 0.8, 0.95])
    shares = (pred.sample(DRAWS)[:, None] <= pred.quantile(levels)).mean(0)
    assert np.abs(shares - levels[:, None, None]).max() < 0.025


def test_moments_are_those_of_the_draws(pred):
    draws = pred.sample(DRAWS)
    assert (np.abs(draws.mean(0) - pred.mean) < 0.04 * pred.sd).all()
    np.testing.assert_allclose(draws.std(0), pred.sd, rtol=0.08)


def test_density_integrates_to_the_share_of_draws_in_a_box(pred):
    row = pred[1]
    low, high = row.quantile([0.2, 0.9])[:, 0]
    points = stats.qmc.scale(stats.qmc.Sobol(2, rng=0).random(2**13), low, high)
    draws = row.sample(DRAWS)[:, 0]
    mass = np.exp(row.log_prob(points)).mean() * np.prod(high - low)
    assert mass == pytest.approx(((draws > low) & (draws < high)).all(1).mean(), abs=0.015)


def test_a_missing_target_leaves_the_marginal_density(exact):
    y = exact.quantile(0.31)
    slope = (exact.cdf(y + 1e-6) - exact.cdf(y - 1e-6)) / 2e-6
    for kept in (0, 1):
        partial = np.where(np.arange(2) == kept, y, np.nan)
        np.testing.assert_allclose(np.exp(exact.log_prob(partial)), slope[:, kept], rtol=1e-5)


def test_crps_is_the_integral_that_defines_it(exact):
    row = exact[0]
    low, truth, high = row.quantile([1e-8, 0.7, 1 - 1e-8])[:, 0]
    below, above = np.linspace(low, truth, 20_000), np.linspace(truth, high, 20_000)
    expected = integrate.simpson(row.cdf(below) ** 2, below, axis=0)
    expected += integrate.simpson((1 - row.cdf(above)) ** 2, above, axis=0)
    np.testing.assert_allclose(pb.crps(row, truth[None])[0], expected, rtol=2e-3)


@pytest.mark.parametrize("rows", [slice(1, 3), [2, 0], np.array([True, False, True]), slice(None, None, -1)])
def test_slicing_keeps_each_row(pred, rows):
    np.testing.assert_allclose(pred[rows].summary(), pred.summary().to_numpy()[rows], atol=1e-5)


def test_no_rows_give_empty_results(pred):
    assert pred[:0].summary().shape == (0, 10)
    assert pred[:0].sample(3).shape == (3, 0, 2)


def test_a_seed_fixes_the_draws_and_nothing_global(pred):
    state = torch.get_rng_state()
    assert np.array_equal(pred.sample(5, seed=1), pred.sample(5, seed=1))
    assert not np.array_equal(pred.sample(5, seed=1), pred.sample(5, seed=2))
    assert torch.equal(state, torch.get_rng_state())


def test_the_flow_head_leaves_torchs_argument_checks_on(kinds):
    kinds["flow"].sample(1, torch.Generator())
    with pytest.raises(ValueError, match="scale"):
        torch.distributions.Normal(0.0, -1.0)
