import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from probot_lib.cli.init import init
from probot_lib.errors import ProBotError
from probot_lib.pipeline.simulation import Simulation
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import load_study
from probot_lib.simulators.catalogue import examples
from probot_lib.simulators.examples import mixture_moments, polynomial, two_moons


def training_table(study, folder, **overrides):
    store = Store(folder / "stages")
    study = load_study(study, {"simulator.n_train": 50, "simulator.n_test": 5, **overrides})
    return pd.read_parquet(store.run(Simulation.of(study, store).stage())["train.parquet"].path)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("polynomial", "u v x1 x2 x3 x4 x5 x6 x7 x8 x9"),
        ("mixture-moments", "alpha1 beta1 alpha2 beta2 gamma mean variance"),
        ("two-moons", "theta1 theta2 x1 x2"),
    ],
)
def test_each_example_simulates(name, columns, tmp_path):
    table = training_table(examples()[name], tmp_path)
    assert (list(table), len(table)) == (columns.split(), 50)


def test_polynomial_at_a_point_worked_out_on_paper():
    # At u = 0.5 and v = -1 the coefficients are 1.1, -1.775 and 0.3.
    [heights] = polynomial.simulate(np.array([[0.5, -1.0]]), None)
    assert heights[[0, 4, 6, 8]] == pytest.approx([3.175, 1.1, 0.2875, -0.375])


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 1])
def test_mixture_moments_agree_with_drawing_every_value(share):
    rng, first = np.random.default_rng(0), round(share * 1000)
    values = np.hstack([rng.normal(8, 5, (2000, first)), rng.normal(2, 3, (2000, 1000 - first))])
    moments = mixture_moments.simulate(np.tile([8.0, 5, 4, 9, share], (2000, 1)), rng)
    assert stats.ks_2samp(moments["mean"], values.mean(axis=1)).pvalue > 1e-3
    assert stats.ks_2samp(moments["variance"], values.var(axis=1, ddof=1)).pvalue > 1e-3


@pytest.mark.parametrize("theta", [(0.6, 0.2), (-0.2, -0.6)])
def test_both_moons_give_the_same_half_circle(theta):
    points = two_moons.simulate(np.tile(theta, (2000, 1)), np.random.default_rng(0))
    offsets = points - [0.25 - 0.8 / np.sqrt(2), -0.4 / np.sqrt(2)]
    assert offsets[:, 0].min() > 0
    assert stats.kstest(np.hypot(*offsets.T), stats.norm(0.1, 0.01).cdf).pvalue > 1e-3


def test_init_writes_a_study_that_simulates(tmp_path, capsys):
    init(tmp_path / "my study")
    assert f"probot run '{tmp_path}/my study/study.toml'" in capsys.readouterr().out
    assert training_table(tmp_path / "my study", tmp_path).shape == (50, 8)


def test_the_settings_that_init_shows_as_comments_are_valid(tmp_path):
    init(tmp_path)
    path = tmp_path / "study.toml"
    path.write_text(re.sub(r"^# (?=\w+ = |\[\w+\]$)", "", path.read_text(), flags=re.M))
    study = load_study(tmp_path)
    assert (study.simulator.timeout, study.model.components, study.compute.workers) == (60, 5, 4)
    assert len(study.observed.values) == len(study.simulator.outputs)


@pytest.mark.parametrize("name", ["study.toml", "simulator.py"])
def test_init_writes_nothing_if_either_file_exists(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ProBotError, match=f"{name} exists"):
        init(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
