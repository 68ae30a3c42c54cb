"""The command line and the flows, as whole processes with their imports."""

import gc
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import probot_lib as pb
from probot_lib.pipeline.cache import entries
from probot_lib.pipeline.live import live_run
from probot_lib.pipeline.store import read_output
from probot_lib.pipeline.workdir import Workdir
from speed_cases import floors
from speed_cases.case import Race, case
from speed_cases.inputs import made, model_file, table_file, trial

_TORCH, _LAB = "import torch", "import prefect, mlflow"
_COPY = "pandas copying the output"
_SMALL_STUDY = ["two-moons", "--set=model.epochs=5"]
_SMALL_STUDY += ["--set=simulator.n_train=1000", "--set=simulator.n_test=100"]
_LIBRARY = "the library in a new process"


def probot(*arguments: object, code: int = 0) -> None:
    command = [Path(sys.executable).with_name("probot"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != code:
        raise RuntimeError(done.stderr)


def lab() -> Path:
    """A folder in which a small study has run, so that both databases exist."""
    return made("lab", lambda path: probot("run", *_SMALL_STUDY, "--workdir", path))


def _import_lab() -> None:
    floors.python(f"from probot_lib.pipeline.environment import *\nwith no_telemetry(): {_LAB}; prefect.flow")


@case("probot --help", _TORCH, limits={"ratio": 0.4}, arguments=["--help"])
@case(
    "probot run: a mistake in the study",
    _TORCH,
    limits={"ratio": 0.4},
    arguments=["run", "typo.toml"],
    code=1,
)
def start(arguments: list[str], code: int = 0) -> Race:
    Path("typo.toml").write_text('[table]\npath = "t.csv"\ntargets = ["y"]\n[model]\ncomponets = 3\n')
    return partial(probot, *arguments, code=code), partial(floors.python, _TORCH)


@case("probot predict: small", _TORCH, [1])
def predict_one(rows: int) -> Race:
    arguments = [model_file("one member"), table_file(rows, ".csv"), "-o", "out.csv"]
    return partial(probot, "predict", *arguments), partial(floors.python, _TORCH)


@case(
    "probot predict", _COPY, [1_000_000, 10_000_000], limits={"ratio": 10, "megabytes": 1000}, flat_from=1e6
)
def predict(rows: int) -> Race:
    arguments = [model_file("one member"), table_file(rows, ".parquet"), "-o", "out.parquet", "--keep=id"]
    return partial(probot, "predict", *arguments), partial(floors.copy_table, Path("out.parquet"))


@case("probot predict: 8 partitions", "predict_file on each", [800_000])
def predict_partitions(rows: int) -> Race:
    model, table, workdir = model_file("one member"), table_file(rows // 8, ".parquet"), lab()
    Path("survey").mkdir(exist_ok=True)
    for part in range(8):  # fresh identifiers, so that nothing is cached
        ids = np.random.default_rng().integers(2**62, size=rows // 8)
        pd.read_parquet(table).assign(id=ids).to_parquet(f"survey/{part}.parquet")
    return (
        partial(probot, "predict", model, "survey", "-o", "parts", "--keep=id", "--workdir", workdir),
        lambda: [
            pb.predict_file(model, part, "out.parquet", keep=["id"]) for part in Path("survey").iterdir()
        ],
    )


@case("probot check", _TORCH, [10_000])
def check(rows: int) -> Race:
    model, x, y = trial("ensemble", rows)
    model.predict(x).summary(["mean", "sd"]).join(y).to_parquet("checked.parquet")
    return partial(probot, "check", "checked.parquet", "-o", "report"), partial(floors.python, _TORCH)


@case("probot run: cached", _LAB)
def rerun() -> Race:
    probot(*(arguments := ["run", *_SMALL_STUDY, "--workdir", lab()]))
    return partial(probot, *arguments), _import_lab


@case("probot compare", _LAB)
def compare() -> Race:
    return partial(probot, "compare", "--workdir", lab()), _import_lab


def _fit_and_report(table: Path, settings: str = "") -> None:
    floors.python(
        f"import probot_lib as pb; rows = pb.read_table({str(table)!r}).drop(columns='id')\n"
        "train, test = rows[len(rows) * 15 // 100 :], rows[: len(rows) * 15 // 100]\n"
        f"model = pb.fit(train.drop(columns='t0'), train[['t0']], {settings})\n"
        "pb.evaluate(model.predict(test), test, x=test[model.inputs]).save('report')"
    )


@case("probot run: a table, in a new folder", _LIBRARY, [200])
def first_run(rows: int) -> Race:
    table = table_file(rows, ".csv")
    shutil.rmtree("new", ignore_errors=True)
    ours = partial(probot, "run", "--table", table, "--targets=t0", "--workdir=new")
    return ours, partial(_fit_and_report, table)


@case("plots and tracking", "the whole run", [200], limits={"cpu_ratio": 0.25})
def plots_and_tracking(rows: int) -> Race:
    """Both are done again for a finished run, in a process that has yet to import Matplotlib and MLflow."""
    workdir, table = Workdir.at(lab()), table_file(rows, ".csv")
    arguments = ["run", "--table", table, "--targets=t0", f"--workdir={workdir.root}", "--set=name=small"]
    probot(*arguments)
    folders = [entry.folder for entry in entries(workdir) if "small" in entry.studies]
    outputs = {output.name: output for output in map(read_output, folders) if output}
    model, test = pb.load(outputs["calibrate_forward"]["model.probot"].path), outputs["split"]["test.parquet"]
    x = pd.read_parquet(test.path)
    report = pb.evaluate(model.predict(x), x, x=x[model.inputs], history=model.history)

    def record() -> None:
        gc.disable()  # as the command and its workers do while they import
        from probot_lib.pipeline.tracking import tracked_run

        report.save("report")
        with live_run(workdir, None) as live, tracked_run(workdir, live, "again", {}) as run:
            run.publish_stages(outputs)

    return record, partial(probot, *arguments, "--refresh=all")


@case("flow: a table, 2 epochs", _LIBRARY, [20_000, 200_000])
def table_flow(rows: int) -> Race:
    table = table_file(rows, ".parquet")
    settings = {"table": {"path": str(table), "targets": "t0"}, "model": {"epochs": 2}}
    code = (
        "from probot_lib.flows.study import run_study\n"
        f"run_study(settings={settings}, refresh=['all'], workdir={str(lab())!r})"
    )
    return partial(floors.python, code), partial(_fit_and_report, table, "epochs=2")


@case("probot sweep: 4 points, 5 epochs", "one such run")
def sweep() -> Race:
    common = [*_SMALL_STUDY, "--set=directions=forward", "--refresh=all"]
    common += ["--set=model.covariance=full", "--set=model.mean_first=false", f"--workdir={lab()}"]
    return (
        partial(probot, "sweep", *common, "--grid=model.components=2,3,4,5"),
        partial(probot, "run", *common, "--set=model.components=2"),
    )
