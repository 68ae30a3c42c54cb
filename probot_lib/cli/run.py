"""`probot run`."""

from probot_lib.cli.options import (
    HERE,
    NO_CHANGES,
    GateOption,
    JsonOption,
    OutputOption,
    RefreshOption,
    StudyArgument,
    StudyOptions,
    WorkdirOption,
)
from probot_lib.cli.output import print_json, print_result
from probot_lib.cli.session import session
from probot_lib.pipeline.export import export_folder
from probot_lib.pipeline.gate import GateError
from probot_lib.pipeline.workdir import Workdir


def run(
    study: StudyArgument = None,
    /,
    *,
    options: StudyOptions = NO_CHANGES,
    output: OutputOption = None,
    refresh: RefreshOption = None,
    gate: GateOption = False,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Train, calibrate and test the models of a study or a table."""
    study, settings, _ = options.resolve(study)
    place, folder = Workdir.at(workdir), export_folder(output) if output else None
    show = print_json if as_json else print_result
    try:
        with session(place):
            from probot_lib.flows.study import run_study

            result = run_study(study, settings, refresh, gate, str(place.root), folder)
    except GateError as error:
        show(error.result)
        raise
    show(result)
