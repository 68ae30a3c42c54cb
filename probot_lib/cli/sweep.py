"""`probot sweep`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from probot_lib.cli.options import (
    HERE,
    NO_CHANGES,
    JsonOption,
    RefreshOption,
    StudyArgument,
    StudyOptions,
    WorkdirOption,
)
from probot_lib.cli.output import print_json, print_table
from probot_lib.cli.session import session
from probot_lib.errors import ProBotError
from probot_lib.pipeline.facts import as_text
from probot_lib.pipeline.grid import expand, score_names
from probot_lib.pipeline.workdir import Workdir

_SCORES = {"nll": "NLL", "crps": "CRPS", "mae": "MAE", "coverage": "90% coverage"}


def sweep(
    study: StudyArgument = None,
    /,
    *,
    grid: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    points: Path | None = None,
    by: str = "validation_nll",
    scores: bool = False,
    options: StudyOptions = NO_CHANGES,
    refresh: RefreshOption = None,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> int:
    """Run a grid of settings, and rank them on validation rows.

    Args:
        grid: A setting and its values, as in model.components=2,4,8. Give it once for each setting.
        points: A TOML file of named points that are not a grid, with lines like robust.model.loss = "cauchy".
        by: validation_nll or validation_mae, summed over directions; or one: inverse/validation_nll.
        scores: Print each point's scores on the test rows and its training time, in place of its run's id.
    """
    study, settings, loaded = options.resolve(study)
    named = _read_points(points) if points else None
    expand(study, settings, grid, named)
    score_names(by, loaded.directions)
    place = Workdir.at(workdir)
    with session(place):
        from probot_lib.flows.sweep import sweep_study

        result = sweep_study(study, grid, settings, by, refresh, str(place.root), named)
    if as_json:
        print_json(result)
    else:
        _print_ranking(result, scores)
    return int(any("error" in point for point in result["points"]))


def _read_points(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ProBotError(f"--points takes a TOML file in UTF-8, but reading {path} gave: {error}") from None


def _scores(point: dict[str, Any]) -> dict[str, Any]:
    metrics = point.get("metrics", {})
    return {
        f"{direction} {label}" if len(metrics) > 1 else label: values.get(name)
        for direction, values in metrics.items()
        for name, label in _SCORES.items()
    } | {"Training (s)": round(point["training_seconds"], 1) if metrics else "failed"}


def _print_ranking(result: dict[str, Any], scores: bool) -> None:
    points, varied = result["points"], list(result["points"][0]["settings"])
    details = [
        _scores(point) if scores else {"MLflow run": point.get("run_id", "failed")} for point in points
    ]
    headings = list(details[0])  # the best point never failed
    rows = [
        [place, *map(as_text, point["settings"].values()), point["score"], *map(detail.get, headings)]
        for place, (point, detail) in enumerate(zip(points, details, strict=True), 1)
    ]
    print()
    print_table(["Rank", *varied, result["ranked_by"], *headings], rows)
    if any(key.partition(".")[0] in ("seed", "simulator", "prior", "table") for key in varied):
        print("\nThese settings can change the validation rows, so part of a difference may be due to that.")
    for point in points:
        if "error" in point:
            print(f"\nAt {as_text(point['settings'])}: {point['error']}")
