"""A study's correction, its verdict, and the posterior of its observed data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from scipy import stats

import probot_lib as pb
from probot_lib.cli.app import exit_code
from probot_lib.flows.plan import plan
from probot_lib.pipeline.stages.correct import correct
from probot_lib.pipeline.stages.load_observed import load_observed
from probot_lib.pipeline.stages.observed import observed
from probot_lib.pipeline.stages.page import page
from probot_lib.pipeline.stages.posterior import posterior
from probot_lib.pipeline.study import load_study
from probot_lib.pipeline.tracker import own_uri
from probot_lib.simulators.priors import PriorEntry
from probot_lib.tasks.dataset import Dataset

NAME = "<b>$a$"
TINY = {"hidden": [8], "members": 1, "components": 1, "steps": 200, "recalibrate": "never"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"observed.together": True}, "either a `path` or `values`"),
        ({"observed.values": [1.0], "directions": "inverse"}, "both directions"),
        ({"observed.values": [1.0], "observed.prior.U": {"normal": [0, 1]}}, "Did you mean 'u'"),
        ({"observed.path": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_mistake_in_the_study_is_named_before_any_work(settings, message):
    with pytest.raises(pb.ProBotError, match=message):
        list(plan(load_study("polynomial", settings), Dataset(), str))


@pytest.mark.parametrize("values", [[1, 2], [[1, 2]], {"b": 2, "a": 1}, {"a": [1], "b": [2]}, "file"])
def test_every_form_of_the_data_is_the_same_data(values, tmp_path):
    (tmp_path / "seen.csv").write_text("note,b,a\nfirst,2,1\n")
    load_observed(tmp_path, tmp_path / "seen.csv" if values == "file" else values, "", ["a", "b"])
    assert pd.read_parquet(tmp_path / "observed.parquet").to_dict("list") == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("values", "message"),
    [([1], "Expected 2"), ([[1, 2], [3]], "one length"), ({"a": 1}, "no column 'b'"), ({"A": 1}, "mean 'a'")],
)
def test_data_of_the_wrong_shape_is_refused(values, message, tmp_path):
    with pytest.raises(pb.ProBotError, match=message):
        load_observed(tmp_path, values, "", ["a", "b"])


def test_the_content_of_the_file_is_keyed_and_only_by_the_stage_that_reads_it(tmp_path):
    def recipes(text):
        (tmp_path / "seen.csv").write_text(text)
        study = load_study("polynomial", {"observed.path": str(tmp_path / "seen.csv")})
        return {stage.name: stage.recipe() for stage in plan(study, Dataset(), str)}

    before, after = recipes("x1\n1\n"), recipes("x1\n2\n")
    assert [name for name in before if before[name] != after[name]] == ["load_observed"]


@pytest.fixture(scope="module")
def corrected(tmp_path_factory):
    """θ ~ N(0, 1) and x = θ + N(0, 1), with an inverse model that learnt from shifted parameters."""
    folder, rng = tmp_path_factory.mktemp("corrected"), np.random.default_rng(0)
    rows = pd.DataFrame({NAME: (theta := rng.normal(size=8500)), "x": rng.normal(theta)})
    rows[:500].to_parquet(folder / "rows.parquet")
    theta, data = rows[[NAME]][500:], rows[["x"]][500:]
    pb.fit(theta, data, **TINY).save(folder / "forward")
    pb.fit(data, theta + 0.6, **TINY).save(folder / "inverse")
    prior = {NAME: PriorEntry({"normal": [0, 1]})}
    correct(folder, folder / "forward", folder / "inverse", [folder / "rows.parquet"], prior, 0)
    return folder


def observe(corrected, folder, values, *, prior=None, together=False):
    load_observed(folder, {"x": values}, "", ["x"])
    observed(folder, corrected / "pair.zip", folder / "observed.parquet", prior or {}, together, 2000, 0)
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.slow
def test_the_verdict_is_on_the_corrected_posterior(corrected, tmp_path):
    inverse, rng = pb.load(corrected / "model.probot"), np.random.default_rng(1)
    rows = pd.DataFrame({NAME: (theta := rng.normal(size=400)), "x": rng.normal(theta)})
    rows.to_parquet(tmp_path / "test.parquet")
    posterior(tmp_path, corrected / "pair.zip", corrected / "params.json", tmp_path / "test.parquet", 120, 0)
    findings = json.loads((tmp_path / "findings.json").read_text())
    assert inverse.notes["correction"]["strength"] >= 0.8
    assert findings["calibrated"] and "120 of the 400 test rows" in findings["sentences"][0]
    assert pb.evaluate(inverse.predict(rows[:120]), rows[:120]).status == "miscalibrated"


@pytest.mark.slow
def test_each_observation_gets_its_posterior_or_its_flag(corrected, tmp_path):
    usual, far, gap = observe(corrected, tmp_path, [1.0, 40.0, np.nan])
    assert (usual["method"], usual["outside"], usual["misfit"]) == ("corrected", False, False)
    assert (far["method"], far["outside"], far["misfit"], gap["answered"]) == ("inverse", True, True, False)
    draws = pd.read_parquet(tmp_path / "draws.parquet").loc[0, NAME]
    assert stats.kstest(draws, stats.norm(0.5, 0.5**0.5).cdf).statistic < 0.08
    assert pd.read_csv(tmp_path / "summary.csv")[f"{NAME}_mean"][0] == pytest.approx(draws.mean())
    page(tmp_path, "title", {}, observed=[tmp_path / "findings.json"])
    html = (tmp_path / "report.html").read_text()
    assert "Unlike anything simulated" in html and html.count("<img") == 4 and "<b>" not in html


@pytest.mark.slow
def test_observations_join_under_a_new_prior(corrected, tmp_path):
    prior = {NAME: PriorEntry({"normal": [-1, 0.5]})}
    [joint] = observe(corrected, tmp_path, [0.0, 1.0, 1.0, 2.0], prior=prior, together=True)
    assert [joint["parameters"][NAME][key] for key in ("mean", "sd")] == pytest.approx([0, 8**-0.5], abs=0.06)


@pytest.mark.slow
def test_the_command_gives_the_corrected_posterior_of_a_pair(corrected, tmp_path, capsys, monkeypatch):
    def predict(model):
        arguments = [corrected / model, tmp_path / "seen.csv", "-o", tmp_path / "out.csv", "--keep", "id"]
        assert exit_code(["predict", *map(str, arguments)]) == 0
        return pd.read_csv(tmp_path / "out.csv", index_col="id"), capsys.readouterr().err

    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "seen.csv").write_text("id,x\nusual,1\nfar,40\ngap,\n")
    answers, told = predict("pair.zip")
    assert answers["method"].tolist() == ["corrected", "inverse", "inverse"]
    assert answers.loc["usual", [f"{NAME}_mean", f"{NAME}_sd"]].tolist() == pytest.approx(
        [0.5, 0.71], abs=0.12
    )
    assert answers["outside"].tolist() == [False, True, True] and "alone" not in told
    answers, told = predict("model.probot")
    assert answers.loc["usual", f"{NAME}_mean"] > 0.9 and "the inverse model alone" in told


@pytest.mark.slow
def test_new_observed_data_reruns_only_its_own_stages(served_lab):
    (served_lab.root / "seen.csv").write_text("x1\n0.7\n")
    result = served_lab.run("study.toml", "--set", "observed.path=seen.csv", "-o", "out")
    assert Path(result["observed"]["plots"][0]) == served_lab.root / "out/corner_0.png"
    assert set(result["reasons"]) == {"load_observed", "observed", "page"}
    [told], pair = result["observed"]["posteriors"], pb.load_pair(result["posterior"]["pair"])
    assert told["parameters"]["slope"]["mean"] == pytest.approx(pair.posterior([0.7]).mean[0, 0])
    assert pb.load(result["models"]["inverse"]).notes["correction"] == pair.correction.model_dump()
    assert ("posterior" in result["verdicts"]) == (result["posterior"]["method"] == "corrected")
    assert "Predictive check of observation 0" in Path(result["report"]).read_text()
    client = MlflowClient(own_uri(served_lab.workdir))
    artifacts = {item.path for item in client.list_artifacts(result["run_id"], "observed")}
    assert artifacts >= {"observed/draws.parquet", "observed/summary.csv", "observed/corner_0.png"}
    assert client.get_run(result["run_id"]).data.metrics["observed/predictive_p_min"] == told["predictive_p"]
