import numpy as np
import pytest
import scoringrules as sr
from scipy import stats

import probot_lib as pb
from probot_lib.plots.spread import binned_errors

RNG = np.random.default_rng(0)
MEAN, SD = RNG.normal(size=(3000, 2)), RNG.uniform(0.5, 2, (3000, 2))
Y, NORMAL, PRED = RNG.normal(MEAN, SD), stats.norm(MEAN, SD), pb.from_normal(MEAN, SD)


def test_marginal_scores_agree_with_scoringrules():
    low, high = NORMAL.interval(0.8)
    pairs = [
        (pb.nll(PRED, Y), sr.logs_normal(Y, MEAN, SD).sum(1)),
        (pb.interval_score(PRED, Y, level=0.8), sr.interval_score(Y, low, high, 0.2)),
        (pb.pinball(PRED, Y, level=0.1), sr.quantile_score(Y, low, 0.1)),
        (pb.brier(PRED, Y, threshold=[0, 1]), sr.brier_score(1.0 * np.greater(Y, [0, 1]), NORMAL.sf([0, 1]))),
        (pb.sharpness(PRED, level=0.8), high - low),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_the_energy_score_is_the_fair_one():
    draws = np.random.default_rng(1).normal(size=(30, 40, 2))
    expected = sr.es_ensemble(Y[:40], draws.swapaxes(0, 1), estimator="fair")
    np.testing.assert_allclose(pb.energy_score(pb.from_samples(draws), Y[:40]), expected, atol=1e-6)
    one_missing = pb.energy_score(pb.from_samples(draws), Y[:40] * [1, np.nan])
    np.testing.assert_allclose(one_missing, pb.crps(pb.from_samples(draws), Y[:40])[:, 0], atol=1e-6)


def test_calibration_errors_at_known_values():
    above = pb.expected_calibration_error(pb.from_normal(MEAN + 100, SD), Y)
    np.testing.assert_allclose(above[["mean", "max"]], [[0.5, 0.95]] * 2)
    assert pb.expected_calibration_error(PRED, Y)["max"].max() < 0.03
    pooled = pb.from_samples(np.broadcast_to(Y[:100, None], (100, 100, 2)))
    np.testing.assert_allclose(pb.marginal_calibration_error(pooled, Y[:100]), 0, atol=1e-12)
    assert pb.marginal_calibration_error(pb.from_normal(MEAN + 1, SD), Y)["max"].min() > 0.2


def test_every_score_prefers_the_truth():
    right, wrong = (
        pb.score_summary(pred, Y[:600], exceed={"y1": 0.5})
        for pred in (PRED[:600], pb.from_normal(MEAN + 0.5, 1.5 * SD)[:600])
    )
    assert len(right) == 9 and all(right[name] < wrong[name] for name in right)
    with pytest.raises(pb.ProBotError, match="between 0 and 1"):
        pb.interval_score(PRED, Y, level=90)


def test_binned_errors_follow_a_right_sigma():
    sigma, rmse = binned_errors(SD.ravel(), (Y - MEAN).ravel())
    np.testing.assert_allclose(rmse, sigma, rtol=0.1)
