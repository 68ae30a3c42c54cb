"""The body of the simulation stage: make the calls that no shard holds, then write the tables."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd

from probot_lib.errors import ProBotError
from probot_lib.pipeline.campaign import make_calls, missing_calls, planned_calls
from probot_lib.pipeline.simulation import Simulation, shard_lock
from probot_lib.simulators.calls import STREAMS, Call, Outcome
from probot_lib.simulators.patience import explain, usual_outcome
from probot_lib.simulators.shards import compact_shards, read_shards
from probot_lib.simulators.tables import conform, output_names, split_outcomes
from probot_lib.system.locks import is_locked, locked

Progress = Callable[..., None]


def write_tables(
    folder: Path,
    *,
    simulation: Simulation,
    workers: int = 1,
    progress: Progress = lambda **news: None,
    stopping: Event | None = None,
    **keyed: Any,
) -> None:
    """Write the rows that worked to train.parquet and test.parquet, and the others to failures.parquet.

    Args:
        keyed: The settings that make the stage's key. `simulation` holds them too.
    """
    calls = planned_calls(simulation)
    tick = _ticker(simulation, progress, stopping)
    while is_locked(lock := shard_lock(simulation.shards)):  # wait for another run, but not past Ctrl-C
        time.sleep(0.2)
        tick(0)
    with locked(lock):
        done = read_shards(simulation.shards)
        missing = missing_calls(simulation, calls, done)
        progress(done=_rows(calls) - _rows(missing), total=_rows(calls))
        done |= make_calls(simulation, missing, done, simulation.shards, workers, tick)
        _write_tables(folder, simulation, [done[call] for call in calls])
        compact_shards(simulation.shards, done.values())


def plan_parts(simulation: Simulation, count: int, progress: Progress) -> list[list[Call]]:
    """Cut the missing calls into at most `count` runs of neighbours, for a cluster."""
    calls = planned_calls(simulation)
    with locked(shard_lock(simulation.shards)):
        missing = missing_calls(simulation, calls, read_shards(simulation.shards))
    progress(done=_rows(calls) - _rows(missing), total=_rows(calls))
    count = min(count, len(missing))
    return [
        missing[len(missing) * part // count : len(missing) * (part + 1) // count] for part in range(count)
    ]


def simulate_part(simulation: Simulation, calls: list[Call], progress: Progress) -> None:
    """Add one part's calls to the shards. Run again after a crash, it goes on where it was."""
    folder = simulation.shards / f"{calls[0].stream}-{calls[0].start}"
    done = read_shards(folder)
    make_calls(
        simulation, missing_calls(simulation, calls, done), done, folder, 1, _ticker(simulation, progress)
    )


def _write_tables(folder: Path, simulation: Simulation, outcomes: list[Outcome]) -> None:
    parameters, usual = list(simulation.prior), usual_outcome(outcomes)
    outputs = output_names(usual, parameters, simulation.settings.outputs)
    failures = []
    for stream in STREAMS:
        own = [conform(outcome, usual) for outcome in outcomes if outcome.call.stream == stream]
        table, failed = split_outcomes(own, parameters, outputs)
        if table.empty:
            raise ProBotError(
                f"No {stream} row worked, so raise n_{stream}. The first call {explain(own[0])}"
            )
        table.to_parquet(folder / f"{stream}.parquet", index=False, use_dictionary=False)
        failures.append(failed)
    pd.concat(failures).to_parquet(folder / "failures.parquet", index=False)
    (folder / "shards.json").write_text(json.dumps(simulation.shards.name))


def _ticker(
    simulation: Simulation, progress: Progress, stopping: Event | None = None
) -> Callable[[int], None]:
    def tick(rows: int) -> None:
        if stopping and stopping.is_set():
            raise KeyboardInterrupt
        progress(advance=rows, total=simulation.settings.n_train + simulation.settings.n_test)

    return tick


def _rows(calls: list[Call]) -> int:
    return sum(call.rows for call in calls)
