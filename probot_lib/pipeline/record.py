"""What a run writes down so that it can be reproduced, and how two such records differ."""

import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from probot_lib.errors import check_format
from probot_lib.pipeline.profile_study import ProfileStudy
from probot_lib.pipeline.result import Result
from probot_lib.pipeline.stage import NUMERIC_LIBRARIES, Output, differences, flatten, library_version
from probot_lib.pipeline.study import Study
from probot_lib.pipeline.workdir import Workdir
from probot_lib.simulators.catalogue import examples

RECORD = "record.json"
FORMAT = 1
Record = dict[str, Any]
_SOURCES = {  # the stages that read a file of the user's, and where a record names it
    "load": "the data in the table {study[table][path]}",
    "load_observed": "the observed data in {study[observed][path]}",
    "load_profiles": "the data in the table {profile[table]}",
}


def make_record(
    study: Study | ProfileStudy, workdir: Workdir, outputs: Mapping[str, Output], result: Result
) -> Record:
    libraries = {name: library_version(name) for name in ("probot", *NUMERIC_LIBRARIES, "matplotlib")}
    system = {"python": platform.python_version(), "machine": f"{platform.system()} {platform.machine()}"}
    return {
        "format": FORMAT,
        **_settings(study, workdir),
        "versions": libraries | system,
        "stages": {name: {"key": out.key, **out.recipe, "files": out.files} for name, out in outputs.items()},
        "metrics": result["metrics"],
    }


def recorded_settings(record: Record, workdir: Workdir) -> dict[str, Any]:
    """Return the recorded study as overrides, with its folder as it is called now."""
    check_format(record["format"], FORMAT, "The run's record")
    anchor, path = record["folder"]
    folder = _anchors(workdir)[anchor] / path
    if profile := record.get("profile"):
        return profile | {"table": str(folder / profile["table"])}
    return record["study"] | {"folder": str(folder)}


def compare_records(old: Record, new: Record) -> dict[str, Any]:
    """Say whether the numbers match, which do not, and what is not as it was."""
    before, after = flatten(old["metrics"]), flatten(new["metrics"])
    unequal = {name: [before.get(name), after.get(name)] for name in differences(before, after)}
    changes = [
        f"{name} {old['versions'].get(name)} is now {new['versions'].get(name)}"
        for name in differences(old["versions"], new["versions"])
    ]
    changes += _stage_changes(old, new)
    if unequal and not changes:
        changes = ["nothing that is recorded: the same code gave other numbers"]
    return {"matches": not unequal, "differences": unequal, "changes": changes}


def _settings(study: Study | ProfileStudy, workdir: Workdir) -> Record:
    if isinstance(study, ProfileStudy):
        profile = study.model_dump(mode="json") | {"table": study.table.name}
        return {"profile": profile, "folder": _anchored(study.table.parent.resolve(), workdir)}
    settings = study.model_dump(exclude={"folder": True, "compute": {"dask_address", "workers"}})
    return {"study": settings, "folder": _anchored(study.folder, workdir)}


def _stage_changes(old: Record, new: Record) -> list[str]:
    pairs = {
        name: (stage, new["stages"][name]) for name, stage in old["stages"].items() if name in new["stages"]
    }
    code = {name for before, after in pairs.values() for name in differences(before["code"], after["code"])}
    changes = [f"the code of {name}" for name in sorted(code - set(new["versions"]))]
    changes += [
        told.format_map(new)
        for name, told in _SOURCES.items()
        if name in pairs and pairs[name][0]["input"] != pairs[name][1]["input"]
    ]
    if unequal := [name for name, (before, after) in pairs.items() if _numbers(before) != _numbers(after)]:
        changes.append(f"the first stage with another output is {unequal[0]}")
    return changes


def _numbers(stage: Mapping[str, Any]) -> dict[str, str]:
    return {name: digest for name, digest in stage["files"].items() if name.endswith((".parquet", ".csv"))}


def _anchors(workdir: Workdir) -> dict[str, Path]:
    """Places that can move between a run and its reproduction."""
    return {
        "examples": next(iter(examples().values())).resolve().parent,
        "workdir": workdir.root,
        "root": Path("/"),
    }


def _anchored(folder: Path, workdir: Workdir) -> tuple[str, str]:
    anchor, base = next(
        (name, base) for name, base in _anchors(workdir).items() if folder.is_relative_to(base)
    )
    return anchor, str(folder.relative_to(base))
