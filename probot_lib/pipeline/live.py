"""Runs in progress. Each holds a lock, so a record that is not locked belongs to a run that was killed."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID, uuid4

from probot_lib.pipeline.store import Store
from probot_lib.pipeline.workdir import Workdir
from probot_lib.system.locks import AT_ONCE, SHARED, locked
from probot_lib.system.source import digest

LIVE_TAG = "probot.live"
_RECORD = "record.json"


@dataclass(frozen=True)
class Live:
    """A run's scratch folder. Its name is the `LIVE_TAG` of the run's entries in MLflow."""

    folder: Path

    def mark_open(self) -> Path:
        """Note that an MLflow run is about to open. Delete the returned file once it is closed."""
        (mark := self.folder / f"{uuid4().hex}.open").touch()
        return mark


@contextmanager
def live_run(workdir: Workdir, flow_run_id: str | None) -> Iterator[Live]:
    """Keep a record of this run for as long as something in MLflow or Prefect may be left open."""
    live = Live(workdir.live / uuid4().hex)
    with locked(workdir.in_use, SHARED), locked(_lock_of(live.folder)):
        live.folder.mkdir()
        try:
            (live.folder / _RECORD).write_text(json.dumps({"flow_run": flow_run_id, "tracker": _tracker()}))
            yield live
        finally:
            if not _has_open_runs(live.folder):
                _remove(live.folder)


def recover(workdir: Workdir) -> None:
    """Mark killed runs as such in MLflow and Prefect, and delete their half-written stages."""
    for folder in workdir.live.glob("*/"):
        with suppress(BlockingIOError), locked(_lock_of(folder), AT_ONCE):
            try:
                record = json.loads((folder / _RECORD).read_bytes())
            except (FileNotFoundError, ValueError):  # it died before it opened anything
                _remove(folder)
                continue
            Store(workdir.stages).clear_partial()
            if record["tracker"] == _tracker():
                _close(workdir, folder, record["flow_run"])


def crash_flow_runs(*ids: str) -> None:
    """Set these flow runs, or all, to Crashed if they are unfinished, along with their task runs."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
    from prefect.states import Crashed

    unfinished = ["PENDING", "RUNNING", "CANCELLING"]
    which = {"state": {"type": {"any_": unfinished}}, "id": {"any_": list(map(UUID, ids)) or None}}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(which)):
            for task in client.read_task_runs(
                flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[run.id]))
            ):
                if not (task.state and task.state.is_final()):
                    client.set_task_run_state(task.id, Crashed(message="Its flow was killed."), force=True)
            client.set_flow_run_state(run.id, Crashed(message="Its process was killed."), force=True)


def _close(workdir: Workdir, folder: Path, flow_run: str | None) -> None:
    from prefect.settings import PREFECT_API_URL

    if _has_open_runs(folder):
        from probot_lib.pipeline.tracker import open_tracker, search_runs

        client = open_tracker(workdir)
        for run in search_runs(client, f"tags.`{LIVE_TAG}` = '{folder.name}' and status = 'RUNNING'"):
            client.set_terminated(run.info.run_id, "KILLED")
    if flow_run and PREFECT_API_URL.value():
        crash_flow_runs(flow_run)
    _remove(folder)


def _has_open_runs(folder: Path) -> bool:
    return any(folder.glob("*.open"))


def _tracker() -> str:
    """Tell tracking servers apart without writing down an address that may hold a password."""
    return digest(os.environ.get("MLFLOW_TRACKING_URI", "").encode())


def _lock_of(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _lock_of(folder).unlink(missing_ok=True)
