"""Get a study's rows, from its simulator or its table."""

import math
from dataclasses import dataclass, field
from typing import Any

from probot_lib.pipeline.stage import STAGES, File, Stage
from probot_lib.pipeline.study import Study, TableSettings
from probot_lib.settings import ColumnSettings
from probot_lib.tasks.simulation import simulate
from probot_lib.tasks.stages import Stages


@dataclass(frozen=True)
class Dataset:
    """Rows, with the forward direction's inputs and targets.

    Attributes:
        test: A simulator's own test rows. A table's come out of `rows`.
        failed: Boxes of the prior in which the simulator fails.
    """

    rows: File | None = None
    inputs: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    columns: ColumnSettings = ColumnSettings()
    test: File | None = None
    failed: list[dict[str, Any]] = field(default_factory=list)


def get_dataset(study: Study, stages: Stages) -> Dataset:
    return _loaded(study, study.table, stages) if study.table else _simulated(study, stages)


def _loaded(study: Study, table: TableSettings, stages: Stages) -> Dataset:
    file, columns = File.of(table.locate(study.folder)), study.columns
    arguments = {
        "table": file,
        "suffixes": file.suffixes,
        **table.model_dump(include={"inputs", "targets", "group", "weights"}),
        "categories": columns.categories,
        "include": [*columns.include, *columns.categories, *columns.errors.values()],
    }
    loaded = stages.run(Stage("load", f"{STAGES}.load:load", arguments, inline=True))
    about = loaded.read_json("about.json")
    columns = columns.model_copy(update={"include": [*columns.include, *(table.inputs or ())]})
    return Dataset(loaded["rows.parquet"], about["inputs"], table.targets, columns)


def _simulated(study: Study, stages: Stages) -> Dataset:
    from pyarrow.parquet import read_schema

    made = simulate(study, stages)
    outputs = [name for name in read_schema(made.train.path).names if name not in study.prior]
    bounds = {
        name: entry.bounds for name, entry in study.prior.items() if any(map(math.isfinite, entry.bounds))
    }
    columns = study.columns.model_copy(update={"bounds": bounds | study.columns.bounds})
    return Dataset(made.train, list(study.prior), outputs, columns, made.test, made.boxes.read_json())
