import json
import subprocess
import sys

import pandas as pd
import pytest
from scipy import stats

import probot_lib as pb
from probot_lib.cli.app import exit_code
from probot_lib.tables.predictions import Layout


@pytest.fixture
def table(rng):
    """Exact quantiles and draws of z, beside an sd that is half of what it should be."""
    mean = rng.normal(0, 3, 800)
    columns = {
        "z": rng.normal(mean),
        "a": mean,
        "site": rng.choice(["n", "s"], 800),
        "z_mean": mean,
        "z_sd": 0.5,
    }
    columns |= {f"z_q{q}": stats.norm(mean).ppf(float(f"0.{q}")) for q in ("025", "25", "50", "75", "975")}
    return pd.DataFrame(columns | {f"z_sample{s}": rng.normal(mean) for s in range(19)})


@pytest.fixture
def check(table, tmp_path, capsys):
    def run(*options, rows=table):
        rows.to_parquet(tmp_path / "t.parquet")
        code = exit_code(["check", str(tmp_path / "t.parquet"), "--json", "--samples", "50", *options])
        out, err = capsys.readouterr()
        return code, json.loads(out) if out else err

    return run


@pytest.mark.parametrize(("form", "code"), [("samples", 0), ("quantiles", 0), ("normal", 1)])
def test_each_form_is_judged(check, form, code):
    assert check("--form", form, "--gate")[0] == code


def test_the_report_is_that_of_the_library(check, table):
    gappy = table.assign(z_sd=table["z_sd"].mask(table.index < 7))
    told = check("--form", "normal", "--inputs", "a", "--group", "site", rows=gappy)[1]
    rows = table[7:]
    report = pb.evaluate(
        pb.from_normal(rows["z_mean"].rename("z"), 0.5), rows, x=rows[["a"]], group=rows["site"], samples=50
    )
    assert told["metrics"] == pytest.approx(report.metrics) and told["notes"][1].endswith(": 7.")


def test_a_repair_is_judged_on_the_other_half(check):
    metrics = check("--form", "normal", "--recalibrate", "local", "--inputs", "a")[1]["metrics"]
    assert metrics["rows"] == 400 and metrics["coverage_before"] < 0.65 < 0.85 < metrics["coverage"]


def test_the_richest_ample_form_is_chosen(table):
    assert [Layout.find(list(table)[:count]).form for count in (99, 12, 8)] == [
        "samples",
        "quantiles",
        "normal",
    ]
    assert Layout.find(["z", "z_q05", "z_q95", "z_mean"]).form == "quantiles"


def test_mistakes_are_explained(check, table):
    assert "y_mean and y_sd" in check(rows=table[["z", "a"]])[1]
    assert "is a target" in check("--inputs", "z")[1]
    assert "--inputs" in check("--recalibrate", "local")[1]


def test_checking_imports_neither_prefect_nor_mlflow():
    code = "import sys, probot_lib.cli.app, probot_lib.cli.check, probot_lib.checking\n"
    code += "sys.exit('prefect' in sys.modules or 'mlflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
