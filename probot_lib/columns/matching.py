"""Users' tables, arrays and lists as DataFrames with known column names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from probot_lib.errors import ProBotError, suggest

Table = Any  # a DataFrame, Series or dict of columns (by name), or anything array-like (by position)
Array = NDArray[np.float64]
Flags = NDArray[np.bool_]
ColumnLike: TypeAlias = pd.Series | NDArray[Any]  # an array holds numbers


def default_names(prefix: str, count: int) -> list[str]:
    """x0, x1, …; a lone column is just x."""
    return [prefix] if count == 1 else [f"{prefix}{i}" for i in range(count)]


def as_frame(table: Table, prefix: str) -> pd.DataFrame:
    """Keep the table's own column names, or number the columns of an array."""
    if (frame := _named(table)) is not None:
        return frame.set_axis(_distinct_names(frame), axis=1)
    values = _positional(table)
    values = values[:, None] if values.ndim == 1 else values
    return pd.DataFrame(values, columns=default_names(prefix, values.shape[1])).infer_objects()


def match(table: Table, names: Sequence[str], needed: Sequence[str] | None = None) -> pd.DataFrame:
    """The `needed` columns (all of `names` by default): by name from a table, by position from an array.

    A flat array is one row if there are several names, and one column if there is one.
    """
    needed = list(names if needed is None else needed)
    table, places = _locate(table, names, needed)
    return pd.DataFrame(table, copy=False).take(places, axis=1).set_axis(needed, axis=1)


def match_columns(table: Table, names: Sequence[str], needed: Sequence[str]) -> list[ColumnLike]:
    """The columns that `match` would join. A new table costs more than a network does for a few rows."""
    table, places = _locate(table, names, needed)
    if isinstance(table, np.ndarray) or all(kind == np.float64 for kind in table.dtypes.tolist()):
        values = table if isinstance(table, np.ndarray) else table.to_numpy()
        return [values[:, place] for place in places]
    labels = table.columns.tolist()
    return [table[labels[place]] for place in places]


def as_numbers(column: ColumnLike) -> Array:
    """A column as float64, with NaN for gaps."""
    if isinstance(column, np.ndarray):
        return column.astype(np.float64, copy=False)
    if not pd.api.types.is_numeric_dtype(column.dtype):
        parsed = pd.to_numeric(column.astype("string"), errors="coerce")
        if len(words := column[parsed.isna() & column.notna()]):
            raise ProBotError(
                f"Column {column.name!r} must hold numbers, but {len(words):,} of its values do not, "
                f"such as {str(words.iloc[0])[:40]!r}. Correct them, leave them empty, "
                "or name an input that holds labels under `categories`."
            )
        column = parsed
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def as_matrix(frame: pd.DataFrame) -> Array:
    """All columns as an (N, D) float64 array."""
    return np.column_stack([as_numbers(column) for _, column in frame.items()])


def for_targets(values: Table, names: Sequence[str]) -> Array:
    """Numbers to broadcast with (N, D) values: by name if they are labelled so, or else as given."""
    labels = values.keys() if isinstance(values, Mapping | pd.Series | pd.DataFrame) else ()
    if isinstance(values, Mapping) or (len(labels) == len(names) and set(map(str, labels)) == set(names)):
        return as_matrix(match(dict(values), names))
    return np.asarray(values, dtype=np.float64)


def broadcast(values: Array, shape: tuple[int, ...], what: str) -> Array:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ProBotError(f"The {what} have shape {values.shape}, which does not fit {shape}.") from None


def checked_weights(weights: ArrayLike | None, rows: int) -> Array:
    values = np.ones(rows) if weights is None else np.asarray(weights, dtype=np.float64)
    if values.shape != (rows,):
        raise ProBotError(
            f"There are {rows:,} rows, but the weights have shape {values.shape}. Give one a row."
        )
    if count := np.count_nonzero(~((values >= 0) & (values < np.inf))):
        raise ProBotError(f"{count:,} weights are negative, infinite or missing. Use 0 to leave a row out.")
    return values


def is_named(table: Table) -> bool:
    return _named(table) is not None


def _named(table: Table) -> pd.DataFrame | None:
    if isinstance(table, Mapping):
        table = _from_columns(table)
    if isinstance(table, pd.Series) and table.name is not None:
        table = table.to_frame()
    if not isinstance(table, pd.DataFrame) or isinstance(table.columns, pd.RangeIndex):
        return None
    return table


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """A single value serves every row."""
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    lengths = {name: len(values) for name, values in arrays.items() if values.ndim}
    if len(set(lengths.values())) > 1:
        raise ProBotError(f"The columns differ in length: {lengths}. Give each one value a row.")
    rows = max(lengths.values(), default=1)
    return pd.DataFrame({name: each if each.ndim else each.repeat(rows) for name, each in arrays.items()})


def _distinct_names(frame: pd.DataFrame) -> list[str]:
    names = [str(name) for name in frame.columns.tolist()]
    if len(set(names)) < len(names):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise ProBotError(f"Two columns are named {twice!r}. Rename one.")
    return names


def _locate(table: Table, names: Sequence[str], needed: Sequence[str]) -> tuple[Any, list[int]]:
    """The table as a DataFrame or a matrix of numbers, and the place of each needed column in it."""
    if isinstance(table, pd.Series) and table.name not in needed:
        table = table.to_frame().T.infer_objects() if set(needed) <= set(table.index) else table.to_numpy()
    if (found := _named(table)) is None:
        found = _by_position(table, names)
    else:
        names = _distinct_names(found)
    places = {name: place for place, name in enumerate(names)}
    for name in needed:
        if name not in places:
            raise ProBotError(f"The table has no column {name!r}. {suggest(name, names)}")
    return found, [places[name] for name in needed]


def _by_position(table: Table, names: Sequence[str]) -> Any:
    values = _positional(table)
    values = values.reshape((-1, 1) if len(names) == 1 else (1, -1)) if values.ndim == 1 else values
    if values.shape[1] != len(names):
        shown = ", ".join(names[:10]) + (", …" if len(names) > 10 else "")
        raise ProBotError(f"Expected {len(names)} columns ({shown}), but got shape {np.shape(table)}.")
    return values if values.dtype.kind in "fiub" else pd.DataFrame(values, columns=names).infer_objects()


def _positional(table: Table) -> NDArray[Any]:
    values = np.atleast_1d(np.asarray(table))
    if values.ndim > 2:
        raise ProBotError(
            f"Expected rows and columns, but got shape {values.shape}. Reshape it to (rows, -1)."
        )
    return values
