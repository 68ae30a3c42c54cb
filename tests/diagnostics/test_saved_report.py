import base64
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest

import probot_lib as pb
from probot_lib.diagnostics.page import write_page
from probot_lib.diagnostics.parts import pit_table, sample_table, score_table, tarp_table

AWKWARD = ["<script>&", r"$\cost_{$ truth:質量"]
PLOTS = {"pit", "tarp", "pit_corner", "reliability", "sigma", "predictions", "posterior", "data"}

pytestmark = pytest.mark.filterwarnings("error")


def test_the_page_is_whole_and_keeps_names_as_text(normal_case, tmp_path, caplog):
    report = pb.evaluate(*normal_case(300, bias=1, names=AWKWARD))
    with matplotlib.rc_context({"text.usetex": True}):
        folder = report.save(tmp_path / "new" / "folder").parent
    facts = {"<i>": {"<b>": 1.5}, "Rows": [{"<u>": "<s>"}], "Notes": ["<em>"], "Note": "<q>", "Empty": []}
    path = write_page(tmp_path / "both.html", {"<one>": folder, "two": folder}, title="<a>", facts=facts)
    page = path.read_text(encoding="utf-8")
    assert "Miscalibrated: &lt;script&gt;&amp; is biased high" in page and AWKWARD[1] in page
    for tag in ("script", "i", "b", "u", "s", "em", "q", "one", "a"):
        assert f"<{tag}>" not in page and f"&lt;{tag}&gt;" in page
    assert "Empty" not in page
    embedded = {base64.b64decode(text) for text in re.findall(r'src="data:image/png;base64,(.*?)"', page)}
    assert embedded == {(folder / f"{name}.png").read_bytes() for name in PLOTS}
    assert len(re.findall(r"src=|href=(?!.#)|url\(", page)) == 2 * len(PLOTS)
    assert json.loads((folder / "metrics.json").read_text()) == report.metrics
    assert not caplog.records


def test_stages_kept_as_parquet_give_the_same_report(normal_case, tmp_path):
    pred, y = normal_case(200, names=AWKWARD)
    tables = []
    for part in (score_table, sample_table, pit_table, tarp_table):
        part(pred, y, seed=2).to_parquet(tmp_path / "part.parquet", index=False)
        tables.append(pd.read_parquet(tmp_path / "part.parquet"))
    assert pb.Report(*tables).metrics == pb.evaluate(pred, y, seed=2).metrics


def test_threads_draw_the_same_plots(normal_case, tmp_path):
    report, settings = pb.evaluate(*normal_case(100, 1)), dict(matplotlib.rcParams.items())
    report.save(tmp_path / "alone")
    with ThreadPoolExecutor() as pool:
        pages = list(pool.map(report.save, [tmp_path / "a", tmp_path / "b"]))
    assert {page.read_bytes() for page in pages} == {(tmp_path / "alone" / "report.html").read_bytes()}
    assert dict(matplotlib.rcParams.items()) == settings


@pytest.mark.parametrize("rows", [1, 60])
def test_degenerate_draws_and_truths_can_be_saved(rows, tmp_path):
    y = np.c_[np.ones(rows), np.zeros(rows), np.where(np.arange(rows), np.nan, 3)]
    report = pb.evaluate(pb.from_samples(np.ones((5, rows, 3))), y)
    assert report.headline in report.save(tmp_path).read_text(encoding="utf-8")
    assert not report.calibrated


def test_of_many_targets_the_worst_are_plotted(normal_case):
    pred, y = normal_case(300, 40)
    y[:, 33] += 1
    for name, figure in pb.evaluate(pred, y, samples=20).figures().items():
        assert name == "tarp" or "y33" in {text.get_text() for text in figure.texts}
        assert figure.get_size_inches().max() < 12


def test_intervals_too_short_to_see_get_a_plot_of_errors():
    mean, noise = np.random.default_rng(0).normal(size=(2, 100))
    figure = pb.evaluate(pb.from_normal(mean, 1e-4), mean + 1e-4 * noise).figures()["errors"]
    assert {"0.0002", f"{(abs(noise) > 1.645).sum()} of 100 miss"} <= {
        text.get_text() for text in figure.texts
    }


def test_the_page_needs_neither_torch_nor_matplotlib():
    code = (
        "import sys, probot_lib.diagnostics.page; sys.exit(bool({'torch', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
