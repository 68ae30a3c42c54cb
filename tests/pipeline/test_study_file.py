"""Study files, overrides, grids, and the mistakes that the command line refuses before it starts anything."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probot_lib.cli.app import exit_code
from probot_lib.errors import ProBotError
from probot_lib.flows.plan import plan
from probot_lib.flows.study import check_refresh
from probot_lib.pipeline.facts import settings_of
from probot_lib.pipeline.grid import expand, rank, score_names
from probot_lib.pipeline.overrides import parse_value
from probot_lib.pipeline.study import load_study
from probot_lib.pipeline.tracker import open_tracker
from probot_lib.pipeline.workdir import Workdir
from probot_lib.tasks.dataset import Dataset

TABLE = ["table.path=t.csv", "table.targets=y"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("8", 8),
        ("huber", "huber"),
        ("[8, 8]", [8, 8]),
        ("[a, b.1]", ["a", "b.1"]),
        ("[0,inf]", [0, math.inf]),
        ("false", False),
        ("{u = 99}", {"u": 99}),
    ],
)
def test_values_are_toml_and_words_need_no_quotes(text, value):
    assert parse_value(text) == value


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\x7f"), min_size=1), min_size=1, unique=True
    )
)
def test_any_column_names_survive_an_override(names):
    assignment = f"table.targets={json.dumps(names, ensure_ascii=False)}"
    assert load_study(None, [TABLE[0], assignment]).table.targets == names


def test_overrides_reach_columns_with_dots_in_their_names():
    study = load_study(None, [*TABLE, "columns.bounds.Chla.1=[0,inf]", "columns.log=Chla.1"])
    assert (study.columns.bounds, study.columns.log) == ({"Chla.1": (0, math.inf)}, ["Chla.1"])
    assert (study.name, study.directions) == ("t", ["forward"])


def test_a_direction_adds_to_the_shared_model_settings():
    study = load_study("polynomial", ["model.preset=probot", "model.epochs=7", "inverse.components=9"])
    chosen = [(study.model_for(d).components, study.model_for(d).epochs) for d in ("forward", "inverse")]
    assert chosen == [(5, 7), (9, 7)]
    assert load_study(None, json.loads(study.model_dump_json())) == study


def test_paths_are_relative_to_a_file_that_windows_may_have_saved(tmp_path):
    (tmp_path / "lake.toml").write_bytes('\ufeff[table]\r\npath = "é.csv"\r\ntargets = ["y"]\r\n'.encode())
    (tmp_path / "é.csv").touch()
    study = load_study(tmp_path / "lake.toml")
    assert (study.name, study.table.locate(study.folder)) == ("lake", tmp_path / "é.csv")


def test_any_parameter_name_can_be_logged():
    logged = settings_of(load_study("polynomial", {"prior.mass [kg]": {"normal": [0, 1]}}))
    assert logged["prior.parameter 3"] == '{"mass [kg]": {"normal": [0.0, 1.0]}}'


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ("inverse.components=3", {"train_inverse"}),
        ("model.recalibrate=never", {"calibrate_forward", "calibrate_inverse"}),
        ("diagnostics.samples=5", {"tarp_forward", "tarp_inverse"}),
        ("compute.device=cpu", set()),
        ("model.activation=silu", set()),  # the default, spelled out
    ],
)
def test_a_setting_reaches_only_the_stages_that_use_it(change, stages):
    before, after = (plan(load_study("polynomial", changes), Dataset(), str) for changes in ([], [change]))
    differing = {old.name for old, new in zip(before, after, strict=True) if old.recipe() != new.recipe()}
    assert differing == stages


def test_refresh_takes_only_stages_of_the_study():
    check_refresh(load_study("polynomial"), ["simulate", "train", "pit_inverse", "all"])
    with pytest.raises(ProBotError, match="Did you mean 'train_forward'"):
        check_refresh(load_study(None, TABLE), ["train_foward"])


def test_a_folder_whose_path_mlflow_would_misread_is_refused(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(ProBotError, match="Rename"):
        open_tracker(Workdir(tmp_path / "why?"))
    assert list(tmp_path.iterdir()) == []


def test_a_grid_is_every_combination():
    points = expand("polynomial", ["seed=4"], ["model.hidden=[8],[8,8]", "model.loss=nll,huber"])
    assert [(study.model.hidden, study.model.loss, study.seed) for _, study in points] == [
        (hidden, loss, 4) for hidden in ([8], [8, 8]) for loss in ("nll", "huber")
    ]


def test_points_are_ranked_on_validation_rows_with_failures_last():
    def point(validation, test):
        return {"metrics": {"forward": {"validation_nll": validation, "nll": test}}}

    points = [{"error": "diverged"}, point(2.0, -9.0), point(None, 0.0), point(1.0, 9.0)]
    ranked = rank(points, score_names("validation_nll", ["forward"]))
    assert [point["score"] for point in ranked] == [1.0, 2.0, None, None]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("run", "Name a study file or an example"),
        ("run polynomal", "Did you mean 'polynomial'?"),
        ("run t.csv", "use --table and --targets"),
        ("run polynomial --set model.componets=3", "Did you mean 'components'?"),
        ("run polynomial --set model.components=many", "model.components: Input should be a valid integer"),
        ("run polynomial --set seed", "key=value"),
        ("run polynomial --set seed.x=1", "seed is a value"),
        ("run polynomial --set diagnostics.samples=100000000", "less than or equal to"),
        ("run polynomial --table t.csv --targets y", "not both"),
        ("run --table tt.csv --targets y", "Did you mean 't.csv'?"),
        ("run --table t.csv --targets y --inputs x,y", "'y' is named twice"),
        ("sweep polynomial --grid model.epochs=1,0", "model.epochs"),
        ("sweep polynomial --grid model.epochs=1,2 --by nll", "ranked on validation rows"),
        ("sweep polynomial --grid compute.workers=1,2", "Give it with --set"),
        ("serve polynomial --cron daily-ish", "--cron cannot be daily-ish"),
        ("serve polynomial --interval soon", "--interval cannot be soon"),
        ("compare", "There are no runs"),
        ("reproduce abc", "There are no runs"),
    ],
)
def test_a_mistake_gets_a_short_message_and_touches_nothing(command, told, tmp_path, monkeypatch, capsys):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n")
    monkeypatch.chdir(tmp_path)
    assert exit_code(command.split()) == 1
    printed = capsys.readouterr()
    assert told in printed.err
    assert len(printed.err.splitlines()) <= 3
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
