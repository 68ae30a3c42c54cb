"""Excel workbooks. Cells go through the same checks as those of a CSV file, since people type them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from probot_lib.errors import ProBotError
from probot_lib.tables.layout import SAMPLE_RECORDS, Record, find_header
from probot_lib.tables.sources import Block, TextSource, batch_rows


class Excel(TextSource):
    """The one visible sheet of a workbook that holds a table."""

    def __init__(self, path: Path) -> None:
        with _visible_sheets(path, values=True) as values, _visible_sheets(path, values=False) as formulas:
            sheets = {pair[0].title: _records(*pair) for pair in zip(values, formulas, strict=True)}
        records = _only_table(sheets)
        self.header = find_header(records[:SAMPLE_RECORDS])
        self._body = [record for record in records if record.line > self.header.line]
        self.rows = len(self._body)

    def blocks(self) -> Iterator[Block]:
        records = iter(self._body)
        while run := list(islice(records, batch_rows(len(self.names)))):
            yield self._gather(run)


@contextmanager
def _visible_sheets(path: Path, *, values: bool) -> Iterator[list[Any]]:
    import openpyxl

    with (
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=values)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
        yield [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _only_table(sheets: dict[str, list[Record]]) -> list[Record]:
    """Pass over sheets of notes, which have hardly a row with a number."""
    tables = [
        name for name, rows in sheets.items() if sum(bool(r.numbers) for r in rows[:SAMPLE_RECORDS]) > 2
    ]
    if len(tables) > 1:
        raise ProBotError(
            f"Several sheets hold a table: {', '.join(map(repr, tables))}. Hide or delete all but one."
        )
    return sheets[tables[0]] if tables else max(sheets.values(), key=len, default=[])


def _text(cell: Any, formula: Any) -> str:
    """A formula that was never computed stays a formula, so that it is not taken for a gap."""
    value = formula.value if cell.value is None and cell.data_type == "n" else cell.value
    return "" if value is None else str(value)


def _records(values: Any, formulas: Any) -> list[Record]:
    """Return the rows of a sheet as text, without the empty margins around the table."""
    rows = (list(map(_text, *pair)) for pair in zip(values.rows, formulas.rows, strict=True))
    records = [Record(line, cells) for line, cells in enumerate(rows, start=1)]
    spans = [(record.line, filled[0], filled[-1] + 1) for record in records if (filled := record.filled)]
    if not spans:
        return []
    left, right = min(span[1] for span in spans), max(span[2] for span in spans)
    return [Record(r.line, (r.cells + [""] * right)[left:right]) for r in records[: spans[-1][0]]]
