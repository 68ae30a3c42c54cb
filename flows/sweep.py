"""The flow of a sweep: a grid of settings as nested MLflow runs, which share their upstream stages."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

from probot_lib.errors import ProBotError
from probot_lib.flows.lab import lab_flow, open_engine
from probot_lib.flows.study import check_refresh, conduct
from probot_lib.pipeline.cache import remember_latest
from probot_lib.pipeline.facts import as_text
from probot_lib.pipeline.grid import Point, expand, rank, score_names
from probot_lib.pipeline.stage import Output
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import Study
from probot_lib.pipeline.tracking import TrackedRun, tracked_run
from probot_lib.pipeline.workdir import Workdir
from probot_lib.tasks.stages import Engine


@lab_flow(name="probot-sweep")
def sweep_study(
    study: str | Path | None,
    grid: dict[str, list[Any]] | list[str] | None = None,
    settings: dict[str, Any] | list[str] | None = None,
    by: str = "validation_nll",
    refresh: list[str] | None = None,
    workdir: str | Path = ".",
    named: dict[str, dict[str, Any]] | None = None,
) -> dict[str, Any]:
    """Run a study at each point of a grid, and return the points, best first.

    Args:
        grid: The values of each setting, as `{"model.components": [2, 4]}` or `["model.components=2,4"]`.
        by: The validation score to rank by, summed over the directions unless one is named before a slash.
        named: Points that are not a grid, as `{"robust": {"model.loss": "cauchy"}}`. A grid multiplies them.
    """
    points, place = expand(study, settings, grid, named), Workdir.at(workdir)
    first = points[0][1]
    names = score_names(by, first.directions)
    check_refresh(first, refresh or [])
    with open_engine(place, first.compute) as engine:
        with tracked_run(place, engine.live, first.name, {"mlflow.runName": "sweep"}) as parent:
            results, outputs = _run_points(
                points, engine, place, Store(place.stages, refresh or [], parent.id)
            )
            ranked = rank(results, names)
            _publish(parent, ranked, by)
        remember_latest(place, f"{first.name} (sweep)", outputs)
    return {"run_id": parent.id, "ranked_by": by, "points": ranked}


def _run_points(
    points: list[tuple[Point, Study]], engine: Engine, workdir: Workdir, store: Store
) -> tuple[list[dict[str, Any]], list[Output]]:
    outputs: list[Output] = []

    def run(number: int, point: Point, study: Study) -> dict[str, Any]:
        name = " ".join(f"{key}={as_text(value)}" for key, value in point.items())
        tags = {"mlflow.parentRunId": store.run_id, "mlflow.runName": name}
        try:
            result, made = conduct(study, engine, workdir, store, label=f"{number}/{len(points)} ", tags=tags)
        except ProBotError as error:  # one setting that diverges should not cost the others
            return {"settings": point, "error": str(error)}
        outputs.extend(made)
        seconds = sum(output.seconds for output in made if output.name.startswith("train"))
        return {"settings": point, "training_seconds": seconds, **result}

    pool = ThreadPoolExecutor(1 + (engine.slots or points[0][1].compute.workers or os.cpu_count() or 1))
    try:
        futures = [
            pool.submit(copy_context().run, partial(run, n, *point)) for n, point in enumerate(points, 1)
        ]
        return [future.result() for future in futures], outputs
    except BaseException:
        engine.workers.stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _publish(parent: TrackedRun, ranked: list[dict[str, Any]], by: str) -> None:
    best = ranked[0]
    if all("error" in point for point in ranked):
        raise ProBotError(f"Every point of the sweep failed. The first said:\n{best['error']}")
    table = [{key: point.get(key) for key in ("settings", "score", "run_id", "error")} for point in ranked]
    parent.client.log_text(parent.id, json.dumps(table, indent=1), "ranking.json")
    parent.log(
        points={} if best["score"] is None else {("best_score", 0): best["score"]},
        params={"ranked_by": by, "points": str(len(ranked)), "best": as_text(best["settings"])},
        tags={"best_run": best.get("run_id", "")},
    )
