"""Get Prefect and MLflow ready for a command, side by side."""

import errno
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module

from probot_lib.errors import ProBotError
from probot_lib.pipeline.display import console
from probot_lib.pipeline.server import Server, prefect_server
from probot_lib.pipeline.workdir import Workdir

PREFECT_PORT = 4200
_NEXT_TO_NOTHING = 4 * 2**20  # bytes


@contextmanager
def session(workdir: Workdir, port: int | None = None) -> Iterator[Server]:
    """Inside the block both are up, and nothing reaches standard output."""
    if not workdir.prefect.exists():
        console.print(f"First run in {workdir.root}: setting up Prefect and MLflow.")
    with redirect_stdout(sys.stderr), prefect_server(workdir, port) as server, _blaming_full_disk(workdir):
        with console.status("Starting Prefect and MLflow"):
            import_module("probot_lib.flows.study")
            import_module("probot_lib.pipeline.tracker").open_tracker(workdir)
            server.wait()
        yield server


@contextmanager
def _blaming_full_disk(workdir: Workdir) -> Iterator[None]:
    """Name the cause when Prefect, which only says that its server failed, has no room to write."""
    try:
        yield
    except ProBotError:
        raise
    except Exception as error:
        if shutil.disk_usage(workdir.root).free < _NEXT_TO_NOTHING:
            raise OSError(errno.ENOSPC, "No space left on device") from error
        raise
