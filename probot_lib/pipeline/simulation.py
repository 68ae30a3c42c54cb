"""The simulation stage's cache keys. Nothing heavy is imported here, since a cached rerun needs no more.

Finished calls are kept in shards beside the stages, under a key that leaves out the number of rows, so any
`n_train` reuses them. The stage itself only adds what is missing and writes the tables.
"""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from probot_lib.errors import ProBotError
from probot_lib.pipeline.stage import STAGES, File, Output, Stage
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import Study
from probot_lib.simulators.code import ImportLog, SimulatorCode, existing_file
from probot_lib.simulators.priors import PriorEntry
from probot_lib.simulators.settings import SimulatorSettings
from probot_lib.system.locks import locked
from probot_lib.system.source import digest

# These stand in for ProBot's own code in the keys, so that an upgrade keeps what took days to simulate.
SHARD_FORMAT = "1"  # raise it only if old shards can no longer be used
TABLE_FORMAT = "1"  # raise it if the same shards would give other tables

NAME = "simulate"
_SHARDS = ".shards"


@dataclass(frozen=True)
class Simulation:
    """A study's simulations. It can be pickled and used on another machine that sees the same files.

    Attributes:
        digests: The user's code and files, as they enter the keys.
        expected: The digests of all known local modules, by file name, to check what workers load.
    """

    settings: SimulatorSettings
    prior: Mapping[str, PriorEntry]
    seed: int
    code: SimulatorCode
    digests: Mapping[str, str]
    expected: Mapping[str, str]
    import_log: ImportLog
    store: Store

    @classmethod
    def of(cls, study: Study, store: Store) -> Self:
        if (settings := study.simulator) is None:
            raise ProBotError(f"The study {study.name!r} has no [simulator].")
        code = SimulatorCode.locate(settings.function, study.folder)
        modules = code.modules()
        digests = {name: module.digest for name, module in modules.items()}
        log = ImportLog(store.root / ".imports" / _key([code.function, digests]))
        logged = log.digests(code.folder)
        files = {name: File.of(existing_file(code.folder / name)).digest for name in settings.files}
        expected = logged | {code.name_of(module.path): module.digest for module in modules.values()}
        digests |= log.changed(logged) | files
        return cls(settings, study.prior, study.seed, code, digests, expected, log, store)

    @property
    def shards(self) -> Path:
        priors = [entry.root for entry in self.prior.values()]
        calling = [
            self.code.module,
            self.code.function,
            self.settings.vectorized,
            self.settings.rows_per_call,
        ]
        key = _key([SHARD_FORMAT, self.digests, calling, priors, self.seed, self.store.attempt(NAME)])
        return self.store.root / _SHARDS / key

    def forget(self) -> None:
        with locked(shard_lock(self.shards)):
            shutil.rmtree(self.shards, ignore_errors=True)

    def stage(self, **options: Any) -> Stage:
        """Return the stage that writes train.parquet, test.parquet and failures.parquet."""
        settings = self.settings.model_dump(exclude={"function", "files", "give_up_after"})
        settings["function"] = f"{self.code.module}:{self.code.function}"
        return Stage(
            NAME,
            f"{STAGES}.simulate:write_tables",
            arguments={"simulator": settings, "prior": self.prior, "seed": self.seed},
            options={"simulation": self, **options},
            code={**self.digests, "simulation format": f"{SHARD_FORMAT}.{TABLE_FORMAT}"},
            inline=True,
        )


def failures_stage(simulated: Output) -> Stage:
    """Return the stage that writes failures.json. Unlike the simulations, it follows ProBot's code."""
    tables = {name: simulated[f"{name}.parquet"] for name in ("train", "test", "failures")}
    return Stage("failures", f"{STAGES}.failures:write_summary", tables, inline=True)


def shard_folders(store: Store) -> list[Path]:
    """Return one folder for each simulator, prior and seed that has finished calls."""
    return sorted((store.root / _SHARDS).glob("*/"))


def shard_lock(shards: Path) -> Path:
    """Return the lock to hold while shards are added or removed, so that no call is made twice."""
    return shards.parent.with_name(".locks") / f"shards-{shards.name}"


def shard_folder_of(simulated: Output, store: Store) -> Path:
    """Return the folder of shards that a `simulate` stage was made from."""
    return store.root / _SHARDS / simulated.read_json("shards.json")


def _key(parts: list[Any]) -> str:
    return digest(json.dumps(parts).encode())[:20]
