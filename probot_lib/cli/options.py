"""Options that several commands share."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from probot_lib.cli.names import split_names
from probot_lib.errors import ProBotError
from probot_lib.pipeline.study import Study, find_study, load_study
from probot_lib.pipeline.workdir import Workdir
from probot_lib.simulators.catalogue import examples

WorkdirOption = Annotated[Path, Parameter(help="The folder that holds data/ and mlruns/.")]
JsonOption = Annotated[bool, Parameter(name="--json", help="Print one JSON object on standard output.")]
GateOption = Annotated[
    bool, Parameter(help="Fail if a model is miscalibrated, or has too few test rows to tell.")
]
RefreshOption = Annotated[
    list[str] | None, Parameter(help="Run this stage even if it is cached: train_forward, train, or all.")
]
OutputOption = Annotated[
    Path | None,
    Parameter(
        name=["--output", "-o"], help="Copy the report and models to this folder, unless the gate closes."
    ),
]
StudyArgument = Annotated[
    str | None, Parameter(help=f"A study file, or an example: {', '.join(examples())}.")
]
HERE = Path()


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    """Changes to a study, or a whole one.

    Attributes:
        table: A table to learn from, in place of a study file.
        targets: Its columns to predict, with commas between them.
        inputs: Its columns to predict from; by default all that are fit for it.
        set: Change a setting, as in model.components=8. Give it as often as needed.
    """

    table: Path | None = None
    targets: str | None = None
    inputs: str | None = None
    set: Annotated[list[str], Parameter(show_default=False, json_list=False)] = field(default_factory=list)

    def resolve(self, study: str | None) -> tuple[str | None, list[str], Study]:
        """Return a flow's `study` and `settings`, which hold from any folder, and the study they make."""
        if study is None and not (self.table and self.targets):
            raise ProBotError(
                "Name a study file or an example, as in `probot run polynomial`, or give both "
                "--table data.csv and --targets a,b. `probot init` writes a study to start from."
            )
        table = {
            "path": self.table and str(self.table.absolute() if study else self.table),
            "targets": self.targets and split_names([self.targets]),
            "inputs": self.inputs and split_names([self.inputs]),
        }
        given = {f"table.{key}": value for key, value in table.items() if value}
        given |= {} if study else {"folder": str(Path.cwd())}
        settings = [
            f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in given.items()
        ] + self.set
        loaded = load_study(study, settings)
        if loaded.table:
            loaded.table.locate(loaded.folder)
        return study and str(find_study(study)), settings, loaded


NO_CHANGES = StudyOptions()


def existing_workdir(path: Path) -> Workdir:
    """For commands that read runs: refuse a folder that has none, instead of setting it up."""
    workdir = Workdir.at(path)
    if not (workdir.mlruns / "mlflow.db").exists() and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise ProBotError(
            f"There are no runs in {workdir.root}. Go to the folder that has them, or give --workdir."
        )
    return workdir
