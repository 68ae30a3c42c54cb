"""Read what a simulator returned as a block of numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_ONE_ROW_A_CALL = "If the simulator takes one row a call, set vectorized = false."


def read_outputs(result: Any, rows: int | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the outputs as (N, Q) floats, and their names if they have any.

    Args:
        result: An array, a DataFrame, or a mapping from names to columns.
        rows: How many rows the call was given; None for one row a call, (P,).

    Raises:
        ValueError: It is no such block. The message says what it is and what to do.
    """
    if not (
        isinstance(result, Mapping) or hasattr(result, "columns") or (rows is None and _is_series(result))
    ):
        return _as_block(_as_numbers(result), rows), ()
    columns = [(label, _as_block(_as_numbers(column), rows)) for label, column in result.items()]
    if not columns:
        return read_outputs(None, rows)
    for label, column in columns:
        if column.shape[1] != 1:
            raise ValueError(f"{label!r} has {column.shape[1]} values a row. Give each value its own name.")
    names = tuple(str(label) for label, _ in columns)
    if len(set(names)) < len(names):
        raise ValueError(f"The outputs {names} repeat a name. Give each its own.")
    numbered = names == tuple(map(str, range(len(names))))  # pandas' default labels
    return np.hstack([column for _, column in columns]), () if numbered else names


def _is_series(result: Any) -> bool:
    return hasattr(result, "items")


def _as_numbers(result: Any) -> np.ndarray:
    if np.iscomplexobj(result):
        raise ValueError("The outputs are complex. Return the real and imaginary parts as separate columns.")
    if np.ma.isMaskedArray(result):
        return np.ma.filled(result.astype(float), np.nan)
    return np.asarray(result, dtype=float).copy()  # the simulator may reuse its buffer


def _as_block(values: np.ndarray, rows: int | None) -> np.ndarray:
    if not values.size or (values.ndim == 0 and np.isnan(values)):  # None, NaN or [] for a call that gave up
        return np.full((rows or 1, 1), np.nan)
    if rows in (None, 1) and values.ndim <= 1:
        return values.reshape(1, -1)
    if values.ndim in (1, 2) and len(values) == (rows or 1):
        return values.reshape(len(values), -1)
    if rows is None:
        raise ValueError(
            f"The shape is {values.shape}, but one row a call needs (Q,). Flatten it with .ravel()."
        )
    remedy = _ONE_ROW_A_CALL
    if values.ndim > 2:
        remedy = "Flatten each row with .reshape(len(theta), -1)."
    elif values.ndim == 2 and values.shape[1] == rows:
        remedy = "Transpose it, or build it with np.column_stack."
    raise ValueError(f"The shape is {values.shape}, but {rows} rows of parameters need ({rows}, Q). {remedy}")
