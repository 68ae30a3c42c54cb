"""The flow of a study, from its rows to its report."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import get_run_logger

from probot_lib.errors import ProBotError, suggest
from probot_lib.flows.lab import flow_tags, lab_flow, open_engine
from probot_lib.flows.plan import plan
from probot_lib.pipeline.cache import remember_latest
from probot_lib.pipeline.display import console
from probot_lib.pipeline.export import export, export_folder
from probot_lib.pipeline.facts import facts, settings_of
from probot_lib.pipeline.gate import check_gate
from probot_lib.pipeline.record import make_record
from probot_lib.pipeline.result import Result, reports, summarise
from probot_lib.pipeline.stage import STAGES, Output, Stage
from probot_lib.pipeline.store import Store, matches
from probot_lib.pipeline.study import Study, load_study
from probot_lib.pipeline.tracking import tracked_run
from probot_lib.pipeline.workdir import Workdir
from probot_lib.tasks.dataset import Dataset, get_dataset
from probot_lib.tasks.stages import Engine, Stages

_ONE_AT_A_TIME: AbstractContextManager[Any] = threading.Lock()  # simulating takes every worker by itself


def _tell_scheduler(flow: Any, flow_run: Any, state: Any) -> None:
    if flow_run.deployment_id:  # nobody else prints how a scheduled run ended
        told = _outcome(state.result()) if state.is_completed() else state.message
        console.print(f"{state.timestamp:%Y-%m-%d %H:%M:%S %Z} {flow_run.name}: {state.name}. {told}")


def _outcome(result: Result) -> str:
    verdicts = [f"{name}: {verdict['headline']}" for name, verdict in result["verdicts"].items()]
    return "\n".join([f"MLflow run {result['run_id']}", *verdicts, f"See {result['report']}"])


@lab_flow(name="probot-study", on_completion=[_tell_scheduler], on_failure=[_tell_scheduler])
def run_study(
    study: str | Path | None = None,
    settings: dict[str, Any] | list[str] | None = None,
    refresh: list[str] | None = None,
    gate: bool = False,
    workdir: str | Path = ".",
    output: str | Path | None = None,
    served_settings: list[str] | None = None,
) -> Result:
    """Train, calibrate and test the models of a study, and return what `probot run --json` prints.

    Args:
        study: A study file or the name of an example. With none, `settings` holds the whole study.
        settings: as `{"model.components": 8}` or `["model.components=8"]`.
        refresh: Stages to run even if they are cached.
        gate: Fail if a model is miscalibrated, or has too few test rows to tell.
        workdir: The folder that holds `data/` and `mlruns/`.
        output: A folder for copies of the report and models. A closed gate leaves it as it was.
        served_settings: A deployment's own overrides, which `settings` adds to.
    """
    loaded, place = load_study(study, served_settings, settings), Workdir.at(workdir)
    check_refresh(loaded, refresh or [])
    folder = export_folder(output) if output else None
    with open_engine(place, loaded.compute) as engine:
        result, outputs = conduct(loaded, engine, place, Store(place.stages, refresh or []), gate=gate)
        remember_latest(place, loaded.name, outputs)
        return export(result, folder, gated=gate) if folder else result


def conduct(
    study: Study,
    engine: Engine,
    workdir: Workdir,
    store: Store,
    *,
    gate: bool = False,
    label: str = "",
    tags: Mapping[str, str] | None = None,
) -> tuple[Result, list[Output]]:
    """Run a study's stages as one MLflow run."""
    with tracked_run(workdir, engine.live, study.name, {**flow_tags(), **(tags or {})}) as run:
        run.log(params=settings_of(study))
        get_run_logger().info("%sMLflow run %s.", label, run.id)
        store = replace(store, run_id=store.run_id or run.id, study=study.name)
        with Stages(engine, store, label, [run.follow]).followed() as stages:
            outputs = _run_stages(study, stages)
        result = summarise(run.id, study, outputs)
        run.publish(outputs, _verdict_tags(result), make_record(study, workdir, outputs, result))
        if gate:
            check_gate(result)
    return result, list(outputs.values())


def _verdict_tags(result: Result) -> dict[str, str]:
    verdicts = result["verdicts"].items()
    tags = {f"verdict.{name}": verdict["status"] for name, verdict in verdicts}
    return tags | {"verdict": " ".join(f"{name}: {verdict['headline']}" for name, verdict in verdicts)}


def check_refresh(study: Study, patterns: Sequence[str]) -> None:
    names = ["load"] if study.table else ["simulate", "failures"]
    names += [*(stage.name for stage in plan(study, Dataset(), str)), "page"]
    for pattern in patterns:
        if not any(matches(name, pattern) for name in names):
            raise ProBotError(f"This study has no stage {pattern!r} to refresh. {suggest(pattern, names)}")


def _run_stages(study: Study, stages: Stages) -> dict[str, Output]:
    with _ONE_AT_A_TIME:
        data = get_dataset(study, stages)
    stages.engine.workers.expect([f"{STAGES}.train"] * len(study.directions) + [f"{STAGES}.report"])
    for stage in plan(study, data, stages.progress):
        stages.submit(stage)
    outputs = stages.wait()
    shown = reports(study, outputs) | ({"observed": outputs["observed"]} if study.observed else {})
    files = {section: [output[name] for name in output.files] for section, output in shown.items()}
    arguments = {"title": study.name, "facts": facts(study, outputs), **files}
    stages.submit(Stage("page", f"{STAGES}.page:page", arguments, inline=True))
    return stages.wait()
