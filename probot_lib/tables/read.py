"""Read a table from a file, whole or in batches; both go through `TableReader`."""

import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import check_memory
from probot_lib.tables.binary import Feather, Fits, Parquet
from probot_lib.tables.cells import Column, Role, shows_decimal_comma
from probot_lib.tables.delimited import Delimited
from probot_lib.tables.excel import Excel
from probot_lib.tables.sources import Block, TextSource, TypedSource, tidy_name

FORMATS: dict[str, Callable[[Path], TextSource | TypedSource]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], Delimited),
    **dict.fromkeys([".parquet", ".pq", ".parq"], Parquet),
    **dict.fromkeys([".feather", ".arrow"], Feather),
    **dict.fromkeys([".fits", ".fit", ".fts"], Fits),
    **dict.fromkeys([".xlsx", ".xlsm"], Excel),
}
_EXTRAS = {"astropy": "fits", "openpyxl": "excel"}


def table_suffix(path: Path) -> str:
    """Return the suffix that tells the format, looking past .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(
    path: str | PathLike[str], columns: Sequence[str] | None = None, *, categories: Collection[str] = ()
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Feather, FITS or Excel table; docs/tables.md lists the forms it accepts.

    Args:
        path: The file. Its suffix tells the format.
        columns: The columns to read, in this order; all of them by default.
        categories: Columns that hold labels, so that numbers and words may mix in them.

    Raises:
        ProBotError: The file is ambiguous, damaged, has no rows, lacks a column or does not fit in memory.
    """
    reader = TableReader(path)
    names = reader.names if columns is None else list(dict.fromkeys(columns))
    _check_memory(reader, 8 * len(names))
    batches: list[pa.Table] = []
    for batch in reader.batches([(name, "label" if name in categories else "auto") for name in names]):
        if not batches:
            _check_memory(reader, batch.nbytes / max(1, len(batch)))
        batches.append(batch)
    if not reader.rows:
        raise ProBotError(f"{reader.path}: The table has a header but no rows. Export it again.")
    return to_frame(pa.concat_tables(batches))


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas. Integers with gaps become floats, unless that would change one."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_decimal(column.type) and column.type.scale > 0:
            column = column.cast(pa.float64())
        columns[name] = column.to_pandas()
        if pa.types.is_integer(column.type) and column.null_count and columns[name].abs().max() >= 2**53:
            columns[name] = column.to_pandas(
                types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
            )
    return pd.DataFrame(columns, copy=False)


def _check_memory(reader: "TableReader", bytes_per_row: float) -> None:
    check_memory(
        2 * reader.rows * bytes_per_row,  # Arrow's copy and pandas' are both alive for a moment
        f"{reader.path}: Reading about {reader.rows:,} rows",
        "Read fewer columns, or train on a sample of the rows; `probot predict` takes a table of any size.",
    )


