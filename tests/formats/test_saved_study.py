"""Simulations and runs from an earlier ProBot must stay usable. Mend the code, never these files."""

import json
import shutil

import pandas as pd
import pytest
from saved_study import STUDY_FOLDER, read_tables, simulate

from probot_lib.errors import ProBotError
from probot_lib.pipeline import simulation
from probot_lib.pipeline.record import RECORD, compare_records, make_record, recorded_settings
from probot_lib.pipeline.study import load_study
from probot_lib.pipeline.workdir import Workdir


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STUDY_FOLDER, tmp_path / "moved")


@pytest.fixture
def record(folder):
    return json.loads((folder / RECORD).read_text())


def test_saved_simulations_give_their_tables_with_no_call(folder):
    tables = read_tables(simulate(folder)[1])
    assert not (folder / "called").exists()
    assert tables["failures"]["failure_kind"].nunique() == 2
    for name, table in tables.items():
        expected = pd.read_csv(folder / f"{name}.csv")
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-12, atol=0)


@pytest.mark.slow
def test_simulations_of_another_format_are_neither_read_nor_lost(folder, monkeypatch):
    saved = list(folder.glob("data/stages/.shards/*/*.parquet"))
    monkeypatch.setattr(simulation, "SHARD_FORMAT", "another")
    simulate(folder)
    assert (folder / "called").exists()
    assert saved and all(path.exists() for path in saved)


def test_a_saved_run_gives_its_study_and_can_be_compared(folder, record):
    study, output = simulate(folder)
    workdir = Workdir.at(folder)
    assert load_study(None, recorded_settings(record, workdir)) == study

    metrics = {"forward": record["metrics"]["forward"] | {"mae": -1.0}}
    again = make_record(study, workdir, {output.name: output}, {"metrics": metrics})
    assert list(compare_records(record, again)["differences"]) == ["forward.mae"]


def test_a_later_record_asks_for_an_upgrade(folder, record):
    with pytest.raises(ProBotError, match="has format 9.*Upgrade"):
        recorded_settings(record | {"format": 9}, Workdir.at(folder))
