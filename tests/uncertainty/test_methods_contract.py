"""What every method promises once it is trained, and the pairings that are refused."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import special

import probot_lib as pb
from probot_lib.columns.scalers import fit_scalers
from probot_lib.pipeline.study import load_study
from probot_lib.settings import ColumnSettings, ModelSettings
from probot_lib.training import checkpoint, epistemic
from probot_lib.training.examples import Rows
from probot_lib.training.train import train

EPISTEMIC = {
    "point ensemble": {"epistemic": "ensemble", "loss": "mse"},
    "gaussian ensemble": {"epistemic": "ensemble", "loss": "gaussian"},
    "mixture ensemble": {"epistemic": "ensemble"},
    **{name: {"epistemic": name} for name in ("dropout", "bayesian", "swag", "multiswag", "laplace", "ivon")},
}
METHODS = EPISTEMIC | {
    **{loss: {"loss": loss} for loss in ("beta-nll", "huber", "cauchy", "tukey", "barron", "adaptive")},
    "multivariate": {"loss": "multivariate-gaussian"},
    "evidential": {"head": "evidential"},
    "evidential ensemble": {"head": "evidential", "epistemic": "ensemble"},
    "adaptive swag": {"loss": "adaptive", "epistemic": "swag"},
    "tukey dropout": {"loss": "tukey", "epistemic": "dropout"},
    "point laplace": {"loss": "mse", "epistemic": "laplace"},
    "multiswag on a shared mean": {"epistemic": "multiswag", "mean_first": True},
}


def wave(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, rows)
    return x, np.sin(2 * x) + rng.normal(0, 0.2, rows)


@cache
def fitted(name):
    return pb.fit(*wave(3000, 0), hidden=[24, 24], steps=300, **EPISTEMIC[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", EPISTEMIC)
def test_epistemic_variance_grows_away_from_the_data_and_the_whole_is_calibrated(name):
    x, y = wave(1000, 1)
    near, far = fitted(name).predict(x), fitted(name).predict([-8.0, 8.0])
    aleatoric, epistemic = near.variance_split()
    assert 0 < np.median(epistemic) < 0.3 * np.median(aleatoric)
    assert far.variance_split()[1].min() > 4 * np.median(epistemic)
    assert (np.abs(near.cdf(y) - 0.5) < 0.45).mean() == pytest.approx(0.9, abs=0.04)
    assert -near.log_prob(y).mean() == pytest.approx(np.log(0.2 * np.sqrt(2 * np.pi * np.e)), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["swag", "bayesian", "ivon"])
def test_the_last_phase_keeps_a_sharp_fit_sharp(method):
    x = np.random.default_rng(0).uniform(-1, 1, 2000)
    y = x + np.random.default_rng(1).normal(0, 0.002, 2000)
    pred = pb.fit(x, y, epistemic=method, hidden=[8], components=1, steps=400).predict(x)
    assert pred.sd.mean() == pytest.approx(0.002, rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_draws_that_would_spoil_the_fit_are_pulled_back_to_it(monkeypatch, seed):
    monkeypatch.setattr(epistemic, "_RATE", 20)
    small, (x, y) = {"epistemic": "swag", "hidden": [16, 16], "steps": 200, "seed": seed}, wave(1000, 1)
    chosen, whole = (pb.fit(*wave(2000, 0), spread=spread, **small) for spread in (None, 1))
    assert chosen.notes["spread"] < 1
    assert chosen.predict(x).log_prob(y).mean() > max(0.05, whole.predict(x).log_prob(y).mean() + 0.5)


@pytest.mark.slow
def test_multiswag_pools_the_variance_between_and_within_its_runs():
    pred = fitted("multiswag").predict([3.0])
    members = [pb.Prediction.of(member, ["y"]) for member in pred.distribution.members()]
    means = np.reshape([member.mean for member in members], (10, 5))
    assert means.var(0).min() > 0
    assert pred.variance_split()[1].item() == pytest.approx(means.mean(0).var() + means.var(0).mean())
    each = [member.log_prob(0.0) for member in members]
    assert pred.log_prob(0.0).item() == pytest.approx(special.logsumexp(each) - np.log(50))


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_gaps_weights_logs_repairs_and_the_file_work_with_every_method(name, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2))
    y = x + rng.normal(size=x.shape)
    y[:, 0], y[::9, 1] = np.exp(y[:, 0]), np.nan
    small = {"hidden": [4], "epochs": 3, "batch_size": 50, "mean_first": False, "log": ["y0"]}
    model = pb.fit(x, y, weights=rng.random(400), **small | METHODS[name])
    pred = model.predict(x[:5])
    assert np.isfinite(pred.summary().to_numpy()).all() and np.isfinite(pred.log_prob(y[:5])).all()
    np.testing.assert_allclose(sum(pred.variance_split())[:, 1], pred.sd[:, 1] ** 2)
    np.testing.assert_allclose(pred.cdf(pred.quantile(0.8)), 0.8, rtol=1e-6)
    model = model.recalibrate(x, y, method="local", space="hidden", neighbours=0.5)
    model.save(tmp_path / "model.probot")
    loaded = pb.load(tmp_path / "model.probot")
    assert loaded.predict(x[:3]).summary().equals(model.predict(x[:3]).summary())
    assert loaded.settings == model.settings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "name"),
    [("epistemic", "swag"), ("epistemic", "bayesian"), ("epistemic", "ivon"), ("loss", "tukey")],
)
def test_a_run_killed_in_its_last_phase_goes_on_as_if_unbroken(key, name, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint.time, "monotonic", itertools.count(step=10).__next__)
    monkeypatch.setattr(checkpoint, "_TIMES_ITS_COST", 0)
    x, y = wave(200, 0)
    settings = ModelSettings(**{key: name}, hidden=[4], epochs=4, batch_size=8, members=2, mean_first=False)
    arguments = Rows(x, y), Rows(x, y), fit_scalers(x, y, ColumnSettings()), settings
    unbroken = train(*arguments, seed=0)

    def interrupt(row):
        if row["epoch"] == unbroken.history.epoch.max() - 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*arguments, seed=0, checkpoint=tmp_path / "state", on_epoch=interrupt)
    resumed = train(*arguments, seed=0, checkpoint=tmp_path / "state")
    assert np.array_equal(resumed.predict(x).sd, unbroken.predict(x).sd)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "cauchy", "head": "evidential"}, "cannot train on loss 'cauchy'"),
        ({"loss": "adaptive", "head": "mixture"}, "cannot train"),
        ({"loss": "beta-nll", "components": 3}, "one Gaussian"),
        ({"loss": "beta-nll", "covariance": "full"}, "Use 'diagonal'"),
        ({"loss": "multivariate-gaussian", "covariance": "diagonal"}, "Use 'full'"),
        ({"epistemic": "laplace", "components": 2}, "one Gaussian"),
        ({"epistemic": "laplace", "loss": "tukey"}, "needs a likelihood"),
        ({"epistemic": "bayesian", "loss": "mse"}, "needs a likelihood"),
        ({"epistemic": "ivon", "blend": 0.5}, "no blend"),
        ({"epistemic": "swag", "head": "flow"}, "use 'ensemble'"),
        ({"epistemic": "ensemble", "head": "quantile"}, "no epistemic part"),
        ({"epistemic": "MultiSWAG", "members": 1}, "at least 2"),
        ({"epistemic": "MC dropout", "dropout": 0}, "above 0"),
        ({"draws": 50}, "does nothing"),
        ({"epistemic": "swagg"}, "'swag'"),
    ],
    ids=str,
)
def test_a_pairing_that_cannot_work_is_refused_as_the_settings_are_read(settings, message):
    with pytest.raises(pb.ProBotError, match=message):
        load_study("polynomial", {"model": settings})
    with pytest.raises(pb.ProBotError, match=message):
        pb.fit(*wave(100, 0), **settings)
