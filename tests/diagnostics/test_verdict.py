from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import probot_lib as pb
from probot_lib.predictive.constants import WithConstants
from probot_lib.predictive.covariance import Diagonal
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.recording import Recording
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped


def evaluate(pred, y):
    return pb.evaluate(pred, y, samples=50)


def test_a_right_model_is_calibrated_and_its_metrics_match_scipy(normal_case):
    pred, y = normal_case()
    report = evaluate(pred, y)
    ranks = stats.norm.cdf(y, pred.mean, pred.sd)
    expected = {
        "mae": np.abs(pred.mean - y).mean(),
        "rmse": np.sqrt(np.square(pred.mean - y).mean()),
        "nll": -stats.norm.logpdf(y, pred.mean, pred.sd).sum(axis=1).mean(),
        "crps": pb.crps(pred, y).mean(),
        "pit_ks_max": max(stats.kstest(column, "uniform").statistic for column in ranks.T),
        "tarp_projection_ks": stats.kstest(pb.tarp_projection(pred, y), "uniform").statistic,
        "tarp_distance_ks": stats.kstest(pb.tarp_distance(pred, y, samples=50), "uniform").statistic,
        "coverage": ((ranks > 0.05) & (ranks < 0.95)).mean(),
    }
    assert report.calibrated is True
    assert report.headline == "Calibrated"
    assert {name: report.metrics[name] for name in expected} == pytest.approx(expected)
    assert report.metrics["baseline_nll"] == pytest.approx(
        stats.norm.entropy(0, y.std(axis=0)).sum(), abs=0.01
    )
    assert "mdsa" not in report.metrics


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"width": 1.1}, "y0 is too wide by"),
        ({"width": 0.9}, "y0 is too narrow by"),
        ({"bias": 0.15}, "y0 is biased high by"),
        ({"bias": -0.15}, "y0 is biased low by"),
        ({"rho": 0.95}, "the correlation of y0 and y1"),
    ],
)
def test_one_small_fault_among_nine_targets_is_named(fault, words, normal_case):
    report = evaluate(*normal_case(targets=9, **fault))
    assert report.calibrated is False
    assert report.headline.startswith(f"Miscalibrated: {words}")


@pytest.mark.parametrize("as_draws", [False, True])
@pytest.mark.parametrize(
    ("width", "bias", "kinds"),
    [(1.5, 0, {"too wide"}), (0.05, 0, {"too narrow"}), (1, 1, {"biased"}), (1, -20, {"biased"})],
)
def test_the_size_of_a_fault_is_measured(width, bias, kinds, as_draws, normal_case):
    pred, y = normal_case(3000, 1, width=width, bias=bias)
    fault = evaluate(pb.from_samples(pred.sample(1000)) if as_draws else pred, y).verdict.faults["y"]
    assert set(fault.kinds) == kinds
    assert fault.width == pytest.approx(width, rel=0.12)
    assert fault.bias == pytest.approx(bias, abs=0.1 / width)


def test_a_wrong_shape_is_not_called_a_wrong_width():
    y = np.random.default_rng(0).uniform(-1.6, 1.6, 5000)
    assert evaluate(pb.from_normal(0 * y, 1), y).verdict.faults["y"].kinds == ("wrong shape",)


def test_a_detectable_fault_need_not_matter(normal_case):
    report = evaluate(*normal_case(60_000, 1, width=1.03))
    assert (report.status, report.calibrated) == ("slightly off", False)
    assert "too little to matter" in report.headline


@pytest.mark.parametrize("targets", [1, 8])
def test_false_alarms_stay_rare_on_19_draws(targets):
    repeats, rng = 100, np.random.default_rng(0)
    cases = (rng.normal(size=(20, 100, targets)) for _ in range(repeats))
    alarms = sum(
        not pb.evaluate(pb.from_samples(c[1:]), c[0], seed=s).calibrated for s, c in enumerate(cases)
    )
    assert alarms <= stats.binom.ppf(0.99, repeats, 0.05)


def test_a_bias_is_caught_whatever_the_units():
    rng = np.random.default_rng(0)
    sd = np.array([0.05, 5e-5])
    mean = [1000, 0] + rng.random((2000, 2)) * [1, 1e-3]
    report = evaluate(pb.from_normal(mean + sd, sd), mean + sd * rng.normal(size=mean.shape))
    assert list(report.tests["result"][:2]) == ["biased", "biased"]


@pytest.mark.parametrize("rows", [1, 2, 4, 20])
def test_few_rows_earn_no_pass(rows, normal_case):
    report = evaluate(*normal_case(rows))
    assert (report.status, report.calibrated) == ("too few rows", False)
    assert str(report).startswith("Too few rows to tell")


def test_few_rows_can_still_show_a_gross_fault(normal_case):
    assert evaluate(*normal_case(20, bias=5)).status == "miscalibrated"


