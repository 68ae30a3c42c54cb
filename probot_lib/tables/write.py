"""Write a table in batches, so that the file appears whole or not at all."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from probot_lib.errors import ProBotError
from probot_lib.system.files import whole_file
from probot_lib.tables.cells import NUMBER, matches
from probot_lib.tables.read import table_suffix

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (".parquet", ".pq", ".feather", ".arrow", ".csv", ".tsv", ".csv.gz", ".tsv.gz")


def check_output(path: Path, sources: Iterable[Path]) -> None:
    """Refuse a path that cannot take a table, or that is one of `sources` under any name."""
    if (target := path.resolve()).exists():
        for source in sources:
            if source.exists() and target.samefile(source):
                raise ProBotError(f"The output {path} would overwrite {source}. Choose another name.")
        if not target.is_file():
            raise ProBotError(
                f"The output {path} is no regular file. Name a file, such as predictions.parquet."
            )
    if not path.name.lower().endswith(SUFFIXES):
        raise ProBotError(f"The output {path} has no known format. End it in one of {', '.join(SUFFIXES)}.")


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends a batch, in the format of the path's suffix. Call it at least once."""
    with whole_file(path) as file, ExitStack() as stack:
        append = None

        def write(batch: pa.Table) -> None:
            nonlocal append
            batch = _decoded(batch)
            append = append or _start(path, file, batch.schema, stack)
            append(batch)

        yield write


def _start(path: Path, file: Any, schema: pa.Schema, stack: ExitStack) -> Callable[[pa.Table], None]:
    """Write the head of the file, and return the function that appends to it."""
    if (suffix := table_suffix(path)) in (".feather", ".arrow"):
        return stack.enter_context(pa.ipc.new_file(file, schema)).write_table
    if suffix not in SEPARATORS:
        # Predictions never repeat, so building a dictionary of them or compressing them only costs time.
        others = [field.name for field in schema if not pa.types.is_floating(field.type)]
        options = {"use_dictionary": others, "compression": dict.fromkeys(others, "snappy")}
        return stack.enter_context(pq.ParquetWriter(file, schema, **options)).write_table
    if path.suffix.lower() == ".gz":
        file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0))
    append = partial(_write_text, file, SEPARATORS[suffix])
    append(pa.table({name: [name] for name in schema.names}))
    return append


def _decoded(batch: pa.Table) -> pa.Table:
    """Replace categories by their values, since each batch may number them differently."""
    for index, field in enumerate(batch.schema):
        if pa.types.is_dictionary(field.type):
            batch = batch.set_column(index, field.name, batch[index].cast(field.type.value_type))
    return batch


def _write_text(file: IO[bytes], separator: str, batch: pa.Table) -> None:
    columns = list(map(_printable, batch.column_names, batch.columns))
    texts = (column for column in columns if pa.types.is_string(column.type))
    # Arrow quotes either all text or none.
    quoted = any(pc.any(pc.match_substring_regex(text, f'["\r\n{separator}]')).as_py() for text in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, batch.column_names), file, options)


def _printable(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    try:
        return _inert(column.cast(pa.string()))
    except pa.ArrowException:
        raise ProBotError(f"Column {name!r} holds {column.type}, which text cannot. Write Parquet.") from None


def _inert(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = pc.and_not(pc.match_substring_regex(cells, r"(?s)^\s*[-+=@]."), matches(cells, NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
