"""Regions of the inputs, as named sets of rows. They never depend on the truths' values."""

from typing import Any

import numpy as np
import pandas as pd

from probot_lib.columns.geometry import fit_space, k_means, squared_distances, usable_columns
from probot_lib.columns.matching import Table, as_frame, match
from probot_lib.errors import ProBotError
from probot_lib.predictive.streams import stream

Regions = dict[str, np.ndarray]
FEWEST_ROWS = 20
_MOST_REGIONS = 100  # of each kind
_MOST_CLUSTERED = 5000


def find_regions(
    pits: pd.DataFrame,
    x: Table | None,
    group: Any = None,
    *,
    clusters: int = 6,
    neighbours: float = 0.2,
    seed: int | None = 0,
) -> Regions:
    """The groups, then the neighbourhoods, among the rows that have a PIT."""
    if not (0 <= clusters <= _MOST_REGIONS and 0 < neighbours <= 1):
        raise ProBotError(
            f"Expected 0 to {_MOST_REGIONS} clusters and a share of neighbours above 0 and up to 1, "
            f"but got {clusters!r} and {neighbours!r}."
        )
    inputs = pd.DataFrame(index=pits.index) if x is None else as_frame(x, "x")
    if isinstance(group, str):
        if x is None:
            raise ProBotError(f"The group {group!r} names a column, but there is no x. Pass x too.")
        group, inputs = match(inputs, [group])[group], inputs.drop(columns=group)
    for what, rows in (("rows of inputs", inputs), ("group labels", pits if group is None else group)):
        if len(rows) != len(pits):
            raise ProBotError(f"There are {len(pits):,} predictions but {len(rows):,} {what}.")
    tested = np.flatnonzero(pits.notna().any(axis=1))
    regions = {} if group is None else _groups(pd.Series(group).iloc[tested])
    inputs = inputs[usable_columns(inputs)].iloc[tested]
    if clusters and not inputs.empty:
        regions |= _neighbourhoods(inputs, clusters, int(neighbours * len(tested)), seed)
    return {name: tested[rows] for name, rows in regions.items() if len(rows) >= FEWEST_ROWS}


def _groups(labels: pd.Series) -> Regions:
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    largest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_REGIONS]
    return {f"{labels.name or 'group'} = {distinct[code]}": np.flatnonzero(codes == code) for code in largest}


def _neighbourhoods(inputs: pd.DataFrame, clusters: int, count: int, seed: int | None) -> Regions:
    rng = stream(seed, "neighbourhoods")
    order = rng.permutation(len(inputs))  # so that ties in distance fall at random
    points = fit_space(inputs).encode(inputs)[0][order]
    centres = k_means(points[:_MOST_CLUSTERED], clusters, rng)
    nearest = [order[np.argsort(row, kind="stable")[:count]] for row in squared_distances(centres, points)]
    numbers = inputs.select_dtypes("number").astype(float)
    ranks = numbers.rank(pct=True) - 0.5
    return {
        f"part {place}{_whereabouts(numbers.iloc[rows], ranks.iloc[rows])}": np.sort(rows)
        for place, rows in enumerate(nearest, 1)
    }


def _whereabouts(numbers: pd.DataFrame, ranks: pd.DataFrame) -> str:
    """The medians of the two inputs that most set these rows apart."""
    telling = ranks.mean().abs().nlargest(2).index
    return "".join(f", {name} ≈ {numbers[name].median():.3g}" for name in numbers if name in telling)
