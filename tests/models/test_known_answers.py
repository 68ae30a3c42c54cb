"""Each learner recovers an answer that is known in closed form."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import probot_lib as pb
from probot_lib.simulators.examples import polynomial

pytestmark = pytest.mark.slow
ROWS = 20_000


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"covariance": "low-rank"},
        {"variance_floor": 1e-3},
        {"head": "autoregressive"},
        {"head": "flow", "steps": 150},
        {"optimiser": "adam", "activation": "tanh", "dropout": 0.02, "members": 2},
        pytest.param(
            {"device": "cuda"}, marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
    ],
    ids=str,
)
def test_a_correlated_gaussian_is_recovered(quick_fit, rng, settings):
    x = rng.normal(size=(8000, 1))
    y = x * [1, -1] + rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], len(x))
    draws = quick_fit(x, y, **settings).predict([0.5]).sample(20_000)[:, 0]
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.95, abs=0.02)
    np.testing.assert_allclose([draws.mean(0), draws.std(0)], [[0.5, -0.5], [1, 1]], atol=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {"head": "quantile"},
        {"head": "point"},
        {"loss": "mae"},
        {"loss": "mape"},
        {"head": "mixture", "loss": "huber", "blend": 0.5},
        {"blend": 0.5},
    ],
    ids=str,
)
def test_every_loss_gives_the_right_centre_and_width(quick_fit, rng, settings):
    x = rng.uniform(-1, 1, 6000)
    pred = quick_fit(x, 20 + 3 * x**2 + rng.normal(0, 0.5, len(x)), **settings).predict([0.0, 0.7])
    expected = np.add.outer(stats.norm.ppf([0.05, 0.5, 0.95], 0, 0.5), [20, 21.47])
    np.testing.assert_allclose(pred.quantile([0.05, 0.5, 0.95])[..., 0], expected, atol=0.15)


def test_the_form_is_chosen_to_suit_the_data(quick_fit, rng):
    x = rng.normal(size=(3000, 1))
    two_modes = rng.choice([-2, 2], (3000, 1)) + rng.normal(0, 0.2, (3000, 2))
    chosen = quick_fit(x, two_modes, components=None, covariance=None)
    assert chosen.settings.components > 1
    assert chosen.notes["trials"]["16 full"] < chosen.notes["trials"]["1 full"] - 1
    draws = chosen.predict([0.0]).sample(4000)[:, 0]
    assert (np.abs(draws) < 1).mean() < 0.01 and (draws > 0).all(1).mean() == pytest.approx(0.5, abs=0.06)


def test_a_noise_free_simulator_is_fitted_precisely_and_repaired(rng):
    theta = rng.uniform(-1, 1, (54_000, 2))
    data = np.asarray(polynomial.simulate(theta, rng))
    model = pb.fit(theta[4000:], data[4000:])
    pred = model.predict(theta[:4000])
    assert len(model.notes["noise_free"]) == 9
    assert np.abs(pred.mean - data[:4000]).mean() < 2e-5
    assert max(stats.kstest(column, "uniform").statistic for column in pred.cdf(data[:4000]).T) < 0.04


def test_small_noise_gives_its_own_entropy(quick_fit, rng):
    x = rng.normal(size=10_000)
    y = x + rng.normal(0, 0.01, len(x))
    model = quick_fit(x[2000:], y[2000:], mean_first=None)
    assert -model.predict(x[:2000]).log_prob(y[:2000]).mean() == pytest.approx(-3.186, abs=0.06)
    assert model.history.val_loss.iloc[-1] == pytest.approx(-3.186, abs=0.12)
    assert model.history.mae.iloc[-1] == pytest.approx(0.008, rel=0.15)
    assert not model.repairs


def test_a_wrong_family_is_recalibrated_by_default(quick_fit, rng):
    x, noise = rng.normal(size=ROWS), rng.exponential(size=ROWS)
    levels = np.array([0.05, 0.5, 0.95])
    errors = {
        policy: stats.expon.cdf(
            quick_fit(x, x + noise, components=1, recalibrate=policy).predict([0.0]).quantile(levels).ravel()
        )
        - levels
        for policy in ("auto", "never")
    }
    assert np.abs(errors["auto"]).max() < 0.04 and np.abs(errors["never"]).max() > 0.1


def test_200_targets_share_a_factor(rng):
    x = rng.normal(size=(2000, 1))
    y = x + rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 200))
    model = pb.fit(x, y, hidden=[8], members=1, components=1, rank=2, steps=120)
    correlations = np.corrcoef(model.predict([0.0]).sample(2000)[:, 0].T)
    assert model.settings.covariance == "low-rank"
    assert np.median(correlations) == pytest.approx(0.5, abs=0.07)


def test_gaps_widen_the_answer_as_they_should(quick_fit, rng):
    theta = rng.normal(size=ROWS)
    x = np.where(rng.random((ROWS, 2)) < 0.3, np.nan, theta[:, None] + rng.normal(size=(ROWS, 2)))
    pred = quick_fit(x, theta).predict([[0.3, 0.3], [0.3, np.nan], [np.nan, np.nan]])
    np.testing.assert_allclose(pred.sd[:, 0], [0.577, 0.707, 1], atol=0.05)


@pytest.mark.parametrize("covariance", ["full", "low-rank"])
def test_a_wild_correlation_cannot_blow_up_a_target_on_a_log_scale(quick_fit, rng, covariance):
    x, logs = rng.normal(size=500), rng.normal(size=(500, 2))
    settings = {"components": 1, "members": 1, "outlier_share": 0.0, "covariance": covariance, "steps": 20}
    model = quick_fit(x, pd.DataFrame({"a": logs[:, 0], "b": np.exp(logs[:, 1])}), log=["b"], **settings)
    model.network.network.last[0, 5:, -1] = 20  # slopes or loadings, as inputs unlike any seen may give
    pred, wild = model.predict([0.0]), model.network.predict(torch.zeros(1, 1))
    assert wild.moments[1][0, 1] > 100
    a, b = pred.sample(20_000)[:, 0].T
    assert np.log(b).std() == pytest.approx(max(1.5, np.ptp(logs[:, 1]) / 4), rel=0.1)
    assert pred.mean[0, 1] < 10 and np.isfinite(pred.sd).all()
    assert np.corrcoef(a, np.log(b))[0, 1] > 0.99
    assert a.std() == pytest.approx(wild.moments[1][0, 0].sqrt().item() * logs[:, 0].std(), rel=0.1)


def test_a_gap_seen_once_is_no_confident_guess(quick_fit, rng):
    theta = rng.normal(size=2000)
    x = theta + rng.normal(0, 0.2, 2000)
    x[:2] = np.nan
    assert quick_fit(x, theta).predict([np.nan]).sd.item() == pytest.approx(1, abs=0.35)


def test_a_gap_never_seen_gets_no_answer(quick_fit, rng):
    pred = quick_fit(rng.normal(size=200), rng.normal(size=200), steps=5).predict([0.0, np.nan])
    assert pred.outside.tolist() == [False, True]
    assert pred.summary().isna().sum(axis=1).tolist() == [0, 5] and np.isnan(pred.sample(3)[:, 1]).all()


@pytest.mark.parametrize("declared", [{"x": 99}, {}])
def test_not_detected_is_not_the_same_as_not_observed(quick_fit, rng, declared):
    theta = rng.normal(size=ROWS)
    x = theta + rng.normal(size=ROWS)
    x = np.where(rng.random(ROWS) < 0.2, np.nan, np.where(x < 0, 99, x))
    pred = quick_fit(x, theta, missing=declared).predict([99, np.nan, 1])
    np.testing.assert_allclose(pred.mean[:, 0], [-0.564, 0, 0.5], atol=0.05)


def test_error_columns_set_the_width(quick_fit, rng):
    theta, error = rng.normal(size=ROWS), np.exp(rng.uniform(np.log(0.05), np.log(3), ROWS))
    x = pd.DataFrame({"flux": theta + rng.normal(0, error), "flux_err": error})
    pred = quick_fit(x, theta, errors={"flux": "flux_err"}).predict({"flux": [0, 0], "flux_err": [0.1, 2]})
    np.testing.assert_allclose(pred.sd[:, 0], [0.0995, 0.894], rtol=0.1)


def test_wild_inputs_do_not_spoil_the_rest(quick_fit, rng):
    theta = rng.normal(size=ROWS)
    x = theta + rng.normal(size=ROWS)
    model = quick_fit({"flux": np.where(rng.random(ROWS) < 1e-3, 1e9, x)}, theta)
    exact = stats.norm.logpdf(theta, x / 2, np.sqrt(0.5)).mean()
    assert model.predict(x).log_prob(theta).mean() == pytest.approx(exact, abs=0.01)
    assert "'flux'" in model.scalers.notes[0] and model.predict([1e9]).outside[0]


def test_categories_and_weights(quick_fit, rng):
    site, level = rng.choice(["north", "south"], 4000), rng.choice([0.0, 1.0], 4000)
    y = 5 * (site == "south") + level + rng.normal(0, 0.3, 4000)
    x = pd.DataFrame({"site": site, "constant": 1.0, "weight": 1 + 8 * level})
    pred = quick_fit(x, y, weights="weight", recalibrate="always").predict(
        {"site": ["north", "south", "west"]}
    )
    np.testing.assert_allclose(pred.mean[:, 0], [0.9, 5.9, np.nan], atol=0.12)


def test_partly_missing_targets_are_marginalised_not_dropped(quick_fit, rng):
    x = rng.normal(size=8000)
    y = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], len(x))
    y[y[:, 0] > 0.5, 1] = np.nan  # dropping these rows would bias both means by about -0.5
    pred = quick_fit(x, y, components=1).predict([0.0])
    np.testing.assert_allclose([pred.mean[0], pred.sd[0]], [[0, 0], [1, 1]], atol=0.08)


def test_an_undeclared_code_in_a_target_is_a_gap(quick_fit, rng):
    x = rng.normal(size=4000)
    y = np.where(rng.random(4000) < 0.1, -999, x + rng.normal(size=4000))
    pred = quick_fit(x, y).predict(x)
    assert np.median(pred.sd) == pytest.approx(1, abs=0.08)
    assert pb.evaluate(pred, y).metrics["mae"] == pytest.approx(0.8, abs=0.05)


def test_a_posterior_at_its_bound(quick_fit, rng):
    theta = rng.random(ROWS)
    pred = quick_fit(theta + rng.normal(0, 0.1, ROWS), theta, bounds={"y": (0, 1)}, components=4).predict(
        [0.0, 50]
    )
    draws, grid = pred.sample(10_000), np.linspace(0, 1, 20_001)
    assert draws.min() >= 0 and draws.max() <= 1 and pred.outside.tolist() == [False, True]
    assert pred.mean[0, 0] == pytest.approx(0.08, abs=0.01)
    assert np.trapezoid(np.exp(pred[0].log_prob(grid)), grid) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("bounds", [{}, {"y": (0, None)}])
def test_counts_do_not_win_by_spiking(quick_fit, rng, bounds):
    x, y = rng.normal(size=6000), rng.poisson(2, 6000)
    report = pb.evaluate(quick_fit(x, y, components=10, bounds=bounds).predict(x), y)
    half_cell = np.log(2) * stats.poisson(2).pmf(0) * bool(bounds)  # the bound halves the cell of 0
    assert report.metrics["nll"] == pytest.approx(stats.poisson(2).entropy() - half_cell, abs=0.08)
    assert report.metrics["pit_ks_max"] < 0.03


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-30, 0), (1, 1e9)])
def test_units_change_nothing(quick_fit, rng, scale, shift):
    x = rng.normal(size=2000)
    y = x + rng.normal(size=2000)
    plain, changed = (quick_fit(x, values, steps=100).predict(x) for values in (y, scale * y + shift))
    assert np.abs((changed.quantile(0.9) - shift) / scale - plain.quantile(0.9)).mean() < 0.02
    gain = changed.log_prob(scale * y + shift) - plain.log_prob(y)
    assert gain.mean() == pytest.approx(-np.log(scale), abs=0.005)


def test_the_ocean_colour_preset_keeps_its_floor(rng):
    x = rng.uniform(-1, 1, (600, 1))
    y = np.exp(4 * x * [1, -1] + rng.normal(0, 0.001, (600, 2)))
    model = pb.fit(x, y, preset="ocean-colour", members=2, hidden=[16], steps=400, learning_rate=0.01)
    pred = model.predict(x)
    low, high = np.log(pred.quantile(stats.norm.cdf([-1, 1])))
    assert ((high - low) / 2).min() > 0.99 * np.sqrt(1e-3) * 4
    assert (pb.mdsa(pred.estimate("top"), y) < 10).all()


def test_a_wild_target_does_not_spoil_the_rest(quick_fit, rng):
    x = rng.normal(size=4000)
    y = np.where(rng.random(4000) < 2e-3, 1e30, x + rng.normal(size=4000))
    model = quick_fit(x, y)
    np.testing.assert_allclose(model.predict([1.0]).quantile([0.1, 0.9]).ravel(), [-0.28, 2.28], atol=0.15)
    assert "'y'" in model.scalers.notes[0]


def test_a_freak_row_is_not_declared_impossible(quick_fit, rng):
    x = rng.normal(size=2000)
    y = x + rng.normal(0, 0.1, 2000)
    guarded, bare = (quick_fit(x, y, components=1, outlier_share=share).predict([0.0]) for share in (None, 0))
    assert guarded.log_prob(3) > -30 and bare.log_prob(3) < -300
    assert guarded.sd == pytest.approx(bare.sd, rel=0.02)


def test_early_overfitting_leads_to_a_refit_that_predicts_better(rng):
    x = rng.normal(size=(12_000, 10))
    y = x + rng.normal(size=x.shape)
    small = {"members": 1, "components": 1, "covariance": "diagonal", "hidden": [32, 32], "mean_first": False}
    refitted, plain = (pb.fit(x[:1000], y[:1000], weight_decay=decay, **small) for decay in (None, 0.1))
    assert refitted.settings.l1 and set(refitted.history.phase) == {"density", "refit"}
    assert plain.settings.optimiser == "soap" and set(plain.history.phase) == {"density"}
    gain = refitted.predict(x[1000:]).log_prob(y[1000:]) - plain.predict(x[1000:]).log_prob(y[1000:])
    assert gain.mean() > 0.02


def test_a_chosen_optimiser_is_kept_through_the_refit(rng):
    x = rng.normal(size=(400, 8))
    small = {"members": 1, "components": 1, "covariance": "diagonal", "hidden": [32, 32], "mean_first": False}
    model = pb.fit(x, x + rng.normal(size=x.shape), optimiser="soap", **small)
    assert set(model.notes["trials"]) == {"1 diagonal", "1 diagonal, decay 1"}
    assert (model.settings.optimiser, model.settings.l1) == ("soap", None)


def test_sparse_weights_find_the_one_input_that_matters(rng):
    x = rng.normal(size=(2600, 40))
    y = np.abs(x[:, 0]) + rng.normal(0, 0.2, len(x))
    models = (pb.fit(x[:600], y[:600], members=1, l1=l1) for l1 in (None, 0))
    sparse, dense = (
        -model.predict(x[600:]).log_prob(y[600:]).mean() - stats.norm(0, 0.2).entropy() for model in models
    )
    assert 0 < sparse < dense / 2  # nats above the truth


def test_a_steady_correlation_is_learnt_while_the_widths_change(quick_fit, rng):
    x = rng.uniform(-2, 2, (5000, 2))
    y = np.exp(x) * rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], len(x))
    model = quick_fit(x, y, components=1, covariance="full", steps=600)
    draws = model.predict([[-1.5, 1.5], [1.5, -1.5]]).sample(5000)
    for row in range(2):
        assert np.corrcoef(draws[:, row].T)[0, 1] == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(("gap", "head"), [(2, "autoregressive"), (0, "mixture")])
def test_the_head_is_chosen_to_suit_the_data(quick_fit, rng, gap, head):
    x = rng.normal(size=(3000, 1))
    y = x + rng.choice([-gap, gap], (3000, 3)) + rng.normal(0, 0.3, (3000, 3))  # eight modes, or one
    model = quick_fit(x, y, head="auto", components=2, covariance="full", steps=300)
    assert model.settings.head == head and set(model.notes["trials"]) == {"2 full", "autoregressive"}


def test_a_zero_in_any_row_rules_out_an_automatic_log(quick_fit, rng):
    x, y = rng.normal(size=40), np.exp(3 * rng.normal(size=40))
    assert quick_fit(x, y, steps=1).scalers.targets[0].log
    for row in range(len(y)):
        assert not quick_fit(x, np.where(np.arange(40) == row, 0, y), steps=1).scalers.targets[0].log


def test_a_target_among_the_inputs_is_refused(rng):
    table = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    with pytest.raises(pb.ProBotError, match="'b' is both"):
        pb.fit(table, table["b"])


def test_a_small_table_is_widened_as_far_as_it_was_overfitted(quick_fit, rng):
    x, y = rng.normal(size=(9000, 4)), rng.normal(size=9000)
    overfitted = {"components": 1, "restore_best": False, "early_stop": "never", "steps": 400}
    widened, plain = (
        quick_fit(x[:1000], y[:1000], widen=widen, **overfitted).predict(x[1000:]) for widen in (None, False)
    )
    covered = [(np.abs(pred.cdf(y[1000:]) - 0.5) < 0.45).mean() for pred in (widened, plain)]
    assert covered[0] == pytest.approx(0.9, abs=0.04) and covered[1] < covered[0] - 0.02
    np.testing.assert_allclose(widened.mean, plain.mean, atol=1e-12)
