"""Find the header among the first records of a text table or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from probot_lib.errors import ProBotError
from probot_lib.tables.cells import GAPS, NUMBER

SAMPLE_RECORDS = 200
_NUMBER = re.compile(NUMBER)


@dataclass
class Record:
    """The cells of one row, and the line on which it ends."""

    line: int
    cells: list[str]

    @cached_property
    def filled(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell.strip()]

    @cached_property
    def numbers(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell.strip())]


def is_comment(cells: Sequence[str], width: int) -> bool:
    """Tell a comment from a row of data whose first cell happens to start with #, such as #12 or #N/A."""
    first = cells[0].lstrip() if cells else ""
    return first.startswith("#") and (len(cells) != width or first[1:2] in ("", " ", "\t", "#"))


def find_header(records: Sequence[Record]) -> Record:
    """Return the record that names the columns, passing over titles and comments above it."""
    records = [record for record in records if record.filled]
    rows = [record for record in records if not record.cells[0].lstrip().startswith("#")] or records
    if not rows:
        raise ProBotError("The file is empty. Export the table again.")
    later = rows[len(rows) // 2 :]
    # The commonest width among the later rows; ties go by all rows, then to the last.
    votes, later_votes = (Counter(len(row.cells) for row in reversed(part)) for part in (rows, later))
    width = max(votes, key=lambda width: (later_votes[width], votes[width]))
    used = len({index for row in later if len(row.cells) == width for index in row.filled})
    start = next((index for index, row in enumerate(rows) if _spans(row, width, used)), 0)
    first = rows[start]
    above = records[: records.index(first)]
    like_data = _looks_like_data(first, later[-10:])
    header = _uncommented(above[-1], width, used) if above else None
    if header and (like_data or not (later[-1].numbers or is_comment(above[-1].cells, width))):
        return header
    if like_data and (start > 0 or first.numbers == first.filled):
        raise ProBotError(
            f"Line {first.line} looks like data, and no line above it names its {width} columns. "
            "Add a header with one name for each column."
        )
    return first


def _spans(row: Record, width: int, used: int) -> bool:
    """Tell whether a row is as wide as the table, which a title is not."""
    if not used <= len(row.cells) or row.filled[-1] >= width:
        return False
    return 2 * len(row.filled) > used or row.filled == [1]  # an index column has no name


def _looks_like_data(row: Record, below: Sequence[Record]) -> bool:
    """Tell whether a row has numbers, and no word in a column where the rows below have numbers."""
    if _numbers_its_columns(row, below):
        return False
    words = {index for index in row.filled if row.cells[index].strip() not in GAPS} - {*row.numbers}
    return bool(row.numbers) and not any(words.intersection(other.numbers) for other in below)


def _uncommented(record: Record, width: int, used: int) -> Record | None:
    """Return the header that a comment holds, as NumPy's savetxt and many catalogues write it."""
    first, *rest = record.cells
    if not first.lstrip().startswith("#"):
        return None
    first = first.lstrip("# \t")
    cells = [first, *rest] if first else rest if len(rest) >= width else ["#", *rest]
    header = Record(record.line, cells)
    return header if header.filled and _spans(header, width, used) else None


def _numbers_its_columns(row: Record, below: Sequence[Record]) -> bool:
    """Tell whether a row is 0, 1, 2, …, as pandas writes, or wavelengths: rising, whole, over fractions."""
    cells = [row.cells[index].strip() for index in row.numbers]
    if not all(cell.isdecimal() for cell in cells):
        return False
    names = list(map(int, cells))
    if row.numbers == row.filled and names == list(range(len(names))):
        return True
    fractions = {i for other in below for i in other.numbers if not other.cells[i].strip().isdecimal()}
    return len(names) > 1 and names == sorted(set(names)) and names[0] >= 100 and fractions >= {*row.numbers}
