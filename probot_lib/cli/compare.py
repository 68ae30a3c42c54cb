"""`probot compare`."""

from datetime import datetime
from itertools import islice
from typing import Any

from probot_lib.cli.options import HERE, JsonOption, WorkdirOption, existing_workdir
from probot_lib.cli.output import HEADLINE_METRICS, print_json, print_table
from probot_lib.errors import ProBotError
from probot_lib.pipeline.study import DIRECTIONS

_JUDGED = (*DIRECTIONS, "posterior")
_METRICS = ["split/train_rows"]
_METRICS += [f"{model}/{name}" for model in _JUDGED for name in ("rows", "validation_nll", *HEADLINE_METRICS)]
_METRICS += ["train_profiles/rmse", *(f"check_profiles/{name}" for name in ("mae", "crps", "coverage"))]


def compare(
    *run_ids: str,
    last: int = 4,
    study: str | None = None,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Print runs side by side, with only the settings that differ.

    Args:
        run_ids: MLflow run ids, or their first few characters. That of a sweep stands for its points.
        last: With no ids, compare this many of the latest finished runs.
        study: With no ids, take only runs of the study with this name.
    """
    runs = _select(existing_workdir(workdir), run_ids, last, study)
    comparison = {
        "runs": [_describe(run) for run in runs],
        "settings": _differing([run.data.params for run in runs]),
        "metrics": _across([run.data.metrics for run in runs], _METRICS),
        "verdicts": _across([run.data.tags for run in runs], [f"verdict.{d}" for d in _JUDGED]),
    }
    (print_json if as_json else _print)(comparison)


def _select(workdir: Any, run_ids: tuple[str, ...], last: int, study: str | None) -> list[Any]:
    from probot_lib.pipeline.live import recover
    from probot_lib.pipeline.tracker import find_run, open_tracker, search_runs

    recover(workdir)
    client, runs = open_tracker(workdir), []
    for run in (find_run(client, start) for start in run_ids):
        runs += list(search_runs(client, f"tags.`mlflow.parentRunId` = '{run.info.run_id}'"))[::-1] or [run]
    if not run_ids:
        finished = search_runs(client, "tags.`verdict` LIKE '%'")
        runs = list(
            islice((run for run in finished if study in (None, run.data.tags["study"])), max(last, 0))
        )[::-1]
    if not runs:
        raise ProBotError(f"There is no finished run{f' of {study!r}' if study else ''} in {workdir.root}.")
    return runs


def _describe(run: Any) -> dict[str, Any]:
    started = datetime.fromtimestamp(run.info.start_time / 1000)
    return {
        "run_id": run.info.run_id,
        "name": run.info.run_name,
        "study": run.data.tags.get("study"),
        "started": f"{started:%Y-%m-%d %H:%M}",
        "status": run.info.status,
    }


def _differing(params: list[dict[str, str]]) -> dict[str, list[Any]]:
    """Leave out the automatic choices: they follow from the settings and the data."""
    names = sorted({name for run in params for name in run if not name.startswith("chosen.")})
    return {name: values for name, values in _across(params, names).items() if len(set(values)) > 1}


def _across(runs: list[dict[str, Any]], names: list[str]) -> dict[str, list[Any]]:
    return {name: [run.get(name) for run in runs] for name in names if any(name in run for run in runs)}


def _print(comparison: dict[str, Any]) -> None:
    runs = comparison["runs"]
    about = _across(runs, ["name", "study", "started", "status"])
    rows: list[list[Any]] = []
    for section in filter(None, [about, *(comparison[part] for part in ("settings", "metrics", "verdicts"))]):
        rows += [*([name, *values] for name, values in section.items()), []]
    print_table(["Run", *(run["run_id"][:8] for run in runs)], rows[:-1])
    if len(runs) > 1 and not comparison["settings"]:
        print("\nNo setting differs.")
