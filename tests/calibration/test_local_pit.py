import numpy as np
import pytest

import probot_lib as pb


def test_a_model_that_passes_overall_fails_by_region(rng):
    x = rng.uniform(-1, 1, (3000, 2))
    y = 3 * x[:, 1] + np.sign(x[:, 0]) * np.abs(rng.normal(size=3000))  # exactly normal overall
    report = pb.evaluate(pb.from_normal(3 * x[:, 1], 1), y, x=x, samples=50)
    assert report.calibrated and report.headline == "Calibrated overall, but not in every region"
    assert "biased" in report.local.ranked["result"].iloc[0]


def test_a_right_model_seldom_fails_in_any_region(uneven):
    cases = (uneven(500, seed) for seed in range(40))
    assert sum(not pb.local_pit(exact, y, x, group=x["x2"] > 0).calibrated for x, y, _, exact in cases) <= 2


def test_groups_are_named_and_scarce_ones_left_out(uneven):
    x, y, flat, _ = uneven(3000, 0)
    x["band"] = np.select(
        [x["x2"].abs() > 4, x["x2"].abs() < 1, x.index < 10], ["far", "near", "rare"], "mid"
    )
    table = pb.local_pit(flat, y, x, group="band").table.set_index("region")
    assert table.loc[["band = far", "band = near"], "result"].tolist() == ["too narrow", "too wide"]
    assert table.loc["band = far", "coverage"] == pytest.approx(0.73, abs=0.04)
    assert "band = rare" not in table.index and table["rows"].filter(like="part").tolist() == [600] * 6


def test_regions_do_not_depend_on_units(uneven):
    x, y, flat, _ = uneven(600, 0)
    plain, scaled = (pb.local_pit(flat, y, inputs).table for inputs in (x, x * [1e6, 1e-3] + [0, 5]))
    np.testing.assert_allclose(plain["ks"], scaled["ks"], atol=0.01)


def test_before_and_after_are_shown_and_labels_stay_text(uneven, tmp_path):
    (x_cal, y_cal, flat_cal, _), (x, y, flat, _) = uneven(800, 0), uneven(800, 1)
    after = pb.recalibrate(flat_cal, y_cal, x=x_cal, neighbours=0.1).apply(flat, x)
    report = pb.evaluate(after, y, x=x, group=np.where(x["x1"] > 0, "<b>$a_$", "b"), before=flat, samples=50)
    page = report.save(tmp_path).read_text()
    assert report.metrics["pit_ks_max"] < 0.06 < report.metrics["pit_ks_max_before"]
    assert "90% coverage before" in page and "&lt;b&gt;$a_$" in page
    assert {"reliability", "sigma", "local_pit", "misses"} <= {path.stem for path in tmp_path.glob("*.png")}


def test_mismatched_rows_are_refused(uneven):
    x, y, flat, _ = uneven(200, 0)
    for options in ({"x": x[:100]}, {"group": [1, 2]}, {"x": x, "group": "x3"}, {}):
        with pytest.raises(pb.ProBotError):
            pb.local_pit(flat, y, **options)
