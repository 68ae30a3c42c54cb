"""Excel workbooks. Cells go through the same checks as those of a CSV file, since people type them."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from probot_lib.tables.layout import SAMPLE_RECORDS, Record, find_header
from probot_lib.tables.sources import Block, TextSource, batch_rows


class Excel(TextSource):
    """The first visible sheet of a workbook that has anything on it."""

    def __init__(self, path: Path) -> None:
        import openpyxl

        with path.open("rb") as file, closing(openpyxl.load_workbook(file, True, data_only=True)) as book:
            sheets = (_records(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible")
            records: list[Record] = next(filter(None, sheets), [])
        self.header = find_header(records[:SAMPLE_RECORDS])
        self._body = [record for record in records if record.line > self.header.line]
        self.rows = len(self._body)

    def blocks(self) -> Iterator[Block]:
        records = iter(self._body)
        while run := list(islice(records, batch_rows(len(self.names)))):
            yield self._gather(run)


def _records(sheet: Any) -> list[Record]:
    """Return the rows of a sheet as text, without the empty margins around the table."""
    sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
    rows = (["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
    records = [Record(line, cells) for line, cells in enumerate(rows, start=1)]
    spans = [(record.line, filled[0], filled[-1] + 1) for record in records if (filled := record.filled)]
    if not spans:
        return []
    left, right = min(span[1] for span in spans), max(span[2] for span in spans)
    return [Record(line, (cells + [""] * right)[left:right]) for line, cells in records[: spans[-1][0]]]
