"""Which stages a study has, and what each of them reads.

A stage named `<kind>_<direction>` has its `metrics.json`, plots and other small files logged to MLflow under
that direction, so a new diagnostic is a function in `pipeline/stages/` and one `yield` here.
"""

from collections.abc import Callable, Iterator
from typing import Any

from probot_lib.flows.assessment import assessment_stages, check_columns
from probot_lib.flows.posterior import pair_stages
from probot_lib.pipeline.stage import STAGES, Stage
from probot_lib.pipeline.study import Direction, Study
from probot_lib.tasks.dataset import Dataset
from probot_lib.tasks.stage import Link

_PARTS = ("predict", "sample", "pit", "tarp")
# The longest chain goes first, so that no worker idles at the end.
_PRIORITY = {"calibrate": 3, "tarp": 2, "predict": 1}


def plan(study: Study, data: Dataset, progress: Callable[[str], Any]) -> Iterator[Stage]:
    """Yield every stage between the rows and the page, each after those that it reads."""
    check_columns(study, data)
    group, test = (study.table.group, study.table.test) if study.table else (None, 0.0)
    arguments = {"rows": data.rows, "seed": study.seed, "group": group, "test": test}
    arguments["extra"] = study.calibration.extra_rows
    yield Stage("split", f"{STAGES}.split:split", arguments, inline=True)
    for direction in study.directions:
        yield from _direction(study, data, direction, progress)
    if study.has_pair:
        yield from pair_stages(study, data)


def _direction(
    study: Study, data: Dataset, direction: Direction, progress: Callable[[str], Any]
) -> Iterator[Stage]:
    def stage(kind: str, arguments: dict[str, Any], function: str = "", **options: Any) -> Stage:
        function, options["priority"] = function or kind, _PRIORITY.get(kind, 0)
        return Stage(f"{kind}_{direction}", f"{STAGES}.{function}:{function}", arguments, **options)

    def made(kind: str, file: str) -> Link:
        return Link(f"{kind}_{direction}", file)

    training, validation, calibration, held_out = (
        Link("split", f"{part}.parquet") for part in ("train", "validation", "calibration", "test")
    )
    x, y = (data.inputs, data.targets) if direction == "forward" else (data.targets, data.inputs)
    settings, test, model = (
        study.model_for(direction),
        data.test or held_out,
        made("calibrate", "model.probot"),
    )
    common = {"weights": study.table and study.table.weights, "seed": study.seed}

    rows: dict[str, Any] = {"training": training, "held_out": [validation, calibration], "x": x, "y": y}
    how: dict[str, Any] = {
        "columns": data.columns,
        "scaling": settings.scaling,
        "simulated": study.table is None,
    }
    yield stage("scale", rows | how, inline=True)

    rows = {"training": training, "validation": validation, "scalers": made("scale", "scalers.json")}
    how = {"model": settings.model_copy(update={"recalibrate": "auto"})}  # that one is for the next stage
    options = {"device": study.compute.device, "progress": progress(f"train_{direction}")}
    yield stage("train", rows | how | common, options=options)

    rows = {"model": made("train", "uncalibrated.probot"), "rows": calibration}
    how = {"recalibrate": settings.recalibrate, "failed": data.failed if direction == "forward" else []}
    rows |= {"seen": [training, validation], "group": study.table and study.table.group}
    how |= {"wanted": study.calibration}
    yield stage("calibrate", rows | how | common)

    for part in _PARTS:
        draws = {"samples": study.diagnostics.samples} if part == "tarp" else {}
        yield stage(
            part, {"part": part, "model": model, "rows": test, "seed": study.seed} | draws, "diagnose"
        )
    parts = [made(part, f"{part}.parquet") for part in _PARTS]
    uncalibrated = {"part": "pit", "model": made("train", "uncalibrated.probot")}
    yield stage("before", uncalibrated | {"rows": test, "seed": study.seed}, "diagnose")
    rows = {"parts": [*parts, made("before", "pit.parquet")], "history": made("train", "history.csv")}
    regions = study.diagnostics.model_dump(include={"group", "clusters", "neighbours"})
    yield stage("report", rows | {"rows": test, "x": x, "seed": study.seed} | regions)
    yield from assessment_stages(study, direction, {"model": model, "rows": test}, y)
    yield stage("validate", {"model": model, "rows": validation} | common)
    if direction == "forward" or not study.has_pair:  # a pair's inverse model first gets its correction
        yield stage("package", {"model": model})
