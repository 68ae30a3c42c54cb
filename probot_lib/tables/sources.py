"""What every file format offers to the reader."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from probot_lib.errors import ProBotError
from probot_lib.tables.layout import Record, is_comment


def tidy_name(name: str) -> str:
    """Remove the differences between column names that nobody can see."""
    return unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ").strip()


def batch_rows(columns: int) -> int:
    """Return how many rows to hold at a time: at most two million cells."""
    return max(1, min(2**15, 2**21 // max(1, columns)))


class TypedSource(ABC):
    """A file that stores the type of each column."""

    names: list[str]
    rows: int

    @abstractmethod
    def batches(self, indices: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield these columns, a run of rows at a time; an empty table gives one empty run."""


class Block(NamedTuple):
    """A run of rows as text: an array for each column, and the line of each row."""

    columns: list[pa.Array]
    lines: np.ndarray


class TextSource(ABC):
    """A file of cells whose types have to be worked out."""

    header: Record
    rows: int  # an estimate
    may_use_decimal_comma = True

    @property
    def names(self) -> list[str]:
        return self.header.cells[: self.header.filled[-1] + 1]

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield all the rows below the header."""

    def _gather(self, records: Iterable[Record]) -> Block:
        """Turn records into columns, passing over blank lines and comments."""
        width, lines, flat = len(self.names), [], []
        for record in records:
            cells = record.cells
            if not cells or is_comment(cells, max(width, min(len(cells), len(self.header.cells)))):
                continue
            if len(cells) == width or self._fits(record, width):
                lines.append(record.line)
                flat += cells[:width]
        return Block([pa.array(flat[index::width], pa.string()) for index in range(width)], np.array(lines))

    def _fits(self, record: Record, width: int) -> bool:
        """Tell a row with empty cells to spare from a blank line, and refuse anything else."""
        if not record.filled:
            return False
        if record.filled[-1] < width <= len(record.cells):
            return True
        count = record.filled[-1] + 1 if len(record.cells) > width else len(record.cells)
        raise ProBotError(
            f"Line {record.line}, which starts with {record.cells[0][:40]!r}, has {count} cells, but "
            f"the header on line {self.header.line} names {width} columns. Give the row one cell for each "
            "column and quote text that holds the separator, or delete the line if it is no data."
        )
