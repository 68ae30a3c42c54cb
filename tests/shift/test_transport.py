"""y is normal and x = y + noise, so the right forecast is known for any shift of y."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import probot_lib as pb

LABELS = np.random.default_rng(100).normal(size=5000)


def population(mean, rows=1000, seed=0, sd=1.0):
    rng = np.random.default_rng(seed)
    y = rng.normal(mean, sd, rows)
    return y + rng.normal(size=rows), y


def forecast(x):
    return pb.from_normal(x / 2, 0.5**0.5)


@pytest.fixture(scope="module")
def lognormal_model():
    x, y = population(0, 3000)
    return pb.fit(x, np.exp(y), log=["y"], components=1, hidden=[16], members=1, epochs=20)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("source", ["labels", "forecasts"])
def test_it_finds_the_exact_forecast(source, seed):
    x, y = population(1, seed=seed)
    old = LABELS if source == "labels" else forecast(population(0, 5000, 50)[0])
    moved = pb.transport(forecast(x), old)
    assert (forecast(x).mean[:, 0] - y).mean() < -0.45
    # The mean of x is the most that these rows can tell of the new mean of y.
    assert np.abs(moved.mean[:, 0] - (x + x.mean()) / 2).mean() < 0.05
    assert moved.sd.mean() == pytest.approx(0.5**0.5, rel=0.06)


def test_it_follows_a_change_of_shape():
    rng = np.random.default_rng(0)
    y = rng.choice([-1.2, 1.2], 2000) + 0.4 * rng.normal(size=2000)
    old = pb.from_normal(0.8 * (y + 0.5 * rng.normal(size=2000)), 0.2**0.5)
    moved = pb.transport(old, LABELS)
    assert moved.log_prob(y).mean() > old.log_prob(y).mean() + 0.15
    middle = [(pred.cdf(0.4) - pred.cdf(-0.4)).mean() for pred in (old, moved)]
    assert middle[1] < middle[0] / 2


@pytest.mark.parametrize(("noise", "rows", "labels"), [(1, 1000, 5000), (1, 50, 200), (5, 3000, 200)])
def test_with_no_shift_little_changes(noise, rows, labels):
    changes, share = [], 1 / (1 + noise**2)
    for rng in map(np.random.default_rng, range(8)):
        source, y = rng.normal(size=labels), rng.normal(size=rows)
        old = pb.from_normal(share * (y + noise * rng.normal(size=rows)), (1 - share) ** 0.5)
        changes.append(np.abs(pb.transport(old, source).mean - old.mean).mean())
    assert np.mean(changes) < 0.05


def test_strength_runs_from_no_change_to_all_of_it():
    old = forecast(population(1)[0])
    none, half, whole = (pb.transport(old, LABELS, strength=share).mean for share in (0, 0.5, 1))
    assert np.array_equal(none, old.mean)
    assert (none < half).all() and (half < whole).all()


def test_another_tools_draws_move_as_its_normal_does():
    old = forecast(population(1, 300)[0])
    moved = pb.transport(pb.from_samples(old.sample(1000)), LABELS)
    assert np.abs(moved.mean - pb.transport(old, LABELS).mean).mean() < 0.04
    np.testing.assert_allclose(moved.sample(1000).mean(0), moved.mean)


def test_the_density_is_the_old_one_times_a_ratio_that_all_rows_share():
    x, y = population(1)[0], np.linspace(-2, 2, 7)
    moved = pb.transport(forecast(x), LABELS)
    logs = [moved[row].log_prob(y) - stats.norm(x[row] / 2, 0.5**0.5).logpdf(y) for row in (0, 1)]
    assert np.ptp(logs[0] - logs[1]) < 1e-9
    assert np.polyfit(y, logs[0], 1)[0] == pytest.approx(1, abs=0.15)


def test_a_transported_model_keeps_its_log_scale_and_saves(lognormal_model, tmp_path):
    (x, y), source = population(1, 2000, 1), np.exp(population(0, 3000)[1])
    moved = lognormal_model.transport(x, source)
    moved.save(tmp_path / "moved.probot")
    pred = pb.load(tmp_path / "moved.probot").predict(x[:500])
    pd.testing.assert_frame_equal(pred.summary(), moved.predict(x[:500]).summary(), check_exact=True)
    assert (pred.sample(50) > 0).all()
    assert abs(np.mean(np.log(pred.quantile(0.5))[:, 0] - y[:500])) < 0.12
    assert lognormal_model.predict(x).cdf(np.exp(y)).mean() > 0.65
    assert np.array_equal(moved.transport(x, source).predict(x[:500]).mean, pred.mean)


def test_only_rows_far_from_the_training_inputs_are_widened(lognormal_model):
    x = np.r_[0, 2, 30, population(1)[0]]
    source = np.exp(LABELS)
    pair = lognormal_model.transport(x, source).predict(x), pb.transport(lognormal_model.predict(x), source)
    widened, plain = (np.diff(np.log(pred[:3].quantile([0.1, 0.9])), axis=0).ravel() for pred in pair)
    np.testing.assert_allclose(widened[:2], plain[:2])
    assert widened[2] / plain[2] == pytest.approx(2)


@pytest.mark.parametrize(
    ("pred", "source", "options", "message"),
    [
        (pb.from_normal(np.zeros((30, 2)), 1), LABELS, {}, "one target, but there are 2"),
        (forecast(LABELS[:5]), LABELS, {}, "only 5 new rows"),
        (forecast(LABELS), LABELS[:5], {}, "only 5 source labels"),
        (forecast(LABELS), np.ones(50), {}, "all equal"),
        (forecast(LABELS), LABELS, {"strength": 2}, "from 0 to 1"),
        (LABELS, LABELS, {}, "needs a prediction"),
    ],
)
def test_what_cannot_work_is_refused(pred, source, options, message):
    with pytest.raises(pb.ProBotError, match=message):
        pb.transport(pred, source, **options)
