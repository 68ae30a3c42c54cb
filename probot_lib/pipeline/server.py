"""Find or start the Prefect server.

A folder has at most one server of its own. All who use it hold a shared lock, and it goes when the last of
them does, however that one ends.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from probot_lib.errors import ProBotError
from probot_lib.pipeline.environment import NO_TELEMETRY, no_telemetry
from probot_lib.pipeline.workdir import Workdir
from probot_lib.system.locks import SHARED, is_locked, locked

USERS_LOCK = "users.lock"
_SERVER_LOCK = "server.lock"  # held by the server, and holds its address
_START_LOCK = "start.lock"
_QUICK_START = {
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
}


@dataclass(frozen=True)
class Server:
    """A Prefect API that may still be starting. `log` is None unless it is the folder's own."""

    url: str
    log: Path | None = None

    @property
    def page(self) -> str:
        return self.url.rstrip("/").removesuffix("/api")

    def wait(self) -> None:
        """Return once the server answers. Our own queues a request until it is up, so one is enough."""
        from prefect.client.orchestration import get_client

        with get_client(httpx_settings={"timeout": 300 if self.log else 20}, sync_client=True) as client:
            error = client.api_healthcheck()
        if error and self.log:
            last = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise ProBotError(f"The Prefect server did not start: {last or error}\nIts log is {self.log}.")
        if error:
            raise ProBotError(
                f"The Prefect server at {self.url} does not answer ({error}). Start it, or remove "
                "PREFECT_API_URL from your environment and Prefect profile, and ProBot runs its own."
            )


@contextmanager
def prefect_server(workdir: Workdir, port: int | None = None) -> Iterator[Server]:
    """Point Prefect at the user's server if one is configured, or else at the folder's own.

    This does not wait for a new server, so that the caller can load its libraries meanwhile. One
    that is given a `port` is meant to stay and be looked at, and so also runs automations.
    """
    with no_telemetry(), _using(workdir):
        if (
            "prefect" not in sys.modules
            and "PREFECT_API_URL" not in os.environ
            and workdir.prefect_db.exists()
        ):
            _own_server(workdir, port)  # a good guess, and a second before Prefect can read its profile
        from prefect.settings import PREFECT_API_URL, PREFECT_CLIENT_MAX_RETRIES, temporary_settings

        if configured := PREFECT_API_URL.value():
            yield Server(configured)
            return
        server = _own_server(workdir, port)
        # No network lies between, so more retries would only delay the news of a full disk by a minute.
        with temporary_settings({PREFECT_API_URL: server.url, PREFECT_CLIENT_MAX_RETRIES: 2}):
            yield server


def listen(port: int) -> socket.socket:
    """Listen on loopback: on `port` if it is free, or else on any."""
    with suppress(OSError):
        return socket.create_server(("127.0.0.1", port))
    return socket.create_server(("127.0.0.1", 0))


@contextmanager
def _using(workdir: Workdir) -> Iterator[None]:
    users = workdir.prefect / USERS_LOCK
    try:
        with locked(users, SHARED):
            yield
    finally:
        while _is_running(workdir) and not is_locked(users):
            time.sleep(0.01)
        with locked(users, SHARED):
            pass  # a server that is leaving holds this lock alone, until it has left


def _is_running(workdir: Workdir) -> bool:
    with locked(workdir.prefect / _START_LOCK):
        return is_locked(workdir.prefect / _SERVER_LOCK)


def _own_server(workdir: Workdir, port: int | None) -> Server:
    lock, log = workdir.prefect / _SERVER_LOCK, workdir.prefect / "server.log"
    with locked(workdir.prefect / _START_LOCK):
        if not is_locked(lock):
            _start(workdir, port, lock, log)
        return Server(lock.read_text(), log)


def _start(workdir: Workdir, port: int | None, lock: Path, log: Path) -> None:
    """Start the server process, which inherits the socket and the lock."""
    with listen(port or 0) as listener, locked(lock) as held, log.open("w") as output:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        lock.write_text(url)
        module = "probot_lib.pipeline.server_process"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, workdir.root, url, str(listener.fileno())],
            env={**os.environ, **NO_TELEMETRY, **(_QUICK_START if port is None else {})},
            pass_fds=[listener.fileno(), held.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()