@pytest.mark.parametrize("as_draws", [False, True])
def test_the_prior_is_not_praised_even_when_no_simple_fit_matches_it(as_draws):
    angles = torch.linspace(0, 6, 12, dtype=torch.float64)
    ring = torch.stack([angles.cos(), angles.sin()], 1)[..., None].expand(-1, -1, 2000)
    prior = Mixture(0 * ring[:, 0] - np.log(12), ring, Diagonal(0 * ring - 4))
    pred = pb.Prediction.of(prior, ["a", "b"])
    report = evaluate(pb.from_samples(pred.sample(99, seed=1)) if as_draws else pred, pred.sample(1)[0])
    assert report.calibrated and not report.informative
    assert report.headline.startswith("Uninformative")
    assert report.metrics["crps_skill" if as_draws else "nll_gain"] == pytest.approx(0, abs=0.01)


def test_the_gain_is_the_mutual_information():
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    report = evaluate(pb.from_normal(x, 0.01), x + 0.01 * noise)
    assert report.metrics["nll_gain"] == pytest.approx(np.log(100), abs=0.05)


def test_one_wild_row_does_not_make_a_model_uninformative(normal_case):
    pred, y = normal_case(2000)
    sd = pred.sd
    sd[0] = 1e-4
    report = evaluate(pb.from_normal(pred.mean, sd), y)
    assert report.metrics["nll_gain"] < 0
    assert report.informative


@pytest.mark.filterwarnings("error")
def test_a_truth_held_impossible_is_counted(normal_case):
    logs, y = normal_case(500, 1)
    y = np.r_[[[-1.0]], np.exp(y[1:])]
    report = evaluate(pb.Prediction.of(Warped(logs.distribution, [Warp(log=True)]), ["a"]), y)
    assert report.metrics["nll"] == np.inf
    assert report.informative and "holds impossible: 1." in str(report)


def test_draws_get_no_nll_but_a_gain(normal_case):
    pred, y = normal_case(500)
    report = evaluate(pb.from_samples(pred.sample(19)), y)
    assert not {"nll", "nll_gain"} & set(report.metrics)
    assert report.informative and "CRPS gain" in str(report)


def test_gaps_unanswered_rows_and_constants_are_left_out_and_counted(normal_case):
    varying, y = normal_case(1000, 3)
    constants = torch.tensor([np.nan, np.nan, np.nan, 7.0], dtype=torch.float64)
    pred = pb.Prediction.of(WithConstants(varying.distribution, constants), ["a", "b", "unseen", "fixed"])
    pred = replace(pred, answered=np.arange(1000) >= 10, constant=np.array([False, False, False, True]))
    y = pd.DataFrame({"fixed": 7.0, "b": y[:, 1], "unseen": np.nan, "a": y[:, 0]})
    y.loc[:9, "a"], y.loc[10:14, "a"], y.loc[:969, "b"] = 1e9, np.nan, np.nan
    report = evaluate(pred, y)
    text = " ".join(str(report).split())
    assert report.calibrated
    assert list(report.tests["rows"]) == [985, 30, 985, 985]
    assert report.metrics["mae"] < 1 and np.isfinite(list(report.metrics.values())).all()
    for remark in ("no answer: 10.", "of a truth: 5.", "tested: fixed.", "tested: unseen.", "tell for b."):
        assert remark in text


def test_whole_numbers_are_spread_before_they_are_ranked():
    y = np.random.default_rng(0).normal(0, 1, 4000).round()
    plain = pb.from_normal(0 * y, np.sqrt(1 + 1 / 6))  # rounding and spreading each add 1/12
    assert not evaluate(plain, y).calibrated
    report = evaluate(replace(plain, recording=Recording([[]], [1.0], [Warp()])), y)
    assert report.calibrated
    assert report.metrics["mae"] == pytest.approx(np.abs(y).mean())


def test_positive_targets_get_relative_errors():
    y = np.random.default_rng(0).lognormal(size=(100, 2)) - [0, 1]
    report = evaluate(pb.from_normal(2 * y, 1), y)
    assert (report.metrics["mdsa"], report.metrics["sspb"]) == pytest.approx((100, 100))
    assert list(report.targets["mdsa"].notna()) == [True, False]


def test_a_fault_is_found_among_200_targets(normal_case):
    report = evaluate(*normal_case(500, 200, bias=0.5))
    assert list(report.tests.query("result != 'passes'")["of"]) == ["y0"]
    assert len(str(report).splitlines()) < 40


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (np.full((5, 2), np.nan), "Nothing to"),
        (np.full((5, 2), np.inf), "infinite"),
        (np.ones((4, 2)), "4 rows"),
    ],
)
def test_unusable_truths_are_refused(truth, message, normal_case):
    with pytest.raises(pb.ProBotError, match=message):
        evaluate(normal_case(5)[0], truth)


def test_an_array_is_no_prediction():
    with pytest.raises(pb.ProBotError, match="from_samples"):
        pb.evaluate(np.ones((3, 1)), np.ones(3))
