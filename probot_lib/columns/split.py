"""Dividing rows between training, validation, calibration and testing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from probot_lib.arguments import check_whole
from probot_lib.errors import ProBotError

Indices = NDArray[np.intp]
_STREAM = 0x5B17  # keeps the shuffle apart from data that was made with the same seed
_FEWEST_TO_CALIBRATE = 200  # a repair from fewer rows adds more noise than it removes


@dataclass(frozen=True)
class Split:
    """Row indices. No row, and no group, is in two parts."""

    train: Indices
    validation: Indices
    calibration: Indices
    test: Indices


def split_rows(n_rows: int, *, seed: int, groups: ArrayLike | None = None, test: float = 0.0) -> Split:
    """Shuffle rows, or whole groups, into parts.

    Args:
        groups: A label for each row. A row with no label is a group of its own.
        test: The share of rows that is kept for testing.
    """
    check_whole(seed, 0, "seed")
    labels = np.arange(n_rows) if groups is None else _group_numbers(groups, n_rows)
    sizes = np.bincount(labels)
    order = np.random.default_rng([seed, _STREAM]).permutation(len(sizes))
    wanted = _held_out_sizes(n_rows, test)
    if len(sizes) <= np.count_nonzero(wanted) + (groups is None):
        unit = "rows" if groups is None else "groups"
        raise ProBotError(
            f"{len(sizes)} {unit} (n_samples={n_rows}) are too few to hold any out. Bring more {unit}."
        )
    parts = []
    for place, size in enumerate(wanted):
        spare = len(order) - 1 - np.count_nonzero(wanted[place + 1 :])
        count = min(spare, 1 + int(np.abs(np.cumsum(sizes[order]) - size).argmin())) if size else 0
        parts.append(np.flatnonzero(np.isin(labels, order[:count])))
        order = order[count:]
    test_rows, validation, calibration = parts
    return Split(np.flatnonzero(np.isin(labels, order)), validation, calibration, test_rows)


def _held_out_sizes(n_rows: int, test_share: float) -> list[int]:
    test = int(np.ceil(n_rows * test_share))
    rest = n_rows - test
    validation = max(1, round(min(0.1 * rest, max(500, 0.03 * rest), 10_000)))
    calibration = round(min(rest * np.clip(rest * 1.5e-6, 0.05, 0.15), 50_000))
    return [test, validation, calibration if calibration >= _FEWEST_TO_CALIBRATE else 0]


def _group_numbers(groups: ArrayLike, n_rows: int) -> Indices:
    labels, names = pd.factorize(np.asarray(groups).ravel())
    if len(labels) != n_rows:
        raise ProBotError(f"There are {n_rows:,} rows but {len(labels):,} group labels. Give one a row.")
    labels[labels < 0] = len(names) + np.arange(np.count_nonzero(labels < 0))
    return labels
