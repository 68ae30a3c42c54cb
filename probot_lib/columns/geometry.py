"""Rows as points: a standardised space for any table, distances in it, and k-means."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from probot_lib.columns.inputs import CategoryInput, NumberInput, fit_category, fit_number
from probot_lib.columns.matching import Table, as_frame, as_numbers
from probot_lib.columns.scalers import Scalers
from probot_lib.columns.selection import label_kind
from probot_lib.errors import ProBotError

Points = NDArray[np.floating]
_BLOCK_VALUES = 2**18  # small enough to stay in the processor's cache
_ROUNDS, _SLICES = 10, 8


def fit_space(x: Table) -> Scalers:
    """Transforms that standardise the columns of `x` as a model's inputs would be."""
    frame = as_frame(x, "x")
    if not (names := usable_columns(frame)):
        raise ProBotError("No input varies, other than identifiers and dates. Give one that does.")
    return Scalers(offered=list(frame), inputs=[_fit_column(frame[name]) for name in names], targets=[])


def usable_columns(frame: pd.DataFrame) -> list[str]:
    """Those in which rows can be near to or far from each other."""
    return [
        name for name, column in frame.items() if column.nunique(dropna=False) > 1 and not label_kind(column)
    ]


def _fit_column(column: pd.Series) -> NumberInput | CategoryInput:
    if not pd.api.types.is_numeric_dtype(column):
        return fit_category(column)
    return fit_number(str(column.name), as_numbers(column), [], log=False, scaling="auto")


def row_blocks(rows: int, values_per_row: int) -> list[slice]:
    """Slices that bound the memory of work on each row; at least one."""
    size = max(8, _BLOCK_VALUES // max(values_per_row, 1))
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def squared_distances(points: Points, others: Points) -> Points:
    """(N, M), in the precision of the arguments."""
    # Torch's product, unlike NumPy's, keeps to the threads that the caller allows.
    squares = torch.mm(torch.from_numpy(-2 * points), torch.from_numpy(others.T)).numpy()
    squares += np.einsum("ij,ij->i", others, others)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    return squares


def nearest(points: Points, centres: Points) -> NDArray[np.intp]:
    """The index of each point's nearest centre."""
    blocks = row_blocks(len(points), len(centres))
    return np.concatenate([squared_distances(points[rows], centres).argmin(1) for rows in blocks])


def k_means(points: Points, count: int, rng: np.random.Generator) -> Points:
    """At most `count` centres by Lloyd's rule, in the order of their first coordinate."""
    centres = np.unique(points[rng.permutation(len(points))[: 20 * count]], axis=0)
    centres = centres[rng.permutation(len(centres))[:count]]
    for _ in range(_ROUNDS):
        centres = (
            pd.DataFrame(points).groupby(nearest(points, centres)).mean().to_numpy(points.dtype, copy=True)
        )
    return centres[np.argsort(centres[:, 0])]


def relevance(points: Points, outcomes: Points) -> Points:
    """How much (N, M) outcomes differ between equal slices along each axis, (F,); about 0 by chance alone."""
    table = pd.DataFrame(outcomes, dtype=float)
    table = ((table - table.mean()) / table.std()).fillna(0)
    found = []
    for axis in points.T:
        slices = table.groupby(np.ceil(_SLICES * pd.Series(axis).rank(pct=True).fillna(0)))
        sizes = slices.size().to_numpy()
        found.append((slices.mean().to_numpy() ** 2).mean(1) @ sizes - (len(sizes) - 1))
    return np.array(found)
