"""Where in the prior a simulator fails, as boxes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

Box = dict[str, tuple[float, float]]

_MOST_LEAVES = 64


@dataclass(frozen=True)
class Region:
    """A box of parameters, with how many of the rows inside it failed. It is open where it names no limit."""

    box: Box
    failed: int
    rows: int

    def __str__(self) -> str:
        return " and ".join(_describe(name, *limits) for name, limits in self.box.items()) or "anywhere"


def failure_regions(theta: pd.DataFrame, failed: np.ndarray) -> list[Region]:
    """Find the boxes in which failures are denser than on average, those with the most failures first.

    A decision tree proposes cuts, and a cut stays only if it saves more bits in listing the failures than
    naming it costs. So failures that strike at random give no region.

    Args:
        theta: The parameters of all rows that were tried, (N, P).
        failed: Which of them failed, (N,).

    >>> theta = pd.DataFrame({"u": np.linspace(0, 1, 101)})
    >>> [str(region) for region in failure_regions(theta, theta.u > 0.8)]
    ['u > 0.805']
    """
    failed = np.asarray(failed, dtype=bool)
    if failed.all() or not failed.any():
        return []
    from sklearn.tree import DecisionTreeClassifier  # a second to import, and most simulators never fail

    bits_per_cut = math.log2(theta.size) + 4
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=_MOST_LEAVES, ccp_alpha=bits_per_cut / len(theta), random_state=0
    )
    ranks = theta.rank(method="dense").to_numpy()  # the tree works in float32, which units could defeat
    leaves = _leaves(tree.fit(ranks, failed).tree_, theta, ranks, np.arange(len(theta)), 0, {})
    regions = [Region(box, int(failed[rows].sum()), len(rows)) for box, rows in leaves]
    dense = [region for region in regions if region.failed * len(failed) > failed.sum() * region.rows]
    return sorted(dense, key=lambda region: -region.failed)


def failing_boxes(regions: list[Region]) -> list[Box]:
    """Return the boxes in which most rows failed, for `Model.excluding`."""
    return [region.box for region in regions if region.failed * 2 > region.rows]


def _leaves(
    tree: Any, theta: pd.DataFrame, ranks: np.ndarray, rows: np.ndarray, node: int, box: Box
) -> Iterator[tuple[Box, np.ndarray]]:
    if tree.children_left[node] < 0:
        yield box, rows
        return
    column = tree.feature[node]
    name, values = str(theta.columns[column]), theta.iloc[:, column].to_numpy()
    is_below = ranks[rows, column] <= tree.threshold[node]
    below, above = rows[is_below], rows[~is_below]
    cut = float(values[below].max() + values[above].min()) / 2
    low, high = box.get(name, (-math.inf, math.inf))
    yield from _leaves(tree, theta, ranks, below, tree.children_left[node], box | {name: (low, cut)})
    yield from _leaves(tree, theta, ranks, above, tree.children_right[node], box | {name: (cut, high)})


def _describe(name: str, low: float, high: float) -> str:
    if math.isinf(low):
        return f"{name} < {high:.4g}"
    return f"{name} > {low:.4g}" if math.isinf(high) else f"{low:.4g} < {name} < {high:.4g}"
