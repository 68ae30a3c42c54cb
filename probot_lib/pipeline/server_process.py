"""The process of a folder's own Prefect server. It also closes the records of runs that were killed."""

import asyncio
import gc
import os
import socket
import sqlite3
import sys
import threading
import traceback
import zlib
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from probot_lib.pipeline.server import USERS_LOCK
from probot_lib.pipeline.workdir import Workdir
from probot_lib.system.locks import locked

_SECONDS_TO_STOP = 10


def main(workdir: Workdir, url: str, listener: socket.socket) -> None:
    serving, unused, stop = threading.Event(), threading.Event(), threading.Event()
    threading.Thread(target=_leave_when_unused, args=(workdir, serving, unused), daemon=True).start()
    os.environ.update(_settings(workdir, url))
    gc.disable()  # imports make no garbage, and looking for it takes a fifth of the start
    import uvicorn
    from prefect.server.api.server import create_app

    app = _for_this_machine(create_app())
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))

    async def serve() -> None:
        await _migrate(workdir.prefect_db)
        serving.set()
        running = asyncio.create_task(server.serve([listener]))
        threading.Thread(target=_close_dead_runs, args=(workdir, unused, stop), daemon=True).start()
        while not (stop.is_set() or running.done()):
            await asyncio.sleep(0.05)
        server.should_exit = True
        await asyncio.wait([running], timeout=_SECONDS_TO_STOP)
        os._exit(0)

    asyncio.run(serve())


def _settings(workdir: Workdir, url: str) -> dict[str, str]:
    os.chdir(workdir.prefect)  # a relative name keeps odd characters in the path out of the database's URL
    return {
        "PREFECT_API_URL": url,
        "PREFECT_HOME": str(workdir.prefect),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{workdir.prefect_db.name}",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(workdir.prefect / "ui"),
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
        # One transaction a second instead of one for each event.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "2",
    }


async def _migrate(database: Path) -> None:
    """Bring the schema up to date, unless a stamp says that this version of Prefect already has."""
    from prefect.server.database import provide_database_interface

    wanted = zlib.crc32(version("prefect").encode()) >> 1
    stamp = _execute(database, "PRAGMA user_version")[0]
    if not stamp:  # new, or its first migration was cut short
        for file in database.parent.glob(database.name + "*"):
            file.unlink()
    if stamp != wanted:
        await provide_database_interface().create_db()
        _execute(database, f"PRAGMA user_version = {wanted}")


def _execute(database: Path, statement: str) -> Any:
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(statement).fetchone()


def _for_this_machine(app: Any) -> Any:
    """Refuse requests that other sites make through the user's browser: they could start runs."""
    from starlette.responses import PlainTextResponse

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = dict(scope.get("headers", ()))
        addresses = [b"//" + headers.get(b"host", b"localhost"), headers.get(b"origin", b"//localhost")]
        local = all(urlsplit(address).hostname in (b"127.0.0.1", b"localhost") for address in addresses)
        await (app if local else PlainTextResponse("Use 127.0.0.1.", 403))(scope, receive, send)

    return guarded


def _leave_when_unused(workdir: Workdir, serving: threading.Event, unused: threading.Event) -> None:
    with locked(workdir.prefect / USERS_LOCK):
        if serving.is_set():
            unused.set()
            threading.Event().wait(6 * _SECONDS_TO_STOP)  # newcomers wait here for a fresh server
        os._exit(0)


def _close_dead_runs(workdir: Workdir, unused: threading.Event, stop: threading.Event) -> None:
    from probot_lib.pipeline.live import crash_flow_runs, recover

    while not stop.is_set():
        last = unused.wait(2)
        try:
            recover(workdir)
            if last:
                crash_flow_runs()
        except Exception:  # such as a full disk; the next run tries again
            traceback.print_exc()
        finally:
            if last:
                stop.set()


if __name__ == "__main__":
    main(Workdir(Path(sys.argv[1])), sys.argv[2], socket.socket(fileno=int(sys.argv[3])))
