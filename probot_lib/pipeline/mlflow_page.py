"""MLflow's web page, as a child process on loopback."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import Popen

import httpx

from probot_lib.errors import ProBotError
from probot_lib.pipeline.environment import NO_TELEMETRY
from probot_lib.pipeline.server import listen
from probot_lib.pipeline.workdir import Workdir
from probot_lib.system.children import exit_with_parent, start_child, stop_child


@contextmanager
def mlflow_page(workdir: Workdir, uri: str, port: int) -> Iterator[str]:
    """Serve the store at `uri`, unless it is a server already, and yield the page's address."""
    if uri.startswith(("http://", "https://")):
        yield str(httpx.URL(uri).copy_with(userinfo=b""))
        return
    with listen(port) as free:
        port = free.getsockname()[1]
    log = workdir.mlruns / "server.log"
    workdir.mlruns.mkdir(parents=True, exist_ok=True)
    settings = {
        "MLFLOW_BACKEND_STORE_URI": uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    arguments = ["--host=127.0.0.1", f"--port={port}", "--workers=1", "--artifacts-destination=artifacts"]
    with log.open("w") as output:
        options = {"env": os.environ | NO_TELEMETRY | settings, "cwd": workdir.mlruns}
        child = start_child(__name__, "server", *arguments, stdout=output, stderr=output, **options)
    try:
        if not _comes_up(child, url := f"http://127.0.0.1:{port}"):
            raise ProBotError(f"MLflow's page did not start. Its log is {log}.")
        yield url
    finally:
        stop_child(child)


def _comes_up(child: Popen[bytes], url: str) -> bool:
    with httpx.Client(trust_env=False) as client:
        while child.poll() is None:
            with suppress(httpx.TransportError):
                return client.get(f"{url}/health").is_success
            time.sleep(0.2)
    return False


if __name__ == "__main__":
    exit_with_parent()
    from mlflow.cli import cli

    cli(sys.argv[1:])