class TableReader:
    """A table on disk.

    Attributes:
        names: The names of its columns.
        rows: How many rows it has; for a text file an estimate until `batches` is called.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        _check_file(self.path)
        with self._explaining():
            self._source = FORMATS.get(table_suffix(self.path), Delimited)(self.path)
        self._places: dict[str, list[int]] = {}
        for index, name in enumerate(self._source.names):
            self._places.setdefault(tidy_name(name) or f"Unnamed: {index}", []).append(index)
        # Row labels that pandas stored without a name are no column of the user's.
        self.names = [name for name in self._places if not re.fullmatch(r"__index_level_\d+__", name)]
        self.rows = self._source.rows

    def batches(self, wanted: Sequence[tuple[str, Role]], *, keep_empty: bool = False) -> Iterator[pa.Table]:
        """Return the wanted columns in runs of rows, at least one run, all with the same types.

        A text file is checked from end to end by this call, so a bad cell stops the work before it starts.

        Args:
            wanted: Column names, each with what it is wanted as.
            keep_empty: Take a row of bare separators as a row of gaps, not as an empty line.
        """
        with self._explaining():
            indices = [self._locate(name) for name, _ in wanted]
            if isinstance(self._source, TypedSource):
                runs = self._source.batches(indices)
            else:
                columns = [(index, Column(*column)) for index, column in zip(indices, wanted, strict=True)]
                keep_empty = keep_empty or len(self._places) == 1
                self._survey(self._source, columns, keep_empty)
                runs = _converted(_blocks(self._source, keep_empty), columns)
        return self._named(runs, [name for name, _ in wanted])

    def _named(self, runs: Iterator[list[pa.Array]], names: list[str]) -> Iterator[pa.Table]:
        with self._explaining():
            for arrays in runs:
                yield pa.Table.from_arrays(arrays, names)

    def _locate(self, name: str) -> int:
        if not (places := self._places.get(tidy_name(str(name)))):
            raise ProBotError(f"There is no column {name!r}. {suggest(name, self.names)}")
        if len(places) > 1:
            raise ProBotError(f"{len(places)} columns are named {name!r}. Give each its own name.")
        return places[0]

    def _survey(self, source: TextSource, columns: list[tuple[int, Column]], keep_empty: bool) -> None:
        """Count the rows, and settle what each column holds."""
        self.rows, decimal_comma = 0, False
        for block in _blocks(source, keep_empty):
            if source.may_use_decimal_comma and not self.rows:
                decimal_comma = any(map(shows_decimal_comma, block.columns))
            for index, column in columns:
                column.observe(block.columns[index], block.lines)
            self.rows += len(block.lines)
        if self.rows:
            _refuse_totals(block)
        for _, column in columns:
            column.settle(decimal_comma=decimal_comma)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn whatever a bad file raises into a message that starts with its path."""
        try:
            yield
        except ProBotError as error:
            raise ProBotError(f"{self.path}: {error}") from None
        except UnicodeDecodeError:
            raise ProBotError(
                f"{self.path}: The file is not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8'). "
                "The other formats are known by their suffix: .parquet, .feather, .fits and .xlsx."
            ) from None
        except ModuleNotFoundError as error:
            if (package := str(error.name).partition(".")[0]) not in _EXTRAS:
                raise
            raise ProBotError(
                f"{self.path}: This format needs ProBot's `{_EXTRAS[package]}` extra: pip install {package}"
            ) from None
        except PermissionError:
            raise ProBotError(f"{self.path}: You may not read this file. Change its permissions.") from None
        except (OSError, EOFError, zlib.error, pa.ArrowException, BadZipFile) as error:
            raise ProBotError(
                f"{self.path}: The file is damaged, cut short or not what its suffix says ({error}). "
                "Copy or export it again."
            ) from None


def _check_file(path: Path) -> None:
    if path.is_file():
        return
    if path.exists():
        raise ProBotError(
            f"{path} is {'a folder' if path.is_dir() else 'no regular file'}. Name a table file."
        )
    tables = [other.name for other in path.parent.glob("*") if table_suffix(other) in FORMATS]
    raise ProBotError(
        f"There is no file {path}. {suggest(path.name, tables) if tables else 'Check the path.'}"
    )


def _blocks(source: TextSource, keep_empty: bool) -> Iterator[Block]:
    for block in source.blocks():
        if not keep_empty and _has_content(block.columns[0]).false_count:
            keep = reduce(pc.or_, map(_has_content, block.columns))
            block = Block([cells.filter(keep) for cells in block.columns], block.lines[np.asarray(keep)])
        if len(block.lines):
            yield block


def _has_content(cells: pa.Array) -> pa.Array:
    """Dashes alone draw a rule or stand for "no unit"."""
    return pc.not_equal(pc.ascii_trim(cells, " \t-"), "")


def _converted(blocks: Iterator[Block], columns: list[tuple[int, Column]]) -> Iterator[list[pa.Array]]:
    block = None
    for block in blocks:
        yield [column.convert(block.columns[index]) for index, column in columns]
    if block is None:
        yield [column.convert(pa.array([], pa.string())) for _, column in columns]


def _refuse_totals(last: Block) -> None:
    """Refuse a last row that sums up the others, which would pass for a wild outlier."""
    for cells in last.columns:
        label = cells[-1].as_py().strip()
        if not label:
            continue
        is_summary = re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", label)
        if is_summary and pc.equal(cells, cells[-1]).true_count == 1:
            raise ProBotError(
                f"Line {last.lines[-1]}, the last, is labelled {label!r}, so it looks like a summary "
                "of the rows above. Delete it, or if it is data, move it up."
            )
        return
