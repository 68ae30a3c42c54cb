"""The flow that reruns a recorded run and compares the numbers."""

from pathlib import Path

from probot_lib.flows.lab import lab_flow, open_engine
from probot_lib.flows.profiles import conduct_profiles
from probot_lib.flows.study import conduct
from probot_lib.pipeline.overrides import apply_overrides
from probot_lib.pipeline.profile_study import ProfileStudy, load_profile_study
from probot_lib.pipeline.record import compare_records, make_record, recorded_settings
from probot_lib.pipeline.result import Result
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import ComputeSettings, Study, load_study
from probot_lib.pipeline.tracking import read_record
from probot_lib.pipeline.workdir import Workdir


@lab_flow(name="probot-reproduce")
def reproduce_run(
    run_id: str,
    keep_simulations: bool = False,
    settings: dict[str, object] | list[str] | None = None,
    workdir: str | Path = ".",
) -> Result:
    """Compute every stage of a run again, beside the earlier outputs, and say whether the numbers match.

    Args:
        run_id: An MLflow run's id, or its first few characters.
        keep_simulations: Use the cached simulations, if the simulator has not changed.
        settings: Overrides, for such things as `compute.workers` or a table that has moved.
    """
    place = Workdir.at(workdir)
    original, record = read_record(place, run_id)
    recorded, tags = recorded_settings(record, place), {"reproduces": original}
    store = Store(place.stages, reproducing=True, kept=["simulate"] if keep_simulations else [])
    study: Study | ProfileStudy
    if "profile" in record:
        apply_overrides(recorded, settings)
        study = load_profile_study(recorded.pop("table"), recorded)
        with open_engine(place, ComputeSettings()) as engine:
            result, outputs = conduct_profiles(study, engine, place, store, tags=tags)
    else:
        study = load_study(None, recorded, settings)
        with open_engine(place, study.compute) as engine:
            result, outputs = conduct(study, engine, place, store, tags=tags)
    again = make_record(study, place, {output.name: output for output in outputs}, result)
    return result | {"reproduces": original, **compare_records(record, again)}
