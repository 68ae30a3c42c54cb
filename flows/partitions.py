"""Predict over a folder of partitions, cached by partition, on this machine or on Dask."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from probot_lib.flows.lab import lab_flow, open_engine
from probot_lib.pipeline.cache import remember_latest
from probot_lib.pipeline.partitions import COUNTS, plan, tables_in
from probot_lib.pipeline.stage import File
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import ComputeSettings
from probot_lib.pipeline.workdir import Workdir
from probot_lib.system.source import digest
from probot_lib.tasks.partitions import run_partitions
from probot_lib.tasks.stages import Stages


@lab_flow(name="probot-predict")
def predict_partitions(
    model: Path,
    folder: Path,
    output: Path,
    keep: list[str] | None = None,
    columns: list[str] | None = None,
    samples: int = 0,
    seed: int = 0,
    pattern: str = "*",
    format: str = "parquet",
    workers: int | None = None,
    dask_address: str | None = None,
    workdir: Path = Path(),
) -> dict[str, Any]:
    """Do what `predict_file` does for each table under `folder`, with the same layout under `output`.

    A partition is computed again only if its content, the model, the options or the code changed. Nothing
    reaches `output` until every partition has succeeded.

    Returns:
        The counts of `rows`, `outside` and `unanswered`; `partitions`, with "ran" or "cached" for each; and
        `others`, the tables in `output` that no partition accounts for.
    """
    model, folder, output = (path.expanduser().absolute() for path in (model, folder, output))
    partitions = plan(model, folder, output, pattern, format)
    options = {"keep": keep or [], "samples": samples, "seed": seed}
    options |= {} if columns is None else {"columns": columns}
    compute = ComputeSettings.parse({"workers": workers, "dask_address": dask_address})
    name = f"partitions-{digest(os.fsencode(output))[:12]}"
    model_file, place = File.of(model), Workdir.at(workdir)
    with (
        open_engine(place, compute) as engine,
        Stages(engine, Store(place.stages, run_id=engine.live.folder.name, study=name)).followed() as stages,
    ):
        results = run_partitions(stages, (partition.stage(model_file, options) for partition in partitions))
        counts: Counter[str] = Counter()
        for partition, result in zip(partitions, results, strict=True):
            partition.publish(result)
            counts.update(result.read_json(COUNTS))
        remember_latest(place, name, results)
    others = set(tables_in(output)) - {partition.output for partition in partitions}
    return {
        "output": str(output),
        **counts,
        "partitions": {
            p.name: "ran" if r.ran else "cached" for p, r in zip(partitions, results, strict=True)
        },
        "others": sorted(map(str, others)),
    }
