import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from probot_lib.pipeline.simulation import Simulation, failures_stage
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import load_study

STUDY = """
simulator = { function = "sim.py:simulate", n_train = 200, n_test = 100 }
prior = { u.uniform = [0, 1], v.uniform = [0, 1] }
"""

HEADER = """\
import os, random, sys, time
import numpy as np

def count(theta):
    "Log a call's rows, and return how many are logged."
    with open("calls.log", "a") as log:
        log.write("." * len(np.atleast_2d(theta)))
    return os.path.getsize("calls.log")

"""


@dataclass
class Bench:
    """A study in a folder, whose simulation stage runs without Prefect."""

    folder: Path

    @property
    def store(self):
        return Store(self.folder / "stages")

    @property
    def rows_called(self):
        log = self.folder / "calls.log"
        return log.stat().st_size if log.exists() else 0

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))

    def define(self, body, preamble=""):
        function = "def simulate(theta, rng):\n" + textwrap.indent(textwrap.dedent(body).strip(), "    ")
        self.write("sim.py", f"{HEADER}{textwrap.dedent(preamble)}\n{function}\n")

    def simulation(self, overrides=(), **settings):
        overrides = dict(overrides) | {f"simulator.{name}": value for name, value in settings.items()}
        return Simulation.of(load_study(self.folder, overrides), self.store)

    def run(self, overrides=(), workers=1, **settings):
        self.output = self.store.run(self.simulation(overrides, **settings).stage(workers=workers))
        return self.output

    def table(self, name="train"):
        return pd.read_parquet(self.output[f"{name}.parquet"].path)

    def summary(self):
        return self.store.run(failures_stage(self.output)).read_json("failures.json")


@pytest.fixture
def new_bench(tmp_path):
    def make(name):
        bench = Bench(tmp_path / name)
        bench.write("study.toml", STUDY)
        return bench

    return make


@pytest.fixture
def bench(new_bench):
    return new_bench("study")
