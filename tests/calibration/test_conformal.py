import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mapie.conformity_scores import ResidualNormalisedScore
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from sklearn.linear_model import LinearRegression

import probot_lib as pb
from probot_lib.calibration.conformal import conformal_quantile


def known_line(slope, intercept):
    return LinearRegression().fit([[0], [1]], [intercept, intercept + slope])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["split", "normalised", "cqr"])
def test_intervals_agree_with_mapie(rng, method):
    x = rng.random((520, 1))
    y = rng.normal(2 * x[:, 0], 1 + x[:, 0])
    low, high, mean, sd = known_line(1, -1), known_line(3, 1), known_line(2, 0), known_line(1, 0.5)
    pred, options = pb.from_normal(mean.predict(x), sd.predict(x)), {}
    if method == "cqr":
        pred = pb.from_quantiles([low.predict(x), high.predict(x)], [0.05, 0.95])
        oracle = ConformalizedQuantileRegressor([low, high, mean], prefit=True)
        options = {"symmetric_correction": True}
    else:
        score = "absolute" if method == "split" else ResidualNormalisedScore(sd, prefit=True)
        oracle = SplitConformalRegressor(mean, conformity_score=score)
    expected = oracle.conformalize(x[:500], y[:500]).predict_interval(x[500:], **options)[1][..., 0]
    region = pb.conformalize(pred[:500], y[:500], method=method).apply(pred[500:])
    np.testing.assert_allclose(np.hstack([region.lower, region.upper]), expected, atol=1e-6)


@settings(derandomize=True, max_examples=60)
@given(st.integers(0, 300), st.integers(1, 99))
def test_the_rank_is_exact(rows, percent):
    rank = -(-(rows + 1) * percent // 100)
    assert conformal_quantile(np.arange(1.0, rows + 1), percent / 100) == (rank if rank <= rows else np.inf)


def test_too_few_rows_give_an_unbounded_region(rng):
    pred = pb.from_normal(np.zeros(8), 1)
    region = pb.conformalize(pred, rng.normal(size=8)).apply(pred)
    assert np.isneginf(region.lower).all() and region.contains(np.full(8, 1e300)).all()


@pytest.mark.parametrize("method", ["split", "normalised", "cqr"])
def test_joint_regions_cover_unlike_correlated_targets(rng, method):
    units = np.array([1e-3, 1, 1e3])
    y = rng.multivariate_normal(np.zeros(3), 0.7 + 0.3 * np.eye(3), 7000) * units
    pred = pb.from_normal(np.zeros_like(y), units / 2)
    joint, each = (
        pb.conformalize(pred[:2000], y[:2000], method=method, joint=joint).apply(pred)[2000:]
        for joint in (True, False)
    )
    assert 0.88 <= joint.contains(y[2000:]).mean() <= 0.92 and each.contains(y[2000:]).mean() < 0.85
    np.testing.assert_allclose(each.covers(y[2000:]).mean(0), 0.9, atol=0.02)
    np.testing.assert_allclose(joint.upper[0] / units, joint.upper[0, 1])


def test_a_model_covers_each_group_and_keeps_its_regions(point_model, line, tmp_path):
    held_out, test = line(3000, 1), line(4000, 2)
    point_model.conformalize(held_out, held_out, group="kind").save(tmp_path / "m.probot")
    model, far = pb.load(tmp_path / "m.probot"), test["kind"] == "far"
    inside = model.predict(test).contains(test)
    np.testing.assert_allclose([inside[far].mean(), inside[~far].mean()], 0.9, atol=0.025)
    assert point_model.conformalize(held_out, held_out).predict(test).contains(test)[far].mean() < 0.85
    assert np.isinf(model.predict(test[:2].assign(kind="new")).upper).all()
    assert model.recalibrate(held_out, held_out, method="global").regions is None
    with pytest.raises(pb.ProBotError, match="by group"):
        model.predict(test[["a", "b"]]).contains(test)


def test_a_row_is_judged_on_the_truths_that_it_has(rng):
    pred = pb.from_normal(np.zeros((100, 2)), 1)
    region = pb.conformalize(pred, rng.normal(size=(100, 2))).apply(pred[:3])
    assert region.contains([[0, np.nan], [9, np.nan], [np.nan, np.nan]]).tolist() == [True, False, False]
