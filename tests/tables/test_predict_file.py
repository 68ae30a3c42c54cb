import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from pandas.testing import assert_frame_equal

import probot_lib as pb
from probot_lib.errors import ProBotError
from probot_lib.system.threads import map_ahead

READERS = {
    "parquet": pd.read_parquet,
    "feather": pd.read_feather,
    "csv": pd.read_csv,
    "tsv.gz": lambda path: pd.read_csv(path, sep="\t"),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in ("predicting", "tables.binary"):
        monkeypatch.setattr(f"probot_lib.{module}.batch_rows", lambda columns: 64)
    monkeypatch.setattr("probot_lib.tables.delimited.BLOCK_CHARACTERS", 2000)


@pytest.fixture
def source(catalogue, tmp_path):
    catalogue.astype({"kind": "category"}).to_parquet(tmp_path / "in.parquet", row_group_size=70)
    return tmp_path / "in.parquet"


@pytest.mark.parametrize("suffix", READERS)
def test_output_is_the_summary_in_order(table_model, catalogue, source, suffix, two_threads):
    seen, threads = [], torch.get_num_threads()
    output = source.parent / "new" / f"out.{suffix}"
    written = pb.predict_file(
        table_model, source, output, keep=["id", "kind"], progress=lambda *at: seen.append(at)
    )
    prediction, result = table_model.predict(catalogue), READERS[suffix](output)
    expected = pd.concat([catalogue[["id", "kind"]], prediction.summary()], axis=1)
    assert_frame_equal(result, expected.assign(outside=prediction.outside), atol=1e-5)
    assert result["id"].tolist() == catalogue["id"].tolist()
    assert (written.rows, seen[0], seen[-1]) == (300, (64, 300), (300, 300))
    assert torch.get_num_threads() == threads


def test_draws_follow_the_prediction_and_the_seed_but_not_the_format(table_model, catalogue, tmp_path):
    same_rows = catalogue.iloc[[1] * 200]
    same_rows.to_csv(tmp_path / "in.csv", index=False)
    same_rows.to_parquet(tmp_path / "in.parquet")

    def draws(name, seed):
        pb.predict_file(
            table_model, tmp_path / name, tmp_path / "out.parquet", columns=[], samples=10, seed=seed
        )
        return pd.read_parquet(tmp_path / "out.parquet")

    table = draws("in.csv", 1)
    assert_frame_equal(table, draws("in.parquet", 1))
    assert not table.equals(draws("in.csv", 2))
    prediction = table_model.predict(same_rows[:1])
    for column, target in enumerate("ab"):
        values = table.filter(like=f"{target}_sample").to_numpy().ravel()
        assert len(set(values)) == 2000  # no batch repeats another's random numbers
        assert abs(values.mean() - prediction.mean[0, column]) < 4 * prediction.sd[0, column] / 2000**0.5


@pytest.mark.parametrize(
    ("ids", "stored"),
    [
        (["007", "12"], ["007", "12"]),
        (["NA", "1e5"], ["NA", "1e5"]),
        (["1.10", "1.1"], ["1.10", "1.1"]),
        (["9007199254740993", ""], [2**53 + 1, None]),
        (["0.25", "3.0"], [0.25, 3.0]),
    ],
)
def test_ids_from_text_are_untouched(table_model, saved, tmp_path, ids, stored):
    source = saved("id,u,v,kind\n" + "".join(f"{id},0,0,007\n" for id in ids))
    for name in ("out.csv", "out.parquet"):
        assert pb.predict_file(table_model, source, tmp_path / name, keep="id").unanswered == 0
    assert pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)["id"].tolist() == ids
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == stored


def test_text_stays_text_in_a_spreadsheet(table_model, saved, tmp_path):
    names = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "-5", "-", "a=b"]
    source = saved("=name,u,v,kind\n" + "".join(f"{name},0,0,star\n" for name in names))
    for name in ("out.csv", "out.parquet"):
        pb.predict_file(table_model, source, tmp_path / name, keep=["=name"])
    assert (
        pd.read_csv(tmp_path / "out.csv")["'=name"].tolist() == [f"'{name}" for name in names[:4]] + names[4:]
    )
    assert pd.read_parquet(tmp_path / "out.parquet")["=name"].tolist() == names


