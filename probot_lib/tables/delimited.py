"""CSV, TSV and their kin. CleverCSV finds the separator."""

import csv
import gzip
import zlib
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from probot_lib.errors import ProBotError
from probot_lib.tables.layout import SAMPLE_RECORDS, Record, find_header
from probot_lib.tables.sources import Block, TextSource

BLOCK_CHARACTERS = 2**23
_SAMPLE_CHARACTERS = 2**13


class Delimited(TextSource):
    """A UTF-8 text table, gzipped or not."""

    def __init__(self, path: Path) -> None:
        self._path, self._gzipped = path, path.suffix.lower() == ".gz"
        with self._open() as file:
            lines = file.readlines(BLOCK_CHARACTERS // 8)
            lines += islice(file, max(0, 8 - len(lines)))
        self._separator = _sniff_separator(lines)
        if self._separator == " " and not any(len(r.cells) > 1 and r.numbers for r in self._sample()):
            self._separator = ","  # one column of phrases
        self.header = find_header(self._sample())
        self.may_use_decimal_comma = self._separator != ","
        sample = "".join(lines).encode()
        self.rows = (
            len(lines) * path.stat().st_size // len(zlib.compress(sample) if self._gzipped else sample)
        )

    def _open(self) -> IO[str]:
        return (gzip.open if self._gzipped else open)(self._path, "rt", encoding="utf-8-sig")  # type: ignore[operator]

    def _sample(self) -> list[Record]:
        records, rows = [], 0
        with self._open() as file:
            for record in self._records(file, after=0):
                records.append(record)
                rows += bool(record.filled) and not record.cells[0].startswith("#")
                if rows >= SAMPLE_RECORDS:
                    break
        return records

    def _records(self, lines: Iterable[str], *, after: int, count: float = np.inf) -> Iterator[Record]:
        """Parse the records that start within `count` lines; `after` lines of the file come before them."""
        starts_record = True

        def feed() -> Iterator[str]:
            nonlocal starts_record
            for line in lines:
                # A quote in a comment must not open a cell that swallows the rows below.
                if starts_record and line[0] == "#" and (line[1:2] in " #" or line.count('"') % 2):
                    line = line.replace('"', "")
                starts_record = False
                yield line.rstrip(" \n") + "\n" if self._separator == " " else line

        reader = csv.reader(feed(), delimiter=self._separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            while done < count and (cells := next(reader, None)) is not None:
                done, starts_record = reader.line_num, True
                yield Record(after + done, cells)
        except csv.Error as error:
            raise ProBotError(
                f"Line {after + done + 1} has a quote that is not closed at the end of its cell ({error}). "
                'Put the whole cell in quotes, and write a quote inside it as "".'
            ) from None

    def blocks(self) -> Iterator[Block]:
        with self._open() as file:
            done = sum(1 for _ in islice(file, self.header.line))
            # Each block costs a little for every column, so a very wide table gets larger ones.
            size = BLOCK_CHARACTERS * min(8, 1 + len(self.names) // 250)
            while text := file.read(size) + file.readline():
                count = text.count("\n") + (text[-1] != "\n")
                if block := self._parse_regular(text, count, done):
                    done += count
                else:
                    records = list(self._records(chain(StringIO(text), file), after=done, count=count))
                    block, done = self._gather(records), records[-1].line
                yield block

    def _parse_regular(self, text: str, lines: int, after: int) -> Block | None:
        """Parse with Arrow, several times faster, if every line is one plain row of the right width."""
        names = [str(index) for index in range(len(self.names))]
        if (
            self._separator == " "
            or len(names) == 1
            or ('"' in text and (' "' in text or text.count('"') % 2))
        ):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(text) + 1),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if len(table) != lines or pc.any(pc.starts_with(pc.ascii_ltrim(columns[0], " \t"), "#")).as_py():
            return None
        return Block(columns, after + 1 + np.arange(lines))


def _sniff_separator(lines: list[str]) -> str:
    from clevercsv import Detector

    rows = [line for line in lines if line.strip()]
    rows = [line for line in rows if not line.lstrip().startswith("#")] or rows
    count = max(4, int(np.searchsorted(np.cumsum([len(row) for row in rows]), _SAMPLE_CHARACTERS)))
    sample = "".join(rows[:count]).replace("\0", "")
    dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "]) if sample else None
    return (dialect and dialect.delimiter) or ","
