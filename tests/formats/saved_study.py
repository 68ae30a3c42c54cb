"""A study's folder after a run: its simulations, the tables made from them, and the run's record."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import probot_lib as pb
from probot_lib.pipeline.record import RECORD, make_record
from probot_lib.pipeline.simulation import Simulation
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import load_study
from probot_lib.pipeline.workdir import Workdir

STUDY_FOLDER = Path(__file__).with_name("saved") / "study"
TABLES = ("train", "test", "failures")

_STUDY = """\
name = "kept"
seed = 5

[simulator]
function = "sim.py:simulate"
n_train = 16
n_test = 6
vectorized = false

[prior]
u = { uniform = [0, 1] }
v = { loguniform = [0.1, 10] }

[observed]
values = [0.5, 1.0]

[columns]
log = ["v"]

[model]
hidden = [8]

[inverse]
head = "flow"

[calibration]
conformal = "cqr"
"""
# Kept as text, since the simulations are found by the digest of this file, which a formatter would change.
_SIMULATOR = """\
def simulate(theta, rng):
    open("called", "w").close()
    if theta[0] > 0.85:
        raise ValueError("too large")
    return {"a": theta[0] + rng.normal(), "b": theta[1] if theta[0] > 0.2 else float("nan")}
"""


def simulate(folder):
    """Run the simulation stage of the study in this folder, and return the study and the stage's output."""
    (folder / "sim.py").write_text(_SIMULATOR)
    study, store = load_study(folder), Store(Workdir.at(folder).stages)
    return study, store.run(Simulation.of(study, store).stage())


def read_tables(output):
    return {name: pd.read_parquet(output[f"{name}.parquet"].path) for name in TABLES}


def save_study(destination):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "study.toml").write_text(_STUDY)
        study, output = simulate(folder)
        tables, workdir = read_tables(output), Workdir.at(folder)
        truth = tables["train"]["a"]
        result = {"metrics": {"forward": pb.evaluate(pb.from_normal(0 * truth, 1), truth).metrics}}
        record = make_record(study, workdir, {output.name: output}, result)

        shutil.copytree(workdir.stages / ".shards", destination / "data" / "stages" / ".shards")
        shutil.copy(folder / "study.toml", destination)
        (destination / RECORD).write_text(json.dumps(record, indent=1) + "\n")
        for name, table in tables.items():
            table.to_csv(destination / f"{name}.csv", index=False)
