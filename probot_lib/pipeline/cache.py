"""What the stage store holds, and which of it is still in use."""

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from probot_lib.errors import ProBotError, suggest
from probot_lib.pipeline.simulation import shard_folder_of, shard_folders
from probot_lib.pipeline.stage import Output
from probot_lib.pipeline.store import Store, matches
from probot_lib.pipeline.workdir import Workdir
from probot_lib.system.files import whole_file
from probot_lib.system.locks import AT_ONCE, locked
from probot_lib.system.source import digest


@dataclass(frozen=True)
class Entry:
    """A folder in the store. `studies` are those whose latest run used it."""

    stage: str
    folder: Path
    studies: list[str]
    size: int

    @property
    def is_simulation(self) -> bool:
        return matches(self.stage, "simulate")


def remember_latest(workdir: Workdir, study: str, outputs: Collection[Output]) -> None:
    """Note the stages that a study's latest run used; those of its earlier runs become unused."""
    keys = [output.key for output in outputs]
    keys += [shard_folder_of(out, Store(workdir.stages)).name for out in outputs if out.name == "simulate"]
    with whole_file(workdir.latest / f"{digest(study.encode())[:20]}.json") as file:
        file.write(json.dumps({"study": study, "keys": keys}).encode())


def entries(workdir: Workdir, forget: Collection[str] = ()) -> list[Entry]:
    """List the store, as if the studies in `forget` had never run."""
    store = Store(workdir.stages)
    latest = [json.loads(path.read_bytes()) for path in sorted(workdir.latest.glob("*.json"))]
    for study in set(forget) - (known := {run["study"] for run in latest}):
        raise ProBotError(f"No study named {study!r} has run here. {suggest(study, known)}")
    latest = [run for run in latest if run["study"] not in forget]
    named = [(folder.parent.name, folder) for folder in store.folders()]
    named += [("simulate_shards", folder) for folder in shard_folders(store)]
    named += [(f"{folder.parent.name}_checkpoint", folder) for folder in store.unfinished()]
    return [
        Entry(name, folder, [run["study"] for run in latest if folder.name in run["keys"]], _size(folder))
        for name, folder in sorted(named)
    ]


def remove(workdir: Workdir, unwanted: list[Entry]) -> list[Entry]:
    """Delete entries, unless a run is in progress: it may be about to read one."""
    try:
        with locked(workdir.in_use, AT_ONCE):
            for entry in unwanted:
                shutil.rmtree(entry.folder)
    except BlockingIOError:
        raise ProBotError("A run is in progress in this folder. Prune the cache when it is done.") from None
    return unwanted


def _size(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a run in progress renames its files
            size += path.stat().st_size if path.is_file() else 0
    return size
