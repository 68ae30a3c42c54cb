"""Prediction over a folder: one cached stage for each partition, then a copy into the output folder."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probot_lib.errors import ProBotError
from probot_lib.pipeline.stage import File, Output, Stage
from probot_lib.system.files import whole_file
from probot_lib.system.source import digest
from probot_lib.tables.read import FORMATS, table_suffix
from probot_lib.tables.write import check_output

COUNTS = "counts.json"


@dataclass(frozen=True)
class Partition:
    """A table, its path within the folder as `name`, and where its predictions go."""

    name: str
    table: Path
    output: Path

    @property
    def _digest(self) -> str:
        return digest(self.name.encode(errors="surrogateescape"))

    def stage(self, model: File, options: Mapping[str, Any]) -> Stage:
        """`options` are keywords of `predict_file`."""
        # The digest keeps apart names that differ only in what a folder's name cannot hold.
        name = f"predict_{re.sub(r'[^A-Za-z0-9]+', '-', self.name)[-60:]}_{self._digest[:8]}"
        # Partitions must not share their random numbers.
        seed = options["seed"] * 2**64 + int(self._digest[:16], 16) if options["samples"] else 0
        arguments = {"model": model, "table": File.of(self.table), "name": self.output.name}
        return Stage(name, f"{__name__}:predict_partition", {**arguments, **options, "seed": seed})

    def publish(self, stage: Output) -> None:
        """Copy the stage's table to the output folder, unless it is there already."""
        made = stage[self.output.name]
        if not File(self.output, made.digest).is_intact():
            with made.path.open("rb") as source, whole_file(self.output) as copy:
                shutil.copyfileobj(source, copy)


def predict_partition(folder: Path, model: Path, table: Path, name: str, **options: Any) -> None:
    from probot_lib.predicting import predict_file

    written = predict_file(model, table, folder / name, **options)
    (folder / COUNTS).write_text(json.dumps(written.counts))


def tables_in(folder: Path, pattern: str = "*") -> list[Path]:
    """Return the tables at any depth, less hidden ones and markers such as _SUCCESS or _temporary/."""
    found = (path for path in folder.rglob(pattern) if path.is_file() and table_suffix(path) in FORMATS)
    return sorted(p for p in found if not any(part[0] in "._" for part in p.relative_to(folder).parts))


def plan(
    model: Path, folder: Path, output: Path, pattern: str = "*", format: str = "parquet"
) -> list[Partition]:
    """List the partitions, refusing any plan in which an output would replace something else."""
    if not model.is_file():
        raise ProBotError(f"There is no model file {model}. Check the path.")
    if output.resolve().is_relative_to(folder.resolve()):
        raise ProBotError(f"The output {output} lies within the input {folder}. Choose a folder outside it.")
    if output.exists() and not output.is_dir():
        raise ProBotError(f"The output {output} is a file. For a folder of tables, name a folder.")
    if not pattern or Path(pattern).is_absolute() or not (tables := tables_in(folder, pattern)):
        raise ProBotError(
            f"{folder} holds no table that matches {pattern!r}. Check the path and the pattern."
        )
    sources = {_identity(path): path for path in (model, *tables_in(folder))}
    partitions: dict[Path, Partition] = {}
    for table in tables:
        name = table.relative_to(folder)
        stem = name.name[: name.name.lower().rindex(table_suffix(name))]
        target = output / name.parent / f"{stem}.{format.lstrip('.')}"
        same = sources.get(_identity(target.resolve())) if target.resolve().exists() else None
        check_output(target, [same] if same else [])
        if target in partitions:
            raise ProBotError(
                f"{partitions[target].name} and {name} would both be written to {target}. "
                "Rename one, or choose among them with a pattern such as '*.parquet'."
            )
        partitions[target] = Partition(name.as_posix(), table, target)
    return list(partitions.values())


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
