"""`probot run`, as real processes."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probot_lib as pb
from probot_lib.pipeline.tracker import MlflowClient, own_uri

pytestmark = pytest.mark.slow


def ran(result):
    return {name for name, state in result["stages"].items() if state == "ran"}


def recorded(lab, run_id):
    """All that MLflow holds on a run, read as a user's own client would."""
    client = MlflowClient(own_uri(lab.workdir))
    run = client.get_run(run_id)
    curve = client.get_metric_history(run_id, "train_inverse/val_loss")
    folders = ("", "forward", "inverse", "inverse/model")
    return {
        "status": run.info.status,
        "params": run.data.params,
        "metrics": run.data.metrics,
        "curve": sorted((point.step, point.value) for point in curve),
        "artifacts": {item.path for folder in folders for item in client.list_artifacts(run_id, folder)},
    }


def test_two_first_runs_at_once_share_their_work_and_leave_nothing_behind(first_runs):
    one, other = first_runs.results
    assert one["metrics"] == other["metrics"]
    assert ran(one).isdisjoint(ran(other))
    assert ran(one) | ran(other) == set(one["stages"]) >= {"simulate", "train_forward", "train_inverse"}
    assert first_runs.unfinished() == []


def test_prefect_shows_each_stage_as_completed_or_cached(first_runs):
    states = first_runs.query("prefect", "SELECT state_name, count(*) FROM task_run GROUP BY 1")
    assert dict(states) == dict.fromkeys(["Cached", "Completed"], len(first_runs.results[0]["stages"]))


def test_a_run_has_one_name_in_prefect_and_mlflow(first_runs):
    names = first_runs.query("mlflow", "SELECT name FROM runs ORDER BY 1")
    assert names == first_runs.query("prefect", "SELECT name FROM flow_run ORDER BY 1")


def test_only_stage_lines_are_printed(first_runs):
    lines = [line for command in first_runs.commands for line in command.err.splitlines()]
    expected = r"\w+ +ran +[\d.]+ s  not cached yet|First run in .*|(a simulator that talks)*"
    assert [line for line in lines if not re.fullmatch(expected, line)] == []


def test_the_metrics_are_those_of_the_saved_model_on_the_test_rows(first_runs):
    result = first_runs.results[0]
    rows = pd.read_parquet(next(first_runs.workdir.stages.glob("simulate/*/test.parquet")))
    pred = pb.load(result["models"]["inverse"]).predict(rows)
    assert result["metrics"]["inverse"]["mae"] == pytest.approx(
        np.abs(pred.mean[:, 0] - rows["slope"]).mean()
    )
    draws = pred.sample(100, seed=0)
    assert 0 <= draws.min() < draws.max() <= 1  # the prior's bounds


def test_mlflow_holds_the_whole_run(first_runs):
    result = first_runs.results[0]
    run = recorded(first_runs, result["run_id"])
    history = pd.read_csv(next(first_runs.workdir.stages.glob("train_inverse/*/history.csv")))
    assert run["status"] == "FINISHED"
    assert run["params"]["model.hidden"] == "[8]"
    assert "chosen.forward.learning_rate" in run["params"]
    assert run["metrics"]["forward/nll"] == result["metrics"]["forward"]["nll"]
    np.testing.assert_allclose(run["curve"], history[["epoch", "val_loss"]])
    assert run["artifacts"] >= {"report.html", "forward/model.probot", "inverse/model/MLmodel"}
    assert any(name.endswith(".png") for name in run["artifacts"])


def test_a_moved_folder_reruns_from_its_cache_with_no_torch_and_records_as_much(lab, first_runs):
    first = first_runs.results[0]
    lab.env["PYTHONPROFILEIMPORTTIME"] = "1"
    command = lab.start("run", lab.root / "study.toml", "--workdir", lab.root, "--json", cwd=lab.root.parent)
    result = command.json()
    assert ran(result) == set()
    assert re.search(r"\| +mlflow$", command.err, re.M)
    assert not re.search(r"\| +(torch|matplotlib)$", command.err, re.M)
    assert Path(result["report"]).is_relative_to(lab.root)
    assert recorded(lab, result["run_id"]) == recorded(first_runs, first["run_id"])
    assert not list(first_runs.workdir.mlruns.rglob(result["run_id"]))
    [[artifacts]] = lab.query("mlflow", "SELECT artifact_uri FROM runs WHERE run_uuid = ?", first["run_id"])
    assert artifacts.startswith(lab.root.as_uri())
    assert recorded(lab, first["run_id"]) == recorded(first_runs, first["run_id"])
    assert lab.unfinished() == []


