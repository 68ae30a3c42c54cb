"""Each loss does the job that it is chosen for."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import probot_lib as pb

pytestmark = pytest.mark.slow
SMALL = {"hidden": [16, 16], "members": 1, "steps": 250, "mean_first": False}
GRID = np.linspace(-1.8, 1.8, 50)


def contaminated(rows, seed):
    """A tenth of the rows lie some hundred sds too high."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, rows)
    return x, np.sin(2 * x) + rng.normal(0, 0.1, rows) + (rng.random(rows) < 0.1) * rng.normal(10, 3, rows)


@cache
def fitted(loss):
    return pb.fit(*contaminated(5000, 0), loss=loss, **SMALL)


@pytest.mark.parametrize("loss", ["huber", "cauchy", "tukey", "barron", "adaptive"])
def test_a_robust_loss_beats_the_mse_under_ten_percent_outliers(loss):
    ours, plain = (
        np.abs(fitted(name).predict(GRID).mean[:, 0] - np.sin(2 * GRID)).mean() for name in (loss, "mse")
    )
    assert ours < 0.05 and ours < plain / 10
    x, y = contaminated(4000, 1)
    pit = fitted(loss).predict(x).cdf(y)
    assert [(np.abs(pit - 0.5) < level / 2).mean() for level in (0.5, 0.9)] == pytest.approx(
        [0.5, 0.9], abs=0.05
    )


def test_tukey_starts_from_huber():
    assert fitted("tukey").history.phase.unique().tolist()[:2] == ["huber", "density"]


@pytest.mark.parametrize(
    ("noise", "alphas", "c"), [(stats.norm, (1.7, 2), 1), (stats.cauchy, (0, 0.2), 0.5**0.5)]
)
def test_the_adaptive_loss_learns_the_shape_and_scale_of_the_noise(noise, alphas, c):
    x = np.random.default_rng(0).normal(size=4000)
    model = pb.fit(x, x + 0.3 * noise.rvs(size=len(x), random_state=1), loss="adaptive", **SMALL)
    assert alphas[0] <= model.notes["alpha"][0] <= alphas[1]
    assert model.notes["c"][0] == pytest.approx(0.3 * c, rel=0.15)


@pytest.mark.parametrize(
    "method", [{"loss": "gaussian"}, {"loss": "beta-nll"}, {"head": "evidential"}], ids=str
)
def test_the_width_follows_the_noise_and_the_history_shows_the_nll(method):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 6000)
    model = pb.fit(x, 100 * rng.normal(x, 0.2 * np.exp(x)), **method | SMALL)
    at = np.array([-0.7, 0.7])
    expected = 100 * stats.norm(at, 0.2 * np.exp(at)).ppf([[0.05], [0.95]])
    np.testing.assert_allclose(model.predict(at).quantile([0.05, 0.95])[..., 0], expected, atol=7)
    last = model.history.iloc[-1]
    assert [last.loss, last.val_loss] == pytest.approx([stats.norm(0, 20).entropy()] * 2, abs=0.12)


@pytest.mark.parametrize(("loss", "correlation"), [("multivariate-gaussian", 0.9), ("Gaussian NLL", 0)])
def test_only_the_multivariate_gaussian_relates_the_targets(loss, correlation):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=2000), rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 2000)
    model = pb.fit(x, y, loss=loss, **SMALL)
    assert model.settings.components == 1
    assert np.corrcoef(model.predict([0.0]).sample(5000)[:, 0].T)[0, 1] == pytest.approx(
        correlation, abs=0.04
    )
