"""Every example of the manual, followed in a folder that holds the files which the manual speaks of."""

import runpy
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual_pages import PAGES, ROOT, Page
from manual_reader import Reader, fit_without_flow
from matplotlib.image import imread
from scipy import stats

from probot_lib import fitting
from probot_lib.cli import session
from probot_lib.pipeline.study import load_study
from probot_lib.simulators.examples import two_moons
from probot_lib.training.defaults import fill

pytestmark = pytest.mark.slow

STUDY = """
directions = "forward"
simulator = { function = "simulator.py:simulate", n_train = 300, n_test = 100 }
prior = { amplitude = { uniform = [1, 5] }, rate = { loguniform = [0.1, 2] } }
model = { epochs = 2, hidden = [8], members = 1, covariance = "diagonal", mean_first = false }
diagnostics = { samples = 20 }
"""
SIMULATOR = "def simulate(theta, rng):\n    return rng.normal(theta, 0.1)\n"


@pytest.fixture(scope="module", autouse=True)
def brief_training():
    train = fitting.train

    def briefly(training, validation, scalers, settings, **options):
        small = fill(
            settings, hidden=[16], members=2, components=1 if settings.loss else 2, covariance="full"
        )
        small = small.model_copy(update={"epochs": 6, "mean_first": False})
        return train(training, validation, scalers, small, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "train", briefly)
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory, brief_training):
    folder, rng = tmp_path_factory.mktemp("reader"), np.random.default_rng(0)
    redshift = rng.lognormal(-0.5, 0.4, 300)
    galaxies = pd.DataFrame({f"mag_{band}": rng.normal(22 + redshift, 0.2) for band in "ugr"}).assign(
        id=range(300),
        mag_err_u=rng.uniform(0.1, 0.3, 300),
        camera=rng.integers(1, 3, 300),
        field=rng.integers(30, size=300),
    )
    galaxies.loc[::10, "mag_u"] = 99
    galaxies.to_parquet(folder / "survey.parquet")
    (folder / "survey").mkdir()
    tables = {
        "galaxies": galaxies.assign(redshift=redshift),
        "predictions": galaxies.assign(z=redshift, z_mean=rng.normal(redshift, 0.1), z_sd=0.1),
        "measured": pd.DataFrame({"id": ["a", "b"], "x1": [2.0, 3.1], "x2": [0.5, 0.3]}),
        "ocean": pd.DataFrame(columns=["Chla.1", "Chla.2", "cruise", "depth"]),
        "horizons": pd.DataFrame({"pit": "A", "top": [0, 10], "bottom": [10, 30], "carbon": [31, 19]}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    (folder / "simulator.py").write_text(SIMULATOR)
    table = {"table.path": str(folder / "galaxies.csv"), "table.targets": "redshift"}
    for study in (load_study(None, table), load_study(folder / "study.toml")):
        fit_without_flow(study, folder / "results")
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    """A copy of those files, in which a command ends well when it gets as far as starting a server."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "reader"))
    Path("benchmarks").symlink_to(ROOT / "benchmarks")
    monkeypatch.setattr(session, "prefect_server", lambda *_: sys.exit(0))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return Path.cwd()


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if page.examples])
def test_the_examples_of_a_page_work(name, folder):
    if name != "pipeline":  # the one study that a flow runs is kept short by having one direction
        (folder / "study.toml").write_text(STUDY.replace('directions = "forward"', ""))
    Reader().follow(PAGES[name])


def test_the_readme_s_picture_can_be_drawn(tmp_path):
    rng, prior = np.random.default_rng(0), [stats.uniform(-1, 2)] * 2
    theta = rng.uniform(-1, 1, (300, 2))
    pair = fitting.fit_pair(theta, two_moons.simulate(theta, rng), prior=prior)
    runpy.run_path(ROOT / "docs" / "picture.py")["draw"](pair, tmp_path / "drawn.png")
    assert imread(tmp_path / "drawn.png").shape == pytest.approx(
        imread(ROOT / "docs/two-moons.png").shape, 0.05
    )


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import probot_lib as pb\npb.fit([1, 2], [1, 2], component=3)"),
        ("toml", "[model]\ncomponent = 3"),
        ("sh", "probot run study.toml --set model.component=3"),
        ("sh", "probot run --table galaxies.csv --targets z -o results"),
        ("sh", "probot compare --first 3"),
        ("sh", "probot predict results/forward.probot ocean.csv -o answers.csv"),
        ("sh", "python benchmarks/uci.py --no-such-option"),
        ("sh", "make manual"),
        ("sh", "probots run"),
        ("pyton", "pass"),
    ],
)
def test_a_wrong_example_is_noticed(language, code, folder):
    (folder / "wrong.md").write_text(f"Some words.\n\n```{language}\n{code}\n```\n")
    with pytest.raises(AssertionError, match="wrong.md, line 3"):
        Reader().follow(Page(folder / "wrong.md"))
