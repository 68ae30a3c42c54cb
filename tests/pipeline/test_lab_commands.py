"""`probot ui`, `serve`, `sweep`, `compare`, `reproduce` and `cache`, as real processes."""

import json
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from prefect.client.base import PrefectHttpxSyncClient

pytestmark = pytest.mark.slow

FORWARD = ["--set", "directions=forward"]


@pytest.fixture
def http():
    # Prefect's server answers 503 while SQLite is busy, and its own client then tries again.
    with PrefectHttpxSyncClient(
        raise_on_all_errors=False, trust_env=False, follow_redirects=True, timeout=60
    ) as client:
        yield client


def test_ui_serves_both_pages_on_loopback_and_shows_curves_while_training_goes_on(lab, first_runs, http):
    ui = lab.start("ui", "--mlflow-port", "0", "--prefect-port", "0", "--json")
    pages = json.loads(ui.until(lambda: ui.out.endswith("}\n") and ui.out))
    assert "<title>MLflow" in http.get(pages["mlflow"]).text
    assert "<title>Prefect" in http.get(pages["prefect"], headers={"accept": "text/html"}).text
    report = {"run_uuid": first_runs.results[0]["run_id"], "path": "report.html"}
    assert "<html" in http.get(f"{pages['mlflow']}/get-artifact", params=report).text
    sockets = [socket for child in ui.survivors() for socket in child.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    flows = f"{pages['prefect']}/api/flow_runs/count"
    assert http.post(flows, headers={"origin": "http://elsewhere.example"}).status_code == 403

    endless = ["--set", "model.epochs=1000000", "--set", "model.early_stop=never"]
    run = lab.start("run", "study.toml", *FORWARD, *endless)
    live = (
        "SELECT 1 FROM metrics JOIN runs USING (run_uuid) WHERE status = 'RUNNING' AND key LIKE 'train%loss'"
    )
    run.until(lambda: lab.query("mlflow", live))
    assert http.post(flows, json={"flow_runs": {"state": {"type": {"any_": ["RUNNING"]}}}}).json() == 1
    assert not any("server_process" in " ".join(child.cmdline()) for child in run.survivors())

    ui.process.send_signal(signal.SIGINT)
    ui.wait()
    assert http.post(flows).json() == 3  # the run still needs this server
    run.process.terminate()
    lab.wait_for(lambda: not run.running() and not lab.unfinished(), 60)


def test_serve_fires_retrains_on_a_changed_table_and_gates(lab, http):
    def write_table(seed):
        x, noise = np.random.default_rng(seed).normal(size=(2, 3000))
        pd.DataFrame({"x": x, "y": x + noise}).to_csv(lab.root / "new.csv", index=False)
        (lab.root / "new.csv").replace(lab.root / "field.csv")

    def runs():
        columns = "SELECT status, value FROM runs JOIN tags USING (run_uuid) WHERE end_time AND key = ?"
        return lab.query("mlflow", f"{columns} ORDER BY start_time", "stage.train_forward")[2:]

    write_table(0)
    small = [f"--set=model.{setting}" for setting in ("epochs=2", "hidden=[8]", "members=1")]
    serve = lab.start(
        "serve", "--table", "field.csv", "--targets", "y", "--interval", "3", "-o", "live", *small
    )
    assert serve.until(runs)[0][1].startswith("ran")
    assert serve.until(lambda: runs()[1:])[0][1].startswith("cached")
    write_table(1)
    serve.until(lambda: any("input changed" in how for _, how in runs()))
    assert {status for status, _ in runs()} == {"FINISHED"}

    api = re.search(r"PREFECT_API_URL=(\S+)", serve.err)[1]
    deployment = f"{api}/deployments/{http.get(f'{api}/deployments/name/probot-study/field').json()['id']}"
    untrained = {"gate": True, "settings": ["model.learning_rate=1e-9", "model.variance_floor=25"]}
    http.post(f"{deployment}/create_flow_run", json={"parameters": untrained}).raise_for_status()
    serve.until(lambda: "Failed. " in serve.err)
    assert "calibration gate is closed" in serve.err
    assert [status for status, _ in runs()].count("FAILED") == 1
    exported = json.loads((lab.root / "live/probot-run.json").read_text())["run_id"]
    assert lab.query("mlflow", "SELECT status FROM runs WHERE run_uuid = ?", exported) == [("FINISHED",)]
    assert "Completed. MLflow run " in serve.err and (lab.root / "live/forward.probot").exists()

    serve.process.send_signal(signal.SIGINT)
    serve.wait()
    lab.wait_for(lambda: not lab.unfinished(), 60)
    assert lab.query("prefect", "SELECT paused FROM deployment") == [(1,)]


def test_a_sweep_shares_its_simulations_and_is_ranked_compared_and_pruned(lab):
    grid = ["--grid", "model.epochs=1,20", "--grid", "model.loss=nll", "--set", "simulator.n_train=700"]
    command = lab.start("sweep", "study.toml", *FORWARD, *grid, "--json")
    sweep = command.json()
    points = sweep["points"]
    assert [point["settings"]["model.epochs"] for point in points] == [20, 1]
    assert [point["score"] for point in points] == [p["metrics"]["forward"]["validation_nll"] for p in points]
    assert sorted(point["stages"]["simulate"] for point in points) == ["cached", "ran"]
    nested = "SELECT run_uuid FROM tags WHERE key = 'mlflow.parentRunId' AND value = ?"
    assert {run for (run,) in lab.query("mlflow", nested, sweep["run_id"])} == {p["run_id"] for p in points}
    assert lab.unfinished() == []

    comparison = lab.start("compare", sweep["run_id"][:8], "--json").json()
    assert {name: set(values) for name, values in comparison["settings"].items()} == {
        "model.epochs": {"1", "20"}
    }
    assert set(comparison["metrics"]["forward/mae"]) == {
        point["metrics"]["forward"]["mae"] for point in points
    }

    asked = lab.start("cache", "--prune", "--forget", "line", "--json")
    pruned = asked.json()
    assert "unused simulations?" in asked.err
    assert "train_inverse" in [entry["stage"] for entry in pruned["removed"]]
    assert [entry["stage"] for entry in pruned["stages"] if not entry["used_by"]] == ["simulate"]
    assert all(Path(point["models"]["forward"]).exists() for point in points)
    pruned = lab.start("cache", "--prune", "--forget", "line", "--yes", "--json").json()
    assert [entry["stage"] for entry in pruned["removed"]] == ["simulate"]


def test_reproduce_computes_anew_and_names_what_changed(served_lab, first_runs):
    first = first_runs.results[0]
    (served_lab.root / "study.toml").unlink()
    same = served_lab.start("reproduce", first["run_id"], "--json").json()
    assert (same["matches"], same["changes"], same["metrics"]) == (True, [], first["metrics"])
    assert set(same["stages"].values()) == {"ran"}
    assert len(list(served_lab.workdir.stages.glob("simulate/*/"))) == 2

    (served_lab.root / "noise.py").write_text("SD = 0.2\n")
    told = served_lab.start("reproduce", first["run_id"][:8]).wait(code=1).out
    assert "do not match" in told
    assert "the code of noise" in told
    assert "the first stage with another output is simulate" in told
