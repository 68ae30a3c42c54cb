"""`probot serve`."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import Any

from probot_lib.cli.options import (
    HERE,
    NO_CHANGES,
    GateOption,
    OutputOption,
    StudyArgument,
    StudyOptions,
    WorkdirOption,
)
from probot_lib.cli.session import PREFECT_PORT, session
from probot_lib.errors import ProBotError
from probot_lib.pipeline.display import console
from probot_lib.pipeline.export import export_folder
from probot_lib.pipeline.workdir import Workdir

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def serve(
    study: StudyArgument = None,
    /,
    *,
    cron: str | None = None,
    interval: str | None = None,
    timezone: str = "UTC",
    gate: GateOption = False,
    output: OutputOption = None,
    options: StudyOptions = NO_CHANGES,
    workdir: WorkdirOption = HERE,
) -> None:
    """Make a study a Prefect deployment, and run it on a schedule and on demand, until Ctrl-C.

    Args:
        cron: When to run, as in "0 3 * * *".
        interval: How often to run, in seconds or as in 30m, 6h or 1d.
        timezone: That of --cron, as in Europe/Paris.
    """
    study, settings, loaded = options.resolve(study)
    place, name = Workdir.at(workdir), re.sub(r"[^\w.-]", "-", loaded.name)
    schedules = _schedules(cron, interval, timezone)
    parameters = {"study": study, "served_settings": settings, "gate": gate, "workdir": str(place.root)}
    parameters["output"] = str(export_folder(output)) if output else None
    with suppress(KeyboardInterrupt), session(place, PREFECT_PORT) as server:
        from probot_lib.flows.schedule import serve_study
        from probot_lib.flows.study import run_study

        console.print(
            f"Serving {run_study.name}/{name}. Ctrl-C stops it and pauses its schedule.\n"
            f"To run it now, with any parameters, open {server.page} or type\n"
            f"  PREFECT_API_URL={server.url} prefect deployment run {run_study.name}/{name} "
            """-p 'settings=["seed=1"]'"""
        )
        serve_study(name, schedules, parameters)


def _schedules(cron: str | None, interval: str | None, timezone: str) -> list[Any]:
    from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
    from pydantic import ValidationError

    try:
        return [
            *([CronSchedule(cron=cron, timezone=timezone)] if cron else []),
            *([IntervalSchedule(interval=_duration(interval), timezone=timezone)] if interval else []),
        ]
    except ValidationError as error:
        mistake = error.errors()[0]
        raise ProBotError(
            f"--{mistake['loc'][0]} cannot be {mistake['input']!s}. Write a schedule as in "
            '--cron "0 3 * * *" --timezone Europe/Paris, or --interval 6h.'
        ) from None


def _duration(text: str) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,7}(?:\.\d+)?)\s*([smhd]?)", text)):
        raise ProBotError(f"--interval cannot be {text}. Give seconds, or write 30m, 6h or 1d.")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])
