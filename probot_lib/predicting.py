"""Predict from file to file, a batch at a time."""

import shutil
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from probot_lib.arguments import check_whole
from probot_lib.errors import ProBotError
from probot_lib.limits import check_limit
from probot_lib.models.model import Model, load
from probot_lib.predictive.statistics import SUMMARY, statistic_reader
from probot_lib.tables.cells import Role
from probot_lib.tables.read import TableReader, table_suffix, to_frame
from probot_lib.tables.sources import batch_rows
from probot_lib.tables.write import SEPARATORS, check_output, table_writer
from probot_lib.training.hardware import one_quick_thread

MAX_OUTPUT_COLUMNS = 100_000
FLAG = "outside"
_MOST_THREADS = 4  # each holds a batch


@dataclass(frozen=True)
class Written:
    """What `predict_file` wrote.

    Attributes:
        outside: The number of rows outside what the model was trained on.
        unanswered: How many of those have empty results, for a gap or category that training never saw.
    """

    path: Path
    rows: int
    outside: int
    unanswered: int

    @property
    def counts(self) -> dict[str, int]:
        return {"rows": self.rows, "outside": self.outside, "unanswered": self.unanswered}


def predict_file(
    model: Model | str | PathLike[str],
    table: str | PathLike[str],
    output: str | PathLike[str],
    *,
    keep: Sequence[str] = (),
    columns: Sequence[str] = SUMMARY,
    samples: int = 0,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Written:
    """Write one row of predictions for each row of a table, in order, in memory that does not grow with it.

    Args:
        model: A model, or the path of its file.
        table: Any file that `read_table` reads.
        output: A Parquet, Feather, CSV or TSV file. It appears whole or not at all.
        keep: Columns of the table to copy, such as an identifier.
        columns: Statistics for each target, as in `Prediction.summary`.
        samples: How many joint draws to add, as the columns `<target>_sample0`, `<target>_sample1`, …
        seed: The seed of the draws.
        progress: Called with the rows done and the rows in all.
    """
    table, output = Path(table).expanduser(), Path(output).expanduser()
    model_files = [] if isinstance(model, Model) else [Path(model).expanduser()]
    check_output(output, [table, *model_files])
    model = model if isinstance(model, Model) else load(model_files[0])
    job = _Job(model, _distinct(keep), _distinct(columns), samples, seed)
    reader = TableReader(table)
    batches = job.read(reader, as_text=table_suffix(output) in SEPARATORS)
    _check_room(output, 8 * reader.rows * job.width)
    totals = np.zeros(3, np.int64)
    with table_writer(output) as write:
        for result, counts in _in_order(job.answer, enumerate(batches)):
            write(result)
            totals += counts
            if progress:
                progress(int(totals[0]), reader.rows)
    return Written(output, *totals.tolist())


def _distinct(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


@dataclass(frozen=True)
class _Job:
    model: Model
    keep: list[str]
    statistics: list[str]
    samples: int
    seed: int

    def __post_init__(self) -> None:
        check_whole(self.samples, 0, "number of draws")
        check_whole(self.seed, 0, "seed")
        check_limit(self.width, MAX_OUTPUT_COLUMNS, "output columns (targets times draws and statistics)")
        for statistic in self.statistics:
            statistic_reader(statistic)
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise ProBotError(
                f"The output would have two columns named {name!r}. Rename it, or do not keep it."
            )

    @property
    def width(self) -> int:
        return len(self.model.targets) * (len(self.statistics) + self.samples)

    @property
    def names(self) -> list[str]:
        targets = self.model.targets
        summary = [f"{target}_{statistic}" for target in targets for statistic in self.statistics]
        draws = [f"{target}_sample{draw}" for target in targets for draw in range(self.samples)]
        return [*self.keep, *summary, FLAG, *draws]

    def read(self, reader: TableReader, *, as_text: bool) -> Iterator[pa.Table]:
        """Return batches of the kept columns followed by the model's inputs."""
        inputs, labels = self.model.inputs, set(self.model.scalers.categorical)
        wanted: list[tuple[str, Role]] = [(name, "verbatim" if as_text else "lossless") for name in self.keep]
        wanted += [(name, "label" if name in labels else "number") for name in inputs]
        # In a table of inputs alone, only its position tells a row, so one with nothing but gaps counts too.
        batches = reader.batches(wanted, keep_empty=set(reader.names) <= set(inputs))
        return _resized(batches, batch_rows(len(inputs) + self.width // 2))

    @one_quick_thread()
    def answer(self, numbered: tuple[int, pa.Table]) -> tuple[pa.Table, list[int]]:
        """Return one batch of the output, and its counts of rows, outside rows and unanswered rows."""
        number, batch = numbered
        inputs = to_frame(batch.select(range(len(self.keep), batch.num_columns)))
        prediction = self.model.predict(inputs)
        values = (
            [column for _, column in prediction.summary(self.statistics).items()] if self.statistics else []
        )
        values.append(prediction.outside)
        if self.samples:
            seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1, np.uint64)[0])
            draws = prediction.sample(self.samples, seed=seed)
            values += [draw for target in draws.transpose(2, 0, 1) for draw in target]
        arrays = [
            *batch.columns[: len(self.keep)],
            *(pa.array(column, from_pandas=True) for column in values),
        ]
        counts = [len(batch), prediction.outside.sum(), (~prediction.answered).sum()]
        return pa.Table.from_arrays(arrays, self.names), counts


def _resized(batches: Iterator[pa.Table], size: int) -> Iterator[pa.Table]:
    """Cut at fixed rows, so that the draws do not depend on how the input is stored."""
    held = next(batches)
    while True:
        while len(held) > size:
            yield held[:size]
            held = held[size:]
        if (batch := next(batches, None)) is None:
            yield held
            return
        held = pa.concat_tables([held, batch])


def _in_order(work: Callable, items: Iterable) -> Iterator:
    """Map in other threads, a bounded way ahead, while this one reads and writes."""
    threads = min(torch.get_num_threads(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _check_room(output: Path, size: int) -> None:
    folder = next(parent for parent in output.resolve().parents if parent.exists())
    if size > (free := shutil.disk_usage(folder).free):
        raise ProBotError(
            f"The output would take about {size / 1e9:,.1f} GB, but {folder} has {free / 1e9:,.1f} GB free. "
            "Ask for fewer draws or statistics, or write to another disk."
        )
