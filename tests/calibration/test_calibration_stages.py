import json

import pandas as pd
import pytest

import probot_lib as pb
from probot_lib.calibration.settings import CalibrationSettings
from probot_lib.flows.plan import plan
from probot_lib.pipeline.calibration import _share_out
from probot_lib.pipeline.stage import File
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import load_study
from probot_lib.tasks.dataset import Dataset
from probot_lib.tasks.stage import Job

STUDY = {
    "table": {"path": "rows.parquet", "targets": "y"},
    "model": {"loss": "mse", "hidden": [16], "members": 1, "steps": 100},
    "calibration": {
        "method": "local",
        "conformal": "cqr",
        "group": "kind",
        "flags": ["density"],
        "rows": 0.4,
    },
    "diagnostics": {"samples": 20, "group": "kind", "exceed": {"y": 0.5}},
}


def test_a_study_reaches_every_repair_and_measure(line, tmp_path):
    line(3500, 0).to_parquet(tmp_path / "rows.parquet")
    data, store = (
        Dataset(File.of(tmp_path / "rows.parquet"), ["a", "b", "kind"], ["y"]),
        Store(tmp_path / "stages"),
    )
    done = {}
    for stage in plan(load_study(None, STUDY), data, lambda name: lambda **news: None):
        if stage.name != "package_forward":
            done[stage.name] = Job(stage, store, type(stage).build).run(list(done.values()))
    metrics = {
        k: v
        for out in done.values()
        if "metrics.json" in out.files
        for k, v in out.read_json("metrics.json").items()
    }
    assert metrics["calibration_rows"] > 1000 and metrics["conformal_coverage"] == pytest.approx(
        0.9, abs=0.04
    )
    assert metrics["pit_ks_max"] < metrics["pit_ks_max_before"] and metrics["outside"] < 0.03
    assert {"energy", "brier", "local_coverage_error", "unusual_by_typicality"} <= set(metrics)
    assert "kind = far" in json.dumps(done["report_forward"].read_json("findings.json")["regions"])
    assert (
        "conformal.png" in done["conformal_forward"].files and "novelty.png" in done["novelty_forward"].files
    )
    assert pb.load(done["calibrate_forward"]["model.probot"].path).ordinary.flags == ["density"]


def test_regions_get_rows_and_groups_that_the_repair_never_saw(point_model):
    rows = pd.DataFrame({"site": range(600)}) // 3
    one, other = _share_out(point_model, rows, CalibrationSettings(conformal="split"), "site", 0)
    assert len(one) == len(other) == 300 and set(one["site"]).isdisjoint(other["site"])


@pytest.mark.parametrize("change", ["calibration.level=0.8", "calibration.neighbours=0.1"])
def test_a_setting_with_no_effect_is_refused(change):
    with pytest.raises(pb.ProBotError, match="no effect without"):
        load_study("polynomial", [change])


def test_a_wrong_column_is_refused_before_training(tmp_path):
    with pytest.raises(pb.ProBotError, match="Did you mean 'kinds'"):
        next(plan(load_study(None, STUDY), Dataset(File(tmp_path, ""), ["kinds"], ["y"]), str))


def test_a_new_level_trains_nothing_again():
    plans = [
        plan(
            load_study("heteroscedastic", ["calibration.conformal=cqr", f"calibration.level={level}"]),
            Dataset(),
            str,
        )
        for level in (0.8, 0.9)
    ]
    assert {old.name for old, new in zip(*plans, strict=True) if old.recipe() != new.recipe()} == {
        "calibrate_forward"
    }
