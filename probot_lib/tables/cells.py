"""Decide from all the cells of a text column what it holds, and convert them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probot_lib.errors import ProBotError

# What a column is wanted as:
#   auto      numbers, truth values or text; a word among numbers is an error
#   number    numbers; any word is an error
#   label     as auto, but words and numbers may mix, and are then text
#   verbatim  text, with no spelling taken for a gap
#   lossless  as verbatim, but numbers if they all print as they were written
Role = Literal["auto", "number", "label", "verbatim", "lossless"]

_TEXT_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>", r"\N"]
# Among numbers these are gaps too, whereas "None" or "Na" may well be a category.
GAPS = [
    *_TEXT_GAPS,
    "na",
    "Na",
    "N/a",
    "n.a.",
    "N.A.",
    "Nan",
    "-nan",
    "-NaN",
    "Null",
    "None",
    "none",
    "NONE",
]
GAPS += ["missing", "Missing", "MISSING", "#NA", "-", "--", "–", "—", ".", "?"]

POINT = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))"
COMMA = POINT.replace(r"\.", ",")
NUMBER = f"{POINT}|{COMMA}"
_FORMS = {
    "whole": r"0|-?[1-9]\d{0,18}",
    "digits": r"\d+",
    "boolean": r"(?i:true|false)",
    "point": POINT,
    "comma": COMMA,
}
_SHORTEST = r"-?(0|[1-9]\d{0,14})(\.(0|\d{0,19}[1-9]))?(e[-+]\d+)?"
_GROUPED = r"[-+]?([1-9]\d{0,2}[.,]\d{3}|\d+)"
_FRACTION = r"[-+]?\d*\.\d+([eE][-+]?\d+)?"
# Also such as <0.1, 5%, 1,234.5 and 1.5 kg.
_MEANT_AS_NUMBER = (
    rf"([<>~≤≥$€£]=? ?)?({NUMBER}|[-+]?\d{{1,3}}([., ']\d{{3}})+([.,]\d+)?)( ?%)?|{_FRACTION} \S+"
)


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    """Tell for each cell whether the whole of it has the pattern."""
    return pc.match_substring_regex(cells, f"^({pattern})$")


def _all_match(cells: pa.Array, pattern: str) -> bool:
    if matches(cells[:64], pattern).false_count:  # most wrong forms fail this early
        return False
    # Parsing is many times faster than matching.
    if pattern == POINT:
        return _parses(cells, pa.float64())
    if pattern == _FORMS["whole"]:
        return _parses(cells, pa.int64()) and cells.cast(pa.int64()).cast(cells.type).equals(cells)
    if pattern == _FORMS["digits"]:
        return not pc.ascii_is_decimal(cells).false_count
    return not matches(cells, pattern).false_count


def _blank_out(cells: pa.Array, gaps: list[str]) -> pa.Array:
    if (pc.min(pc.binary_length(cells)).as_py() or 0) > max(len(gap.encode()) for gap in gaps):
        return cells  # as measurements are: looking each one up would cost as much as parsing it
    return pc.if_else(pc.is_in(cells, pa.array(gaps)), None, cells)


def _numerals(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    return _blank_out(cells, GAPS)


def _words(cells: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFC"), "\N{NO-BREAK SPACE}", " ")
    return _blank_out(pc.utf8_trim_whitespace(cells), _TEXT_GAPS)


def _verbatim(cells: pa.Array) -> pa.Array:
    return _blank_out(pc.ascii_trim(cells, " "), [""])


def _parses(cells: pa.Array, kind: pa.DataType) -> bool:
    try:
        cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True


def shows_decimal_comma(cells: pa.Array) -> bool:
    """Tell whether these are numbers of which at least one has a comma that cannot be grouping thousands."""
    cells = _numerals(cells).drop_null()
    if not _all_match(cells, COMMA):
        return False
    return not _all_match(cells.filter(pc.match_substring(cells, ",")), _GROUPED)


@dataclass
class Column:
    """One column of a text table: `observe` every block, then `settle`, then `convert` every block."""

    name: str
    role: Role
    kind: str = "text"
    _forms: list[str] = field(default_factory=lambda: list(_FORMS))  # those that every cell so far has
    _only_grouped: bool = True
    _filled: int = 0
    _numbers: int = 0
    _first: dict[str, tuple[int, str]] = field(default_factory=dict)  # line and value, to show in messages

    def observe(self, cells: pa.Array, lines: np.ndarray) -> None:
        """Take note of one block of cells."""
        if self.role == "lossless":
            self._observe_spelling(_verbatim(cells).drop_null())
        elif self.role in ("auto", "number", "label"):
            cells = _numerals(cells)
            self._observe_values(cells.drop_null(), lines[np.asarray(cells.is_valid())])

    def _keep_forms(self, cells: pa.Array, patterns: dict[str, str]) -> None:
        self._filled += len(cells)
        self._forms = [form for form in self._forms if form in patterns and _all_match(cells, patterns[form])]

    def _observe_spelling(self, cells: pa.Array) -> None:
        self._keep_forms(cells, {"whole": _FORMS["whole"], "point": _SHORTEST})

    def _observe_values(self, cells: pa.Array, lines: np.ndarray) -> None:
        self._keep_forms(cells, _FORMS)
        if "whole" not in self._forms:
            self._observe_marks(cells, lines)
        if "point" in self._forms or "comma" in self._forms:
            self._numbers += len(cells)
            return
        # Labels are often whole numbers but seldom fractions, so one cell in ten of those is enough.
        self._numbers += (
            matches(cells, _MEANT_AS_NUMBER).true_count + 4 * matches(cells, _FRACTION).true_count
        )
        self._remember("word", pc.invert(matches(cells, NUMBER)), cells, lines)

    def _observe_marks(self, cells: pa.Array, lines: np.ndarray) -> None:
        self._only_grouped = self._only_grouped and _all_match(cells, _GROUPED)
        for mark in "." if "point" in self._forms else ".,":
            if mark not in self._first:
                self._remember(mark, pc.match_substring(cells, mark), cells, lines)

    def _remember(self, what: str, found: pa.Array, cells: pa.Array, lines: np.ndarray) -> None:
        if (row := pc.index(found, True).as_py()) >= 0:
            self._first.setdefault(what, (int(lines[row]), cells[row].as_py()))

    def settle(self, *, decimal_comma: bool) -> None:
        """Choose the kind. `decimal_comma` says that other columns of the file are known to use one."""
        if self.role == "verbatim" or (self.role in ("label", "lossless") and not self._filled):
            return
        forms = [form for form in self._forms if form != "digits" or self.role != "number"]
        if not forms:
            self._refuse_stray_cells()
            return
        # Digits that are no int64 have leading zeros or are very long: they are labels.
        self.kind = "point" if not self._filled else "text" if forms[0] == "digits" else forms[0]
        mark = {"point": ".", "comma": ","}.get(self.kind)
        if self._only_grouped and mark in self._first and decimal_comma == (mark == "."):
            raise self._mistake(
                mark,
                f"where {mark!r} could mark either decimals or thousands",
                "Save the table with one decimal mark, a point, and no thousands separator.",
            )

    def _refuse_stray_cells(self) -> None:
        if self.role in ("label", "lossless") or (self.role == "auto" and 2 * self._numbers < self._filled):
            return
        if "word" not in self._first:
            line, value = self._first["."]
            raise self._mistake(",", f"but line {line} has {value!r}", "Use one decimal mark throughout.")
        remedy = (
            "Write a plain number or leave the cell empty; if the line is no data (units, a note), delete it."
        )
        if self.role == "auto":
            remedy += " If the column holds labels, list it under `categories`."
        raise self._mistake("word", "which is not a number", remedy)

    def _mistake(self, what: str, cause: str, remedy: str) -> ProBotError:
        line, value = self._first[what]
        return ProBotError(f"Line {line} has {value[:60]!r} in column {self.name!r}, {cause}. {remedy}")

    def convert(self, cells: pa.Array) -> pa.Array:
        """Return one block of cells as the settled kind, with nulls for gaps."""
        if self.kind == "text":
            return _verbatim(cells) if self.role in ("lossless", "verbatim") else _words(cells)
        cells = _numerals(cells)
        if self.kind == "boolean":
            return pc.equal(pc.utf8_lower(cells), "true")
        if self.kind == "comma":
            cells = pc.replace_substring(cells, ",", ".")
        return cells.cast(pa.int64() if self.kind == "whole" else pa.float64())
