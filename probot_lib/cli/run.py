"""`probot run`."""

from probot_lib.cli.export import check_folder, export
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
from probot_lib.cli.output import print_result
from probot_lib.cli.session import session
from probot_lib.pipeline.result import GateError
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
    place = Workdir.at(workdir)
    if output:
        check_folder(output)
    try:
        with session(place):
            from probot_lib.flows.study import run_study

            result = run_study(study, settings, refresh, gate, str(place.root))
    except GateError as error:
        print_result(error.result, as_json)
        raise
    print_result(export(result, output) if output else result, as_json)
