"""The one Prefect task that every stage runs in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from probot_lib.pipeline.stage import Output, Stage, map_items
from probot_lib.pipeline.store import Builder, Store


@dataclass(frozen=True)
class Link:
    """A file of a stage that may not be done yet."""

    stage: str
    file: str


class Job:
    """A stage and where to build it. Prefect would take a dataclass apart, in search of futures."""

    def __init__(self, stage: Stage, store: Store, build: Builder) -> None:
        self.stage, self.store, self.build = stage, store, build

    @property
    def upstream(self) -> set[str]:
        listed = (value if isinstance(value, list) else [value] for value in self.stage.arguments.values())
        return {item.stage for items in listed for item in items if type(item) is Link}

    def run(self, upstream: Sequence[Output]) -> Output:
        done = {output.name: output for output in upstream}
        arguments = map_items(self.stage.arguments, lambda a: done[a.stage][a.file] if type(a) is Link else a)
        return self.store.run(replace(self.stage, arguments=arguments), self.build)


# Prefect's own cache sees neither what is in a file nor the code that a task calls.
@task(cache_policy=NO_CACHE, persist_result=False)
def run_stage(job: Job, upstream: list[Output]) -> Any:
    output = job.run(upstream)
    if not output.ran:
        return Completed(name="Cached", data=output)
    get_run_logger().info("Ran in %.1f s: %s.", output.seconds, output.reason)
    return output
