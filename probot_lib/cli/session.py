"""Get Prefect and MLflow ready for a command, side by side."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module

from probot_lib.pipeline.display import console
from probot_lib.pipeline.server import Server, prefect_server
from probot_lib.pipeline.workdir import Workdir

PREFECT_PORT = 4200


@contextmanager
def session(workdir: Workdir, port: int | None = None) -> Iterator[Server]:
    """Inside the block both are up, and nothing reaches standard output."""
    if not workdir.prefect.exists():
        console.print(f"First run in {workdir.root}: setting up Prefect and MLflow.")
    with redirect_stdout(sys.stderr), prefect_server(workdir, port) as server:
        with console.status("Starting Prefect and MLflow"):
            import_module("probot_lib.flows.study")
            import_module("probot_lib.pipeline.tracker").open_tracker(workdir)
            server.wait()
        yield server
