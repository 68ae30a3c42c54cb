"""What every flow needs around it: a Prefect server, a place to run tasks, and a record that it is alive."""

import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from prefect import Flow
from prefect.events.worker import EventsWorker
from prefect.runtime import flow_run
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from probot_lib.errors import ProBotError
from probot_lib.pipeline.display import open_display
from probot_lib.pipeline.environment import no_telemetry
from probot_lib.pipeline.live import live_run, recover
from probot_lib.pipeline.server import prefect_server
from probot_lib.pipeline.study import ComputeSettings
from probot_lib.pipeline.workdir import Workdir
from probot_lib.pipeline.workers import Workers
from probot_lib.tasks.stages import Engine


class LabFlow(Flow):
    """A flow that, when called with no Prefect server configured, uses that of its `workdir`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(self.fn).bind_partial(*args).arguments | kwargs
        with prefect_server(Workdir.at(given.get("workdir", "."))) as server:
            server.wait()
            try:
                return super().__call__(*args, **kwargs)
            finally:
                EventsWorker.drain_all(timeout=10)  # task states travel as events


class _Threads(ThreadPoolTaskRunner):
    """Gives up on tasks at the end: one that waits for another run's lock could wait for days."""

    def cancel_all(self) -> None:
        stopping = threading.Thread(target=super().cancel_all, daemon=True)
        stopping.start()
        stopping.join(5)
        self._executor = None


def lab_flow(**options: Any) -> Callable[[Callable[..., Any]], LabFlow]:
    """Like `prefect.flow`, for a function with a `workdir` parameter."""

    def decorate(function: Callable[..., Any]) -> LabFlow:
        with no_telemetry():
            return LabFlow(function, persist_result=False, **options)

    return decorate


def flow_tags() -> dict[str, str]:
    """Inside a flow: the tags that give an MLflow run the name that it has in Prefect."""
    return {"prefect.flow_run": str(flow_run.id), "mlflow.runName": str(flow_run.name)}


@contextmanager
def open_engine(workdir: Workdir, compute: ComputeSettings) -> Iterator[Engine]:
    """Inside a flow: get ready to run stages, and on the way out stop all that still run."""
    with ExitStack() as stack:
        stack.enter_context(prefect_server(workdir))  # a scheduled run keeps its server alive too
        recover(workdir)
        live = stack.enter_context(live_run(workdir, flow_run.id))
        display = stack.enter_context(open_display())
        runner, slots = stack.enter_context(_task_runner(compute.dask_address))
        workers = Workers(compute.workers or os.cpu_count() or 1)
        stack.callback(workers.stop)
        yield Engine(runner, slots, workers, live, display)


@contextmanager
def _task_runner(address: str | None) -> Iterator[tuple[TaskRunner, int]]:
    if address is None:
        with _Threads() as threads:
            yield threads, 0
        return
    try:
        from prefect_dask import DaskTaskRunner
    except ModuleNotFoundError:
        raise ProBotError(
            "compute.dask_address needs ProBot's `dask` extra: pip install '.[dask]'."
        ) from None
    with DaskTaskRunner(address=address, client_kwargs={"timeout": 10}) as cluster:
        try:
            slots = sum(cluster.client.nthreads().values())
        except (OSError, ValueError) as error:
            raise ProBotError(
                f"No Dask scheduler answers at {address} ({error}). Check the address."
            ) from None
        yield cluster, max(1, slots)
