"""Finished calls on disk: Parquet files with one row a call, each named by the digest of its content."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from probot_lib.simulators.calls import Call, Failure, Outcome
from probot_lib.system.source import digest

ROWS_PER_SHARD = 10_000
_NUMBERS = pa.large_list(pa.float64())


def read_shards(folder: Path) -> dict[Call, Outcome]:
    """Read the intact shards in and below a folder. The calls of a damaged one count as not yet made."""
    outcomes = [outcome for path in sorted(folder.rglob("*.parquet")) for outcome in _read(path)]
    # A call is on disk twice if it was tried again after a timeout. The later try wins.
    outcomes.sort(key=lambda outcome: (outcome.failure != Failure.TIMED_OUT, outcome.waited))
    return {outcome.call: outcome for outcome in outcomes}


def write_shard(folder: Path, outcomes: list[Outcome], *, sync: bool = False) -> Path:
    content = _encode(outcomes)
    path = folder / f"{digest(content)}.parquet"
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        return partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def compact_shards(folder: Path, outcomes: Iterable[Outcome]) -> None:
    """Replace the many small shards of a run by a few, which depend on the outcomes alone."""
    ordered = sorted(outcomes, key=lambda outcome: outcome.call)
    groups = groupby(ordered, lambda outcome: (outcome.call.stream, outcome.call.start // ROWS_PER_SHARD))
    kept = {write_shard(folder, list(group), sync=True) for _, group in groups}
    for path in sorted(set(folder.rglob("*")) - kept, reverse=True):
        with suppress(OSError):  # a cluster may still be working for a run that was stopped
            path.rmdir() if path.is_dir() else path.unlink()


def _encode(outcomes: list[Outcome]) -> bytes:
    columns = {
        **dict(zip(Call._fields, zip(*(outcome.call for outcome in outcomes), strict=True), strict=True)),
        "theta": pa.array([outcome.theta.ravel() for outcome in outcomes], _NUMBERS),
        "values": pa.array([outcome.values.ravel() for outcome in outcomes], _NUMBERS),
        "names": [json.dumps(outcome.names) for outcome in outcomes],
        "failure": [outcome.failure.value for outcome in outcomes],
        "detail": [outcome.detail.encode(errors="replace").decode() for outcome in outcomes],
        "waited": [outcome.waited for outcome in outcomes],
    }
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, use_dictionary=["names", "detail"], write_statistics=False)
    return sink.getvalue().to_pybytes()


def _read(path: Path) -> Iterator[Outcome]:
    content = path.read_bytes()
    if digest(content) != path.stem:
        return
    parse_names = cache(lambda text: tuple(json.loads(text)))
    table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    for stream, start, stop, theta, values, names, failure, detail, waited in zip(
        *(column.to_numpy() for column in table.columns), strict=True
    ):
        call = Call(stream, int(start), int(stop))
        blocks = theta.reshape(call.rows, -1), values.reshape(call.rows, -1)
        yield Outcome(call, *blocks, parse_names(names), Failure(failure), detail, float(waited))
