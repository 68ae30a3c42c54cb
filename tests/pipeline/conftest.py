"""Real `probot` processes in temporary folders. Databases and a first run are made once and copied."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil
import pytest

from probot_lib.pipeline.server import prefect_server
from probot_lib.pipeline.workdir import Workdir

STUDY = """
name = "line"

[simulator]
function = "sim.py:simulate"
n_train = 600
n_test = 200

[prior]
slope = { uniform = [0, 1] }

[model]
epochs = 3
hidden = [8]
members = 1
components = 2

[diagnostics]
samples = 20
"""
SIMULATOR = """
from noise import SD

def simulate(theta, rng):
    print("a simulator that talks")
    return theta + rng.normal(0, SD, theta.shape)
"""


def wait_for(condition, seconds=120):
    """Return the condition's first true value. The limit is generous, since it only bounds a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Command:
    """A process, and every process that it is seen to start."""

    def __init__(self, arguments, largest_file=None, **options):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background ignores Ctrl-C
            if largest_file:
                resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

        self._out, self._err = TemporaryFile("ab+"), TemporaryFile("ab+")  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._out, "stderr": self._err} | options
        self.process = psutil.Popen(
            list(map(str, arguments)), start_new_session=True, preexec_fn=prepare, **streams
        )
        self.children = set()

    @property
    def out(self):
        return os.pread(self._out.fileno(), 10**7, 0).decode()

    @property
    def err(self):
        return os.pread(self._err.fileno(), 10**7, 0).decode()

    def running(self):
        with suppress(psutil.NoSuchProcess):
            self.children.update(self.process.children(recursive=True))
        return self.process.poll() is None

    def until(self, condition):
        """Wait for something that should happen while the command runs."""

        def happened():
            assert self.running(), self.err
            return condition()

        return wait_for(happened)

    def wait(self, code=0):
        wait_for(lambda: not self.running())
        assert self.process.returncode == code, self.err
        return self

    def json(self, code=0):
        return json.loads(self.wait(code).out)

    def survivors(self):
        alive = []
        for child in self.children:
            with suppress(psutil.NoSuchProcess):
                alive += [child] if child.is_running() and child.status() != psutil.STATUS_ZOMBIE else []
        return alive

    def end(self):
        self.running()
        for process in [self.process, *self.survivors()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        self._out.close()
        self._err.close()


class Lab:
    """A user's folder."""

    wait_for = staticmethod(wait_for)

    def __init__(self, root):
        self.root, self.workdir, self.commands = root, Workdir.at(root), []
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "MLFLOW_"))}
        self.env["PREFECT_HOME"] = str(root.parent / "prefect-home")

    def spawn(self, *arguments, **options):
        self.commands.append(Command(arguments, **{"cwd": self.root, "env": self.env} | options))
        return self.commands[-1]

    def start(self, *arguments, **options):
        return self.spawn(Path(sys.executable).with_name("probot"), *arguments, **options)

    def run(self, *arguments):
        return self.start("run", *arguments, "--json").json()

    def query(self, database, statement, *values):
        path = {"mlflow": self.workdir.mlruns / "mlflow.db", "prefect": self.workdir.prefect_db}[database]
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            return connection.execute(statement, values).fetchall()

    def unfinished(self):
        """All that a finished command must not leave behind."""
        return [
            *self.query("mlflow", "SELECT run_uuid FROM runs WHERE status = 'RUNNING'"),
            *self.query("prefect", "SELECT name FROM flow_run WHERE state_type IN ('RUNNING', 'PENDING')"),
            *self.query("prefect", "SELECT name FROM task_run WHERE state_type = 'RUNNING'"),
            *self.workdir.stages.glob(".work/*/*/partial-*"),
            *self.workdir.live.glob("*/"),
            *(process for command in self.commands for process in command.survivors()),
        ]

    def close(self):
        for command in self.commands:
            command.end()


@pytest.fixture(scope="session")
def first_runs(tmp_path_factory):
    """A folder in which two first runs started at once; `results` holds what they printed."""
    lab = Lab(tmp_path_factory.mktemp("first"))
    files = {"study.toml": STUDY, "sim.py": SIMULATOR, "noise.py": "SD = 0.1\n"}
    files |= dict.fromkeys(["tasks.py", "flows.py"], "raise SystemExit('the user has such files too')\n")
    for name, text in files.items():
        (lab.root / name).write_text(text)
    try:
        commands = [lab.start("run", "study.toml", "--json") for _ in range(2)]
        wait_for(lambda: not any([command.running() for command in commands]))  # noqa: C419  both are watched
        lab.results = [command.json() for command in commands]
        yield lab
    finally:
        lab.close()


@pytest.fixture
def lab(first_runs, tmp_path):
    """A copy of that folder."""
    copy = Lab(shutil.copytree(first_runs.root, tmp_path / "my lab é"))
    yield copy
    copy.close()


@pytest.fixture(scope="session")
def prefect_url(first_runs, tmp_path_factory):
    """A running Prefect server, for tests that are not about starting one."""
    workdir = Workdir.at(tmp_path_factory.mktemp("server"))
    shutil.copytree(first_runs.workdir.prefect, workdir.prefect)
    with prefect_server(workdir) as server:
        server.wait()
        yield server.url


@pytest.fixture
def served_lab(lab, prefect_url):
    """A copy whose commands use the running server."""
    lab.env["PREFECT_API_URL"] = prefect_url
    return lab
