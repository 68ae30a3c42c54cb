import json

import pandas as pd
import pytest

from probot_lib.cli.app import exit_code
from probot_lib.pipeline.profile_study import load_profile_study
from probot_lib.pipeline.stages.load_profiles import load_profiles
from probot_lib.profiles.rows import Columns


def test_saved_profiles_predict_with_no_server(fits, tmp_path, capsys):
    fits.save(model := str(tmp_path / "fit.probot"))
    assert exit_code(["profile", model, "--at", "5,20", "--level", "0.5", "-o", f"{tmp_path}/out.csv"]) == 0
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out.csv"), fits.table([5, 20], level=0.5), check_dtype=False
    )
    capsys.readouterr()
    assert exit_code(["profile", model, "--at", "5000", "--json"]) == 0
    assert {row["id"]: row["mean"] for row in json.loads(capsys.readouterr().out)["table"]}["a"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("profile t.csv --depth z", "The value is not named"),
        ("profile t.csv --depth z --value y --level 90", "level"),
        ("profile t.csv --depth z --value y --at 1,deep", "'deep'"),
        ("profile t.csv --depth z --value y -o t.csv", "would overwrite"),
        ("profile t.csv --depth z --value yy", "Did you mean 'y'"),
        ("profile tt.csv --depth z --value y", "Did you mean 't.csv'"),
        ("profile fit.probot --members 3", "leave out --members"),
        ("predict fit.probot t.csv -o out.csv", "probot profile fit.probot"),
        ("run s.toml", "probot profile s.toml"),
    ],
)
def test_mistakes_are_refused_before_anything_starts(
    decay, tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "t.csv").write_text("z,y\n1,2\n2,3\n")
    (tmp_path / "s.toml").write_text("[profile]\n")
    decay.save("fit.probot")
    assert exit_code(arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


def test_a_study_file_is_read_beside_its_table_and_options_win(tmp_path):
    (tmp_path / "t.csv").write_text("z,y\n1,2\n2,3\n")
    (tmp_path / "s.toml").write_text(
        '[profile]\ntable = "t.csv"\ndepth = "z"\nvalue = "y"\nlr = 0.1\nseed = 3'
    )
    study = load_profile_study(tmp_path / "s.toml", {"seed": 4})
    assert (study.table, study.depth, study.fit.lr, study.fit.seed) == (tmp_path / "t.csv", ["z"], 0.1, 4)


def test_ids_that_are_equal_as_numbers_stay_apart(tmp_path):
    (tmp_path / "t.csv").write_text("id,z,y\n1.1,1,2\n1.1,2,3\n1.10,1,5\n1.10,2,7\n007,1,1\n")
    load_profiles(tmp_path, tmp_path / "t.csv", ".csv", Columns(["z"], "y", "id"))
    about = json.loads((tmp_path / "about.json").read_text())
    assert about == {"profiles": 2, "skipped": ["007"], "rows": 5, "rows_used": 4}
