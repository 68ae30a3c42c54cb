"""The flow of a table of depth profiles."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from probot_lib.errors import ProBotError, suggest
from probot_lib.flows.lab import flow_tags, lab_flow, open_engine
from probot_lib.pipeline.cache import remember_latest
from probot_lib.pipeline.facts import as_text
from probot_lib.pipeline.profile_study import ProfileStudy, load_profile_study
from probot_lib.pipeline.record import make_record
from probot_lib.pipeline.result import Result
from probot_lib.pipeline.stage import STAGES, File, Output, Stage
from probot_lib.pipeline.store import Store, matches
from probot_lib.pipeline.study import ComputeSettings
from probot_lib.pipeline.tracking import tracked_run
from probot_lib.pipeline.workdir import Workdir
from probot_lib.profiles.rows import Columns
from probot_lib.tasks.stages import Engine, Stages

_MODULES = {"load": "load", "train": "train", "check": "train", "predict": "predict", "plot": "predict"}


@lab_flow(name="probot-profile")
def run_profiles(
    source: str | Path,
    settings: dict[str, Any] | None = None,
    refresh: list[str] | None = None,
    workdir: str | Path = ".",
) -> Result:
    """Fit, test and plot the profiles of a table, and return what `probot profile --json` prints.

    Args:
        source: A table, or a study file with a [profile] table.
        settings: Keys of that table, as `{"depth": "cm", "value": "carbon", "id": "site"}`.
        refresh: Stages to run even if they are cached.
        workdir: The folder that holds `data/` and `mlruns/`.
    """
    study, place = load_profile_study(source, settings or {}), Workdir.at(workdir)
    _check_refresh(refresh or [])
    with open_engine(place, ComputeSettings()) as engine:
        result, outputs = conduct_profiles(study, engine, place, Store(place.stages, refresh or []))
        remember_latest(place, study.name, outputs)
    return result


def conduct_profiles(
    study: ProfileStudy,
    engine: Engine,
    workdir: Workdir,
    store: Store,
    *,
    tags: Mapping[str, str] | None = None,
) -> tuple[Result, list[Output]]:
    """Run the stages as one MLflow run."""
    with tracked_run(workdir, engine.live, study.name, {**flow_tags(), **(tags or {})}) as run:
        run.log(params={f"profile.{key}": as_text(v) for key, v in study.model_dump(mode="json").items()})
        with Stages(engine, replace(store, run_id=run.id, study=study.name)).followed() as stages:
            _submit(study, stages)
            outputs = stages.wait()
        result = _summarise(run.id, study, outputs)
        run.publish(outputs, {"verdict": result["headline"]}, make_record(study, workdir, outputs, result))
    return result, list(outputs.values())


def _submit(study: ProfileStudy, stages: Stages) -> None:
    columns, level = Columns.of(study.depth, study.value, study.id), study.level
    file = File.of(study.table)
    table = {"table": file, "suffixes": file.suffixes, "columns": columns}
    rows = stages.submit(_stage("load", table))["rows.parquet"]
    fit = {"rows": rows, "columns": columns, "model": study.fit}
    model = stages.submit(_stage("train", fit, progress=stages.progress("train_profiles")))["profiles.probot"]
    if study.refits != 0:
        test = fit | {"refits": study.refits, "level": level}
        stages.submit(_stage("check", test, progress=stages.progress("check_profiles")))
    stages.submit(_stage("predict", {"model": model, "at": study.at, "level": level}))
    stages.submit(_stage("plot", {"model": model, "level": level}))


def _stage(kind: str, arguments: Mapping[str, Any], **options: Any) -> Stage:
    name = f"{kind}_profiles"
    return Stage(name, f"{STAGES}.{_MODULES[kind]}_profiles:{name}", arguments, options)


def _check_refresh(patterns: list[str]) -> None:
    for pattern in patterns:
        if not any(matches(f"{kind}_profiles", pattern) for kind in _MODULES):
            raise ProBotError(f"There is no stage {pattern!r} to refresh. {suggest(pattern, _MODULES)}")


def _summarise(run_id: str, study: ProfileStudy, outputs: Mapping[str, Output]) -> Result:
    paths = {name: str(output[name].path) for output in outputs.values() for name in output.files}
    tested = outputs["check_profiles"].read_json("metrics.json") if "check_profiles" in outputs else {}
    return {
        "run_id": run_id,
        "study": study.name,
        "stages": {name: "ran" if output.ran else "cached" for name, output in outputs.items()},
        **outputs["load_profiles"].read_json("about.json"),
        "headline": _headline(tested, study),
        "metrics": {"fitted": outputs["train_profiles"].read_json("metrics.json"), "left_out": tested},
        "model": paths["profiles.probot"],
        "predictions": paths["predictions.csv"],
        "fitted": paths["fitted.csv"],
        "left_out": paths.get("left_out.csv"),
        "plots": [path for name, path in paths.items() if name.endswith(".png")],
    }


def _headline(tested: Mapping[str, float], study: ProfileStudy) -> str:
    if not tested:
        why = "`refits` is 0" if study.refits == 0 else "no profile can spare a depth"
        return f"The intervals were not tested: {why}."
    return (
        f"The {100 * study.level:g}% intervals hold {tested['coverage']:.0%} of "
        f"{tested['count']:,} left-out measurements."
    )
