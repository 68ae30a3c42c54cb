"""Predict from file to file, a batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from probot_lib.arguments import check_whole
from probot_lib.errors import ProBotError
from probot_lib.inference.file import load_pair
from probot_lib.inference.pair import Pair, kept_draws
from probot_lib.limits import check_disk, check_limit
from probot_lib.models.model import Model, load
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.statistics import SUMMARY, statistic_reader
from probot_lib.system.threads import map_ahead
from probot_lib.tables.cells import Role
from probot_lib.tables.read import TableReader, table_suffix, to_frame
from probot_lib.tables.sources import batch_rows
from probot_lib.tables.write import SEPARATORS, check_output, table_writer
from probot_lib.training.hardware import one_quick_thread

MAX_OUTPUT_COLUMNS = 100_000
FLAG = "outside"
_MOST_THREADS = 4  # each holds a batch
_ACCOUNT = ("method", "ess")  # how a pair reached each row
_POSTERIORS_A_BATCH = 100  # each keeps its draws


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
    model: Model | Pair | str | PathLike[str],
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
        model: A model, a pair, or the path of its file; that of a pair ends in .zip. A pair gives its
            posterior, far more slowly, with the further columns `method` and `ess`.
        table: Any file that `read_table` reads.
        output: A Parquet, Feather, CSV or TSV file. It appears whole or not at all.
        keep: Columns of the table to copy, such as an identifier.
        columns: Statistics for each target, as in `Prediction.summary`.
        samples: How many joint draws to add, as the columns `<target>_sample0`, `<target>_sample1`, …
        seed: The seed of the draws.
        progress: Called with the rows done and the rows in all.
    """
    table, output = Path(table).expanduser(), Path(output).expanduser()
    model_files = [] if isinstance(model, Model | Pair) else [Path(model).expanduser()]
    check_output(output, [table, *model_files])
    source = model if isinstance(model, Model | Pair) else _load(model_files[0])
    job = _Job(source, _distinct(keep), _distinct(columns), samples, seed)
    reader = TableReader(table)
    batches = job.read(reader, as_text=table_suffix(output) in SEPARATORS)
    check_disk(8 * reader.rows * job.width, output, "Ask for fewer draws or statistics, or use another disk.")
    totals, threads = np.zeros(3, np.int64), min(torch.get_num_threads(), _MOST_THREADS)
    with table_writer(output) as write:
        for result, counts in map_ahead(partial(job.answer, rows=reader.rows), enumerate(batches), threads):
            write(result)
            totals += counts
            if progress:
                progress(int(totals[0]), reader.rows)
    return Written(output, *totals.tolist())


def _load(path: Path) -> Model | Pair:
    return load_pair(path) if path.suffix.lower() == ".zip" else load(path)


def _distinct(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


@dataclass(frozen=True)
class _Job:
    source: Model | Pair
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
    def model(self) -> Model:
        return self.source.inverse if isinstance(self.source, Pair) else self.source

    @property
    def flags(self) -> list[str]:
        return [FLAG, *_ACCOUNT] if isinstance(self.source, Pair) else [FLAG]

    @property
    def width(self) -> int:
        return len(self.model.targets) * (len(self.statistics) + self.samples)

    @property
    def names(self) -> list[str]:
        targets = self.model.targets
        summary = [f"{target}_{statistic}" for target in targets for statistic in self.statistics]
        draws = [f"{target}_sample{draw}" for target in targets for draw in range(self.samples)]
        return [*self.keep, *summary, *self.flags, *draws]

    def read(self, reader: TableReader, *, as_text: bool) -> Iterator[pa.Table]:
        """Return batches of the kept columns followed by the model's inputs."""
        inputs, labels = self.model.inputs, set(self.model.scalers.categorical)
        wanted: list[tuple[str, Role]] = [(name, "verbatim" if as_text else "lossless") for name in self.keep]
        wanted += [(name, "label" if name in labels else "number") for name in inputs]
        # In a table of inputs alone, only its position tells a row, so one with nothing but gaps counts too.
        batches = reader.batches(wanted, keep_empty=set(reader.names) <= set(inputs))
        size = batch_rows(len(inputs) + self.width // 2)
        return _resized(batches, min(size, _POSTERIORS_A_BATCH) if isinstance(self.source, Pair) else size)

    @one_quick_thread()
    def answer(self, numbered: tuple[int, pa.Table], rows: int) -> tuple[pa.Table, list[int]]:
        """Return one batch of the output's `rows`, and its counts of all, outside and unanswered rows."""
        number, batch = numbered
        inputs = to_frame(batch.select(range(len(self.keep), batch.num_columns)))
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1, np.uint64)[0])
        if isinstance(self.source, Pair):
            kept = kept_draws(None, int(np.clip(rows, 1, _POSTERIORS_A_BATCH)), len(self.model.targets))
            prediction: Prediction = self.source.posterior(inputs, draws=kept, seed=seed)
        else:
            prediction = self.source.predict(inputs)
        values = (
            [column for _, column in prediction.summary(self.statistics).items()] if self.statistics else []
        )
        values += [getattr(prediction, flag) for flag in self.flags]
        if self.samples:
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
