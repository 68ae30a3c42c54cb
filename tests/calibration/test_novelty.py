import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KernelDensity

import probot_lib as pb
from probot_lib.calibration.novelty import Novelty
from probot_lib.columns.geometry import fit_space
from probot_lib.simulators.examples import polynomial

TINY = {"hidden": [8], "steps": 5, "components": 1, "covariance": "diagonal", "mean_first": False}


def test_a_point_off_a_noise_free_surface_is_flagged(rng, tmp_path):
    theta = rng.uniform(-1, 1, (25_000, 2))
    data = polynomial.simulate(theta, rng)
    pb.fit(data[:20_000], theta[:20_000], members=1, **TINY).save(tmp_path / "m.probot")
    model = pb.load(tmp_path / "m.probot")
    bent = data[20_000:][(np.abs(theta[20_000:]) < 0.5).all(1)] + 0.4 * polynomial.GRID**2  # still parabolas
    assert not model.scalers.encode(bent)[2].all()
    assert model.predict(bent[~model.scalers.encode(bent)[2]]).outside.mean() > 0.95
    assert model.predict(data[20_000:]).outside.mean() < 0.002


def test_a_small_table_flags_the_hole_in_a_ring(rng):
    angle = rng.uniform(0, 2 * np.pi, 3300)
    ring = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.02, (3300, 2))
    model = pb.fit(ring[:300], angle[:300], members=1, **TINY)
    assert model.predict([0, 0]).outside[0] and model.predict(ring[300:]).outside.mean() < 0.005


@pytest.mark.parametrize("columns", [1, 5, 40])
def test_heavy_tails_gaps_and_grids_seldom_raise_the_flag(rng, columns):
    x = (
        pd.DataFrame(rng.standard_t(3, (6000, columns)))
        .add_prefix("x")
        .mask(rng.random((6000, columns)) < 0.01)
    )
    x = x.assign(grid=rng.integers(0, 3, 6000), kind=rng.choice(["a", "b"], 6000, p=[0.99, 0.01]))
    space = fit_space(x[:1000])
    ordinary = Novelty.fit(space, x[:900], x[900:1000], seed=0)
    features, _, out_of_range = space.encode(x[1000:].assign(grid=rng.uniform(0, 2, 5000)))
    assert (
        ordinary.support.distance(features[~out_of_range]) > ordinary.thresholds["distance"]
    ).mean() < 0.004


def test_mahalanobis_and_density_agree_with_scipy_and_scikit_learn(rng):
    x = pd.DataFrame(rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 3))).add_prefix("x")
    space = fit_space(x)
    points, support = space.encode(x)[0], Novelty.fit(space, x, x[:0], seed=0).support
    exact = cdist(
        points[:50], points.mean(0)[None], "mahalanobis", VI=np.linalg.inv(np.cov(points.T, ddof=0))
    )
    np.testing.assert_allclose(support.mahalanobis(points[:50]), exact[:, 0], rtol=1e-3)
    kernel = KernelDensity().fit(points).score_samples(points[:50]) + 1.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(support.density(points[:50]), -kernel, rtol=0.01)  # cells stand in for rows


def test_entropy_and_typicality_of_a_normal():
    pred = pb.from_normal([0.0, 0.0], [1.0, 3.0])
    np.testing.assert_allclose(
        pb.entropy(pred, samples=20_000), np.log(2 * np.pi * np.e * np.array([1, 9])) / 2, atol=0.02
    )
    np.testing.assert_allclose(pb.typicality(pred, [0.0, 9.0], samples=20_000), [0.5, 4], atol=0.02)


def test_scores_tell_far_rows_and_their_thresholds_feed_the_flag(rng):
    x = rng.normal(size=(2500, 2))
    y = x[:, 0] + rng.normal(0, 0.3, 2500)
    model = pb.fit(x[:1000], y[:1000], members=3, **TINY | {"steps": 150})
    model = model.flagging(x[1000:2000], y[1000:2000], by=["disagreement"], false_alarms=0.1)
    near, far = model.novelty(x[2000:], y[2000:]), model.novelty(x[2000:] + 8, y[2000:])
    np.testing.assert_allclose((near > pd.Series(model.ordinary.thresholds)).mean(), 0.1, atol=0.05)
    assert (
        model.predict(x[2000:])
        .outside[near["disagreement"] > model.ordinary.thresholds["disagreement"]]
        .all()
    )
    for name in ("distance", "mahalanobis", "density", "disagreement", "typicality"):
        assert roc_auc_score(np.repeat([0, 1], 500), np.r_[near[name], far[name]]) > 0.95, name
    for options in ({"by": ["typicality"]}, {"false_alarms": 1e-4}):
        with pytest.raises(pb.ProBotError):
            model.flagging(x[:300], y[:300], **options)
