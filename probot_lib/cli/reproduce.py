"""`probot reproduce`."""

from typing import Annotated

from cyclopts import Parameter

from probot_lib.cli.options import HERE, JsonOption, WorkdirOption, existing_workdir
from probot_lib.cli.output import print_json, print_result, print_table
from probot_lib.cli.profile import print_profiles
from probot_lib.cli.session import session
from probot_lib.pipeline.result import Result

_MOST_SHOWN = 8


def reproduce(
    run_id: str,
    /,
    *,
    keep_simulations: bool = False,
    settings: Annotated[list[str] | None, Parameter(name="--set", json_list=False)] = None,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> int:
    """Compute a recorded run again, and say whether the numbers match and what changed.

    Args:
        run_id: An MLflow run's id, or its first few characters.
        keep_simulations: Use the cached simulations, if the simulator has not changed.
        settings: Change a setting, such as compute.workers=4 or the path of a table that has moved.
    """
    place = existing_workdir(workdir)
    with session(place):
        from probot_lib.flows.reproduce import reproduce_run

        result = reproduce_run(run_id, keep_simulations, settings, str(place.root))
    if as_json:
        print_json(result)
    else:
        (print_profiles if "profiles" in result else print_result)(result)
        _print_comparison(result)
    return int(not result["matches"])


def _print_comparison(result: Result) -> None:
    if result["matches"]:
        print(f"\nThe numbers match those of run {result['reproduces']} exactly.")
    else:
        print(f"\nThe numbers do not match those of run {result['reproduces']}.\n")
        rows = [[name, *map(repr, values)] for name, values in result["differences"].items()]
        print_table(["Metric", "Then", "Now"], rows[:_MOST_SHOWN])
    if result["changes"]:
        print("\nWhat changed:", *result["changes"], sep="\n  ")
