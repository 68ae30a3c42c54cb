"""Run one Prefect task for each partition."""

from collections.abc import Iterable

from probot_lib.pipeline.stage import Output, Stage
from probot_lib.tasks.stages import Handle, Stages

_AT_ONCE = 32


def run_partitions(stages: Stages, planned: Iterable[Stage]) -> list[Output]:
    """Return the outputs in order. A submitted task holds a thread, so only a few dozen wait at a time."""
    window = max(_AT_ONCE, 2 * stages.slots)
    handles: list[Handle] = []
    for stage in planned:
        if len(handles) >= window:
            handles[-window].result()
        handles.append(stages.submit(stage))
    outputs = stages.wait()
    return [outputs[handle.name] for handle in handles]