def test_rows_outside_are_flagged_and_unknown_ones_left_empty(table_model, saved, tmp_path):
    source = saved("u,v,kind\n0,0,star\n50,0,star\n0,,star\n,,\n0,0,comet\n")
    written = pb.predict_file(table_model, source, tmp_path / "out.csv", columns=["mean"])
    result = pd.read_csv(tmp_path / "out.csv")
    assert list(result) == ["a_mean", "b_mean", "outside"]
    assert result["outside"].tolist() == [False, True, False, True, True]
    assert result["a_mean"].isna().tolist() == [False, False, False, True, True]
    assert written.counts == {"rows": 5, "outside": 3, "unanswered": 2}


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_no_rows_give_a_table_of_no_rows(table_model, catalogue, tmp_path, name):
    catalogue[:0].to_csv(tmp_path / "in.csv", index=False)
    catalogue[:0].to_parquet(tmp_path / "in.parquet")
    pb.predict_file(table_model, tmp_path / name, tmp_path / "out.parquet", keep=["id"], samples=1)
    assert pd.read_parquet(tmp_path / "out.parquet").shape == (0, 14)


def test_neither_input_nor_model_is_overwritten(table_model, source, tmp_path):
    table_model.save(model := tmp_path / "model.probot")
    (tmp_path / "soft.parquet").symlink_to(source)
    (tmp_path / "hard.parquet").hardlink_to(source)
    (tmp_path / "model.csv").symlink_to(model)
    before = source.read_bytes(), model.read_bytes()
    for name in [
        "in.parquet",
        "soft.parquet",
        "hard.parquet",
        "model.probot",
        "model.csv",
        "none/../in.parquet",
    ]:
        with pytest.raises(ProBotError, match="would overwrite"):
            pb.predict_file(model, source, tmp_path / name)
    assert (source.read_bytes(), model.read_bytes()) == before


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "Full"), ProBotError)]
)
def test_a_stop_midway_leaves_the_earlier_output(table_model, source, saved, fault, raised):
    output = saved("earlier", "out.parquet")

    def stop(done, rows):
        if done > 100:
            raise fault

    with pytest.raises(raised):
        pb.predict_file(table_model, source, output, progress=stop)
    assert output.read_text() == "earlier"
    assert set(output.parent.iterdir()) == {source, output}


def test_reading_runs_only_a_little_ahead_of_writing():
    read = []
    results = map_ahead(abs, (read.append(n) or n for n in range(100)), threads=4)
    assert all(result == n and len(read) <= n + 5 for n, result in enumerate(results))
    assert len(read) == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 10**9}, "past the limit"),
        ({"samples": -1}, "whole number"),
        ({"columns": ["meen"]}, "Unknown statistic"),
        ({"keep": ["idd"]}, "Did you mean 'id'"),
        ({"keep": ["outside"]}, "two columns named 'outside'"),
        ({"output": "out.json"}, "no known format"),
    ],
)
def test_bad_requests_are_refused(table_model, source, options, message):
    with pytest.raises(ProBotError, match=message):
        pb.predict_file(
            table_model, source, **options | {"output": source.with_name(options.get("output", "o.csv"))}
        )
    assert list(source.parent.iterdir()) == [source]


def test_an_output_larger_than_the_disk_is_refused(table_model, source, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(ProBotError, match="GB free"):
        pb.predict_file(table_model, source, source.with_name("out.parquet"))


def test_a_word_among_the_inputs_is_named(table_model, saved, tmp_path):
    with pytest.raises(ProBotError, match="Line 2 has 'none yet' in column 'u'"):
        pb.predict_file(table_model, saved("u,v,kind\nnone yet,0,star\n"), tmp_path / "out.csv")


@pytest.mark.slow
def test_command_imports_neither_prefect_nor_mlflow(table_model, catalogue, source, tmp_path):
    table_model.save(tmp_path / "model.probot")
    command = [sys.executable, "-X", "importtime", "-c", "from probot_lib.cli import main; main()", "predict"]
    arguments = "model.probot in.parquet -o out.csv --keep id,kind --columns mean,q025 --samples 1 --json"
    done = subprocess.run(
        [*command, *arguments.split()], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported and not {"prefect", "mlflow"} & imported
    assert json.loads(done.stdout)["rows"] == 300
    result = pd.read_csv(tmp_path / "out.csv")
    assert " ".join(result) == "id kind a_mean a_q025 b_mean b_q025 outside a_sample0 b_sample0"
    np.testing.assert_allclose(
        result["b_q025"], table_model.predict(catalogue).quantile(0.025)[:, 1], atol=1e-5
    )
    assert not (tmp_path / "data").exists()
