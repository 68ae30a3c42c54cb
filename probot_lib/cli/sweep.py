"""`probot sweep`."""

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
from probot_lib.pipeline.facts import as_text
from probot_lib.pipeline.grid import expand, score_names
from probot_lib.pipeline.workdir import Workdir


def sweep(
    study: StudyArgument = None,
    /,
    *,
    grid: Annotated[list[str], Parameter(json_list=False)],
    by: str = "validation_nll",
    options: StudyOptions = NO_CHANGES,
    refresh: RefreshOption = None,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> int:
    """Run a grid of settings, and rank them on validation rows.

    Args:
        grid: A setting and its values, as in model.components=2,4,8. Give it once for each setting.
        by: validation_nll or validation_mae, summed over directions; or one: inverse/validation_nll.
    """
    study, settings, loaded = options.resolve(study)
    expand(study, settings, grid)
    score_names(by, loaded.directions)
    place = Workdir.at(workdir)
    with session(place):
        from probot_lib.flows.sweep import sweep_study

        result = sweep_study(study, grid, settings, by, refresh, str(place.root))
    (print_json if as_json else _print_ranking)(result)
    return int(any("error" in point for point in result["points"]))


def _print_ranking(result: dict[str, Any]) -> None:
    points, varied = result["points"], list(result["points"][0]["settings"])
    rows = [
        [place, *map(as_text, point["settings"].values()), point["score"], point.get("run_id", "failed")]
        for place, point in enumerate(points, 1)
    ]
    print()
    print_table(["Rank", *varied, result["ranked_by"], "MLflow run"], rows)
    if any(key.partition(".")[0] in ("seed", "simulator", "prior", "table") for key in varied):
        print("\nThese settings can change the validation rows, so part of a difference may be due to that.")
    for point in points:
        if "error" in point:
            print(f"\nAt {as_text(point['settings'])}: {point['error']}")
