import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import probot_lib as pb
from probot_lib.predictive.local_map import LocalMap
from probot_lib.training.calibrate import calibrate


def hits(pred, y):
    return np.abs(pb.pit(pred, y)[:, 0] - 0.5) < 0.45


@pytest.mark.parametrize("neighbours", [0.08, None])
def test_local_recalibration_mends_each_region_and_global_does_not(uneven, neighbours):
    (x_cal, y_cal, flat_cal, _), (x, y, flat, _) = uneven(2000, 0), uneven(4000, 1)
    far, near = x["x2"].abs() > 4, x["x2"].abs() < 1
    local = hits(pb.recalibrate(flat_cal, y_cal, x=x_cal, neighbours=neighbours).apply(flat, x), y)
    overall = hits(pb.recalibrate(flat_cal, y_cal).apply(flat), y)
    assert local[far].mean() >= 0.85 and local[near].mean() <= 0.98
    assert overall[far].mean() < 0.8 and overall.mean() == pytest.approx(0.9, abs=0.02)


def test_a_right_model_gets_wide_neighbourhoods(uneven):
    x, y, _, exact = uneven(1500, 0)
    assert pb.recalibrate(exact, y, x=x).repair.share >= 0.25


def test_local_levels_are_the_epanechnikov_weighted_quantiles(rng):
    points, pit = rng.normal(size=(3000, 1)).astype("f4"), rng.random((3000, 1))
    pit = np.where(np.abs(points) < 0.2, pit**3, pit)
    found = LocalMap.fit(points, pit, np.ones(3000), 0.3, "inputs").at(np.zeros((1, 1), "f4"))
    distances = np.abs(points[:, 0])
    weights = (1 - (distances / np.sort(distances)[899]) ** 2).clip(min=0)
    shares = [weights[pit[:, 0] <= level].sum() / weights.sum() for level in found.base_levels[:, 0, 0]]
    np.testing.assert_allclose(shares, found.levels, atol=0.004)


def test_neighbours_that_all_tie_count_alike(rng):
    kind = pd.DataFrame({"kind": np.repeat(["a", "b"], 1500)})
    y, pred = rng.normal(0, np.repeat([1, 3], 1500)), pb.from_normal(np.zeros(3000), 2)
    mended = pb.recalibrate(pred, y, x=kind, neighbours=0.1).apply(pred[[0, -1]], kind.iloc[[0, -1]])
    np.testing.assert_allclose(mended.sd[:, 0], [1, 3], rtol=0.08)


def test_the_result_is_one_consistent_distribution(uneven):
    x, y, flat, _ = uneven(1000, 0)
    one = pb.recalibrate(flat, y, x=x, neighbours=0.2).apply(flat[:1], x[:1])
    grid = np.linspace(*one.quantile([1e-5, 1 - 1e-5])[:, 0, 0], 20_001)
    assert integrate.trapezoid(np.exp(one.log_prob(grid)), grid) == pytest.approx(1, abs=2e-3)
    assert one.cdf(one.quantile(0.2)).item() == pytest.approx(0.2)
    assert stats.kstest(one.cdf(one.sample(2000)[:, 0])[:, 0], "uniform").pvalue > 0.001


@pytest.mark.parametrize("form", ["draws", "quantiles"])
def test_another_tools_narrow_predictions_are_widened(rng, form):
    mean = rng.normal(0, 3, (4000, 1))
    y, levels = mean + rng.normal(size=mean.shape), np.array([0.1, 0.5, 0.9])
    pred = pb.from_samples(mean + rng.normal(0, 0.5, (30, 4000, 1)))
    if form == "quantiles":
        pred = pb.from_quantiles(mean + 0.5 * stats.norm.ppf(levels)[:, None, None], levels)
    mended = pb.recalibrate(pred[:2000], y[:2000]).apply(pred[2000:])
    assert hits(pred, y).mean() < 0.65 and hits(mended, y[2000:]).mean() == pytest.approx(0.9, abs=0.025)


def test_no_table_of_all_distances_is_made(rng):
    local = LocalMap.fit(
        rng.random((10_000, 1), "f4"), rng.random((10_000, 1)), np.ones(10_000), 0.1, "inputs"
    )
    tracemalloc.start()
    local.at(rng.random((2000, 1), "f4"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # that table would take 80 MB


@pytest.mark.parametrize("space", ["inputs", "hidden"])
def test_a_models_local_repair_works_and_is_saved(point_model, line, tmp_path, space):
    held_out, test = line(1500, 1), line(1500, 2)
    (model := point_model.recalibrate(held_out, held_out, space=space)).save(tmp_path / "m.probot")
    pred, far = pb.load(tmp_path / "m.probot").predict(test), test["b"].abs() > 0.8
    assert pred.summary().equals(model.predict(test).summary()) and len(model.predict(test[:0])) == 0
    assert hits(point_model.predict(test), test)[far].mean() < 0.75 < 0.84 < hits(pred, test)[far].mean()


def test_the_default_repairs_a_wrong_width_and_leaves_a_right_one(point_model, line, rng):
    x = line(500, 1)[["a", "b"]]
    pred, noise = point_model.predict(x), rng.normal(size=(500, 1))
    model = replace(point_model, repairs=[])
    assert calibrate(model, x, pred.mean + 1.3 * pred.sd * noise, seed=0).repairs
    assert not calibrate(model, x, pred.mean + pred.sd * noise, seed=0).repairs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbours": 80}, "a share"),
        ({"neighbours": 0.01}, "at least 10"),
        ({"method": "locale"}, "'local'"),
        ({"method": "global", "neighbours": 0.1}, "no neighbours"),
        ({"space": "hiden"}, "'hidden'"),
    ],
)
def test_bad_options_are_named(point_model, line, options, message):
    with pytest.raises(pb.ProBotError, match=message):
        point_model.recalibrate(line(100, 1), line(100, 1), **options)


def test_quantiles_of_a_normal_give_that_normal():
    levels = [0.95, 0.05]
    pred = pb.from_quantiles(stats.norm(3, 2).ppf(levels)[:, None], levels)
    np.testing.assert_allclose([pred.mean.item(), pred.sd.item()], [3, 2], rtol=1e-5)
    assert pred.log_prob([9.0]).item() == pytest.approx(stats.norm(3, 2).logpdf(9))
    for quantiles, wrong in (([[1.0], [1.0]], levels), ([[1.0], [2.0]], [5, 95]), ([[1.0]], levels)):
        with pytest.raises(pb.ProBotError):
            pb.from_quantiles(quantiles, wrong)
