"""Serve the flow of a study as a Prefect deployment."""

import threading
from contextlib import suppress
from contextvars import copy_context
from datetime import UTC, datetime
from typing import Any

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.settings import PREFECT_RUNNER_POLL_FREQUENCY, temporary_settings
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType

from probot_lib.flows.study import run_study

_POLL_SECONDS = 2


def serve_study(name: str, schedules: list[Any], parameters: dict[str, Any]) -> None:
    """Run the deployment's runs, one at a time, until interrupted."""
    ended = threading.Event()

    def keep_up() -> None:
        while not ended.wait(_POLL_SECONDS):
            with suppress(httpx.HTTPError):  # the next round does it
                _skip_overtaken_runs(name)

    threading.Thread(target=copy_context().run, args=[keep_up], daemon=True).start()
    try:
        with temporary_settings({PREFECT_RUNNER_POLL_FREQUENCY: _POLL_SECONDS}):
            run_study.serve(
                name,
                schedules=schedules,
                parameters=parameters,
                limit=1,
                entrypoint_type=EntrypointType.MODULE_PATH,
                print_starting_message=False,
            )
    finally:
        ended.set()
        _pause(name)


def _pause(deployment: str) -> None:
    """Prefect's runner does this itself only if Ctrl-C finds it idle."""
    with suppress(ObjectNotFound, httpx.HTTPError), get_client(sync_client=True) as client:
        client.pause_deployment(client.read_deployment_by_name(f"{run_study.name}/{deployment}").id)


def _skip_overtaken_runs(deployment: str) -> None:
    """Keep only the last scheduled run that is due, or runs that outlast the interval make a queue."""
    due = {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": datetime.now(UTC)}}
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"name": {"any_": [deployment]}}),
            flow_filter=FlowFilter.model_validate({"name": {"any_": [run_study.name]}}),
            flow_run_filter=FlowRunFilter.model_validate(due),
            sort=FlowRunSort.EXPECTED_START_TIME_DESC,
        )
        for run in [run for run in runs if run.auto_scheduled][1:]:
            client.set_flow_run_state(run.id, Cancelled(name="Skipped", message="A later run is due."))
