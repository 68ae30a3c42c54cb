"""Run a study's simulator, on this machine or in parts on a Dask cluster."""

from dataclasses import dataclass
from functools import partial

from probot_lib.pipeline.progress import Progress
from probot_lib.pipeline.simulation import NAME, Simulation, failures_stage
from probot_lib.pipeline.stage import File
from probot_lib.pipeline.study import Study
from probot_lib.tasks.stages import Stages

_PARTS_PER_SLOT = 4  # enough to even out slow and fast regions of the prior


@dataclass(frozen=True)
class Simulations:
    """The tables (parameters, then outputs) of the rows that worked, and where the others lie.

    Attributes:
        boxes: JSON for `Model.excluding`. It does not depend on the test rows.
    """

    train: File
    test: File
    boxes: File


def simulate(study: Study, stages: Stages) -> Simulations:
    simulation = Simulation.of(study, stages.store)
    if stages.store.refreshes(NAME) and not stages.store.lookup(simulation.stage()):
        simulation.forget()
    progress = stages.progress(NAME)
    if stages.slots:
        stage = simulation.stage(progress=progress)
        if not stages.store.lookup(stage):
            _simulate_on_cluster(simulation, stages, progress)
    else:
        # One worker unless asked: copies of a simulator that writes to a fixed file would spoil each other.
        workers = study.compute.workers or 1
        stage = simulation.stage(progress=progress, workers=workers, stopping=stages.stopping)
    tables = stages.run(stage)
    summary = stages.run(failures_stage(tables))
    return Simulations(tables["train.parquet"], tables["test.parquet"], summary["boxes.json"])


def simulate_shards(part: partial[None]) -> None:
    """The Prefect task of one part. A `partial` is opaque to Prefect, which would walk a list of calls."""
    part()


def _simulate_on_cluster(simulation: Simulation, stages: Stages, progress: Progress) -> None:
    from probot_lib.pipeline.stages.simulate import plan_parts, simulate_part

    parts = plan_parts(simulation, _PARTS_PER_SLOT * stages.slots, progress)
    futures = [
        stages.call(simulate_shards, part=partial(simulate_part, simulation, calls, progress))
        for calls in parts
    ]
    for future in futures:
        future.result()
