"""Parquet, Feather and FITS: formats that store the type of each column."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from probot_lib.errors import ProBotError
from probot_lib.tables.sources import TypedSource, batch_rows


def _no_rows(schema: pa.Schema, indices: Sequence[int]) -> list[pa.Array]:
    return [pa.array([], schema.field(index).type) for index in indices]


class Parquet(TypedSource):
    """A Parquet file. It is opened here, so that Arrow never takes its path for a URI."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            self._schema, self.rows = file.schema_arrow, file.metadata.num_rows
        self.names = self._schema.names

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        # Small buffers keep memory flat even when the whole file is one row group.
        with pa.OSFile(str(self._path)) as file:
            yield pq.ParquetFile(file, pre_buffer=False, buffer_size=2**16)

    def batches(self, indices: Sequence[int]) -> Iterator[list[pa.Array]]:
        if not self.rows:
            yield _no_rows(self._schema, indices)
            return
        names = [self.names[index] for index in indices]
        with self._open() as file:
            for batch in file.iter_batches(batch_rows(len(names)), columns=[*{*names}], use_threads=False):
                yield [batch.column(name) for name in names]


class Feather(TypedSource):
    """A Feather (Arrow IPC) file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with pa.OSFile(str(path)) as file:
            self._schema = pa.ipc.open_file(file).schema
        self.names = self._schema.names
        self.rows = sum(len(batch) for batch in self._stored([0]))

    def _stored(self, fields: list[int]) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self._path)) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields))
            yield from map(reader.get_batch, range(reader.num_record_batches))

    def batches(self, indices: Sequence[int]) -> Iterator[list[pa.Array]]:
        if not self.rows:
            yield _no_rows(self._schema, indices)
        step = batch_rows(len(indices))
        for batch in self._stored(sorted({*indices})):
            for start in range(0, len(batch), step):
                yield [batch.column(self.names[index]).slice(start, step) for index in indices]


class Fits(TypedSource):
    """The first table of a FITS file. A column of vectors becomes the columns NAME_0, NAME_1, …"""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as table:
            self.rows = len(table.data)
            head = table.data[:1]
            shapes = {name: np.shape(head.field(name))[1:] for name in table.columns.names}
        self._parts = [(name, part) for name, shape in shapes.items() for part in np.ndindex(shape)]
        self.names = ["_".join([name, *map(str, part)]) for name, part in self._parts]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from astropy.io import fits

        with self._path.open("rb") as file, fits.open(file) as units:
            table = next((unit for unit in units if isinstance(unit, fits.BinTableHDU | fits.TableHDU)), None)
            if table is None:
                raise ProBotError("The file holds images but no table. Give a FITS file with a table.")
            try:
                table.data  # noqa: B018  (reading it maps the rows into memory)
            except (TypeError, ValueError) as error:
                raise EOFError("it has fewer rows than its header says") from error
            yield table

    def batches(self, indices: Sequence[int]) -> Iterator[list[pa.Array]]:
        step = batch_rows(len(self.names))
        with self._open() as table:
            for start in range(0, max(1, self.rows), step):
                rows = table.data[start : start + step]
                yield [_fits_column(rows, *self._parts[index]) for index in indices]


def _fits_column(rows: Any, name: str, part: tuple[int, ...]) -> pa.Array:
    place: Any = (slice(None), *part)
    values, column = np.asarray(rows.field(name))[place], rows.columns[name]
    if values.dtype.kind in "SU":
        values = np.char.rstrip(values.astype(str))
        return pa.array(values, pa.string(), mask=values == "")
    if values.dtype.kind == "O":  # arrays of varying length
        return pa.array([np.asarray(cell).tolist() for cell in values])
    # FITS marks a gap among integers by a reserved value, which it compares before scaling.
    gaps = np.asarray(rows)[name][place] == column.null if isinstance(column.null, int) else None
    return pa.array(values.astype(values.dtype.newbyteorder("=")), mask=gaps)
