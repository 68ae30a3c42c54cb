"""A reader who types a page's examples, in order, into one folder."""

import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from manual_pages import ROOT

import probot_lib as pb
from probot_lib.cli.app import app, exit_code
from probot_lib.cli.options import NO_CHANGES
from probot_lib.pipeline.environment import NO_TELEMETRY
from probot_lib.pipeline.profile_study import load_profile_study
from probot_lib.pipeline.study import load_study

_NEED_RUNS = ("compare", "reproduce", "cache")


class Reader:
    def __init__(self):
        self.names = {}

    def follow(self, page):
        for example in page.examples:
            try:
                if example.file:
                    Path(example.file).write_text(example.code)
                getattr(self, example.language)(example)
            except Exception as error:
                raise AssertionError(f"{page.path.name}, line {example.line}: {error}") from error

    def text(self, example):
        """Output or a formula."""

    def python(self, example):
        if "probot_lib.flows" in example.code:  # Prefect and MLflow keep settings for a process's life
            _run_alone(example.code)
        else:
            exec(example.code, self.names)

    def toml(self, example):
        """Tables that are no whole study add to the reader's. A sweep on the page reads the points."""
        tables = tomllib.loads(example.code)
        if "profile" in tables:
            load_profile_study(example.file, {})
        elif example.file != "points.toml":
            load_study(None if "prior" in tables or "table" in tables else "study.toml", tables)

    def sh(self, example):
        for line in example.code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            while words and re.match(r"[A-Z_]+=", words[0]):
                words.pop(0)
            match words:
                case []:
                    pass
                case ["probot", *arguments]:
                    _probot(arguments)
                case ["make", target]:
                    subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)
                case ["python", script, *arguments]:
                    _check_script(ROOT / script, arguments)
                case ["prefect", "deployment", "run", _, *arguments]:
                    _check_deployment(arguments)
                case _:
                    raise ValueError(f"no test knows how to follow {line!r}")


def _probot(arguments):
    """A command runs up to the start of a server; see the fixture `folder`."""
    _, bound, _ = app.parse_args(arguments, exit_on_error=False)
    command, given = arguments[0], bound.arguments
    if command in _NEED_RUNS or (command == "predict" and given["table"].is_dir()):
        return
    if command == "init":
        for name in ("study.toml", "simulator.py"):
            Path(name).unlink()
    assert exit_code(arguments) == 0, f"probot {shlex.join(arguments)} failed"
    if command == "run" and "output" in given:
        options = given.get("options", NO_CHANGES)
        fit_without_flow(options.resolve(given.get("study"))[2], given["output"])


def fit_without_flow(study, output):
    """Train a study's models with the library, and save them where `probot run -o` does."""
    settings = study.columns.model_dump() | study.model.model_dump(exclude_unset=True)
    if table := study.table:
        rows = pb.read_table(table.path)
        x = rows[table.inputs] if table.inputs else rows.drop(columns=table.targets)
        groups = rows[table.group] if table.group else None
        pb.fit(x, rows[table.targets], groups=groups, **settings).save(output / "forward.probot")
        return
    rng, (file, function) = np.random.default_rng(0), study.simulator.function.split(":")
    theta = pd.DataFrame({name: entry.draw(500, rng) for name, entry in study.prior.items()})
    simulate = runpy.run_path(study.folder / file)[function]
    data = pd.DataFrame(simulate(theta.to_numpy(), rng)).rename(columns=lambda place: f"x{place + 1}")
    prior = {name: entry.distribution for name, entry in study.prior.items()}
    pair = pb.fit_pair(theta, data, prior=prior, **settings)
    pair.save(output / "pair.zip")
    if study.observed:
        pair.posterior(study.observed.values, draws=100)


def _run_alone(code):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "MLFLOW_"))}
    env |= NO_TELEMETRY
    env["PREFECT_HOME"] = str(Path("prefect-home").absolute())
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def _check_script(script, arguments):
    """Benchmarks take minutes, so only their names and options are checked."""
    source = script.read_text()
    for option in (word for word in arguments if word.startswith("--")):
        assert option in source or option[2:].replace("-", "_") in source, f"{script.name} has no {option}"


def _check_deployment(arguments):
    given = dict(assignment.split("=", 1) for assignment in arguments[1::2])
    assert set(arguments[::2]) == {"-p"} and set(given) <= {"settings", "refresh", "gate"}
    load_study("study.toml", tomllib.loads(f"settings = {given.get('settings', [])}")["settings"])
