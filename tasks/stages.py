"""Submit stages as Prefect tasks, on this machine or on Dask, and follow them."""

import threading
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectWrappedFuture
from prefect.task_runners import TaskRunner
from prefect.tasks import Task

from probot_lib.pipeline.display import Display
from probot_lib.pipeline.live import Live
from probot_lib.pipeline.progress import Progress, Reader
from probot_lib.pipeline.stage import Output, Stage
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.workers import Stopped, Workers, build_on_cluster
from probot_lib.tasks.stage import Job, Link, run_stage

Listener = Callable[[str, list[dict[str, Any]]], None]


@dataclass(frozen=True)
class Handle:
    """A submitted stage. `handle["file"]` can be an argument of another stage at once."""

    name: str
    future: PrefectWrappedFuture

    def __getitem__(self, file: str) -> Link:
        return Link(self.name, file)

    def done(self) -> bool:
        return self.future.wrapped_future.done()

    def result(self) -> Output:
        return self.future.result()


@dataclass(frozen=True)
class Engine:
    """What the runs of one flow share. `slots` counts the threads of a Dask cluster, and is 0 without one."""

    runner: TaskRunner
    slots: int
    workers: Workers
    live: Live
    display: Display


@dataclass
class Stages:
    """The stages of one run. `label` tells them from those of the other points of a sweep."""

    engine: Engine
    store: Store
    label: str = ""
    listeners: list[Listener] = field(default_factory=list)
    outputs: dict[str, Output] = field(default_factory=dict)
    _handles: dict[str, Handle] = field(default_factory=dict)
    _readers: dict[str, Reader] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def slots(self) -> int:
        return self.engine.slots

    @property
    def stopping(self) -> threading.Event:
        return self.engine.workers.stopping

    def submit(self, stage: Stage) -> Handle:
        """Start the stage as soon as those that it links to are done."""
        job = Job(stage, self.store, build_on_cluster if self.slots else self.engine.workers.build)
        upstream = [self._handles[name].future for name in job.upstream]
        future = self._submit(run_stage.with_options(name=stage.name), job=job, upstream=upstream)
        self._handles[stage.name] = Handle(stage.name, future)
        return self._handles[stage.name]

    def run(self, stage: Stage) -> Output:
        return self.submit(stage).result()

    def call(self, function: Callable[..., Any], /, **arguments: Any) -> PrefectWrappedFuture:
        """Run a plain function as a task, with no caching."""
        return self._submit(Task(function, cache_policy=NO_CACHE, persist_result=False), **arguments)

    def progress(self, name: str) -> Progress:
        """Return the callable through which the stage of this name moves its progress bar."""
        path = self.engine.live.folder / f"{uuid4().hex}.jsonl"
        self._readers[name] = Reader(path)
        return Progress(path)

    def wait(self) -> dict[str, Output]:
        """Wait for every stage, and raise as soon as one fails."""
        while waiting := [handle for name, handle in self._handles.items() if name not in self.outputs]:
            if self.stopping.wait(0.02):
                raise Stopped
            # Last to first: a stage that a failure held up is then never seen without the failure before it.
            done = [handle for handle in reversed(waiting) if handle.done()]
            for handle in reversed(done):
                handle.result()
            if done:
                self.catch_up()
        return {name: self.outputs[name] for name in self._handles}

    def catch_up(self) -> None:
        """Pass on the news from running stages, and note those that have finished."""
        with self._lock:
            done = [h for h in list(self._handles.values()) if h.name not in self.outputs and h.done()]
            for name, reader in list(self._readers.items()):
                self._tell(name, reader.read())
            for handle in done:
                if isinstance(output := _outcome(handle), Output):
                    self.outputs[handle.name] = output
                    self.engine.display.finish(self.label + handle.name, output)

    @contextmanager
    def followed(self) -> Iterator["Stages"]:
        """Keep the display and the listeners up to date, whatever the flow is waiting for."""
        ended = threading.Event()

        def follow() -> None:
            while not ended.wait(0.2):
                self.catch_up()

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            ended.set()
            thread.join()

    def _tell(self, name: str, news: list[dict[str, Any]]) -> None:
        for item in news:
            self.engine.display.advance(self.label + name, item)
        for listener in self.listeners:
            listener(name, news)

    def _submit(self, task: Task, **parameters: Any) -> Any:
        return self.engine.runner.submit(task, parameters)


def _outcome(handle: Handle) -> Output | None:
    try:
        return handle.result()
    except (Exception, CancelledError):  # `wait` reports it
        return None