def test_a_change_reruns_only_what_depends_on_it(served_lab, first_runs):
    models = [Path(path).relative_to(first_runs.root) for path in first_runs.results[0]["models"].values()]
    (served_lab.root / models[0]).write_bytes(b"cut short")
    changes = ["--set", "diagnostics.samples=30", "--set", "compute.workers=1", "--refresh", "train_inverse"]
    result = served_lab.run("study.toml", *changes)
    assert result["reasons"] == {
        "calibrate_forward": "output damaged",
        "train_inverse": "refresh asked",
        **dict.fromkeys(["tarp_forward", "tarp_inverse"], "settings changed: samples"),
        **dict.fromkeys(["report_forward", "report_inverse"], "input changed: parts"),
        "page": result["reasons"]["page"],
    }
    assert (served_lab.root / models[0]).read_bytes() == (first_runs.root / models[0]).read_bytes()


def test_a_failing_simulator_gives_one_screen_and_a_failed_run(served_lab):
    (served_lab.root / "noise.py").write_text("SD = -1\n")  # only a module that the simulator imports
    command = served_lab.start("run", "study.toml", "--json").wait(code=1)
    message = command.err[command.err.index("Error: ") :]
    assert "scale < 0" in message
    assert len(message.splitlines()) < 24
    assert "prefect" not in command.err
    assert command.out == ""
    assert served_lab.query("mlflow", "SELECT status FROM runs ORDER BY start_time")[-1] == ("FAILED",)


FROM_PYTHON = """
import json, os
before = dict(os.environ)
from probot_lib.flows.study import run_study
assert not {"DO_NOT_TRACK", "MLFLOW_DISABLE_TELEMETRY"} & (os.environ.keys() - before.keys())
table = {"path": "wells.csv", "targets": "depth [m]", "group": "site", "weights": "w"}
columns = {"bounds": {"depth [m]": [0, float("inf")]}, "missing": {"depth [m]": -999}}
model = {"epochs": 2, "hidden": [8], "members": 1}
print(json.dumps(run_study(settings={"table": table, "columns": columns, "model": model}, workdir="state")))
"""


def test_the_flow_runs_a_table_from_python_and_accounts_for_what_it_leaves_out(lab):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    table = pd.DataFrame({"id": range(300), "site": np.arange(300) // 10, "x": x, "<b>": 1, "w": 1.0})
    table["depth [m]"] = np.exp(x + rng.normal(0, 0.1, 300))
    table.loc[:6, "depth [m]"], table.loc[20:22, "w"] = np.nan, 0
    table.to_csv(lab.root / "wells.csv", index=False)
    (lab.root / "script.py").write_text(FROM_PYTHON)
    shutil.copytree(lab.workdir.prefect, lab.root / "state/data/prefect")
    lab.env["MLFLOW_TRACKING_URI"] = own_uri(lab.workdir).replace(
        "mlflow.db", "./mlflow.db"
    )  # the user's own
    command = lab.spawn(sys.executable, "script.py")
    result = command.json()

    assert pb.load(result["models"]["forward"]).inputs == ["x"]
    assert list(result["models"]) == ["forward"]
    page = " ".join(re.sub(r"<[^>]*>", " ", Path(result["report"]).read_text()).split())
    for told in (
        "No target has a value 7",
        "Weight 0 3",
        "id row numbers",
        "&lt;b&gt; constant",
        "In the table 300",
    ):
        assert told in page
    parts = [pd.read_parquet(path) for path in lab.root.glob("state/data/stages/split/*/*.parquet")]
    assert sum(map(len, parts)) == 290
    assert sum(part["site"].nunique() for part in parts) == 30
    assert lab.query("mlflow", "SELECT status FROM runs WHERE run_uuid = ?", result["run_id"]) == [
        ("FINISHED",)
    ]
    assert not (lab.root / "state/mlruns/mlflow.db").exists()
    assert command.survivors() == []
