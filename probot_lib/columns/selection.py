"""Which columns of a table can serve as inputs."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from probot_lib.limits import MAX_CATEGORIES

_ID_NAME = re.compile(
    r"(^|[\W_])(id|idx|key|uuid)$|^id[\W_]|^(obj|object|source|spec|row)id$|^(index|row|no\.?|unnamed: \d+)$",
    re.I,
)
_CAMEL_ID = re.compile(r"[a-z](Id|ID)$")
_DATE_NAME = re.compile(r"(^|[\W_])(date|datetime|timestamp)($|[\W_])", re.I)
_DATE_TEXT = (
    r"\s*(\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}|\d{1,2}:\d\d)"
)


def default_inputs(
    table: pd.DataFrame, targets: Sequence[str], exclude: Iterable[str] = ()
) -> tuple[list[str], dict[str, str]]:
    """The usable columns other than `targets` and `exclude`, and why each of the rest is left out."""
    others = [name for name in table.columns if name not in {*targets, *exclude}]
    reasons = {
        name: "row numbers" if len(others) > 1 and _counts_rows(table[name]) else label_kind(table[name])
        for name in others
    }
    return [name for name in others if not reasons[name]], {name: why for name, why in reasons.items() if why}


def label_kind(column: pd.Series) -> str | None:
    """Say so if the column labels rows instead of measuring them. A network would only memorise it."""
    name, values = str(column.name), column.dropna()
    if values.empty:
        return None
    if _holds_dates(name, values):
        return "dates"
    named_so = bool(_ID_NAME.search(name) or _CAMEL_ID.search(name))
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(dtype=np.float64)
        whole = bool((numbers == np.rint(numbers)).all())
        serial = pd.api.types.is_integer_dtype(values) and 1e6 < numbers.min() > 0.9 * numbers.max()
        return "identifiers" if (named_so and whole) or (serial and values.is_unique) else None
    distinct = values.astype(str).nunique()
    free_text = distinct > min(MAX_CATEGORIES, max(20, len(values) / 2)) and not mostly_numbers(values)
    return "identifiers or free text" if named_so or free_text else None


def mostly_numbers(column: pd.Series) -> bool:
    """Whether a column that is not typed as numbers is one all the same, perhaps with stray words."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return bool(
        pd.to_numeric(column.dropna().iloc[:10_000].astype(str), errors="coerce").notna().mean() > 0.8
    )


def _holds_dates(name: str, values: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(values):
        return bool(_DATE_NAME.search(name))
    return bool(values.iloc[:1000].astype(str).str.match(_DATE_TEXT).mean() > 0.8)


def _counts_rows(column: pd.Series) -> bool:
    return (
        pd.api.types.is_integer_dtype(column)
        and len(column) > 20
        and column.iloc[0] in (0, 1)
        and bool((column.diff().iloc[1:] == 1).all())
    )
