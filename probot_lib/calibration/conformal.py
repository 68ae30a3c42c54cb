"""Conformal regions: boxes whose coverage is guaranteed for rows exchangeable with the calibration rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probot_lib.arguments import check_choice, check_level
from probot_lib.columns.inputs import CategoryInput, fit_category
from probot_lib.columns.matching import Array, Flags, Table
from probot_lib.errors import ProBotError
from probot_lib.predictive.prediction import Prediction, plain_fields
from probot_lib.scores.intervals import central_interval

Method = Literal["split", "normalised", "cqr"]


def conformal_quantile(scores: Array, level: float) -> float:
    """The ⌈(n + 1)·level⌉-th smallest of the n scores that are not NaN, or infinity if there is none such.

    >>> conformal_quantile(np.arange(1.0, 101), 0.9), conformal_quantile(np.arange(8.0), 0.9)
    (91.0, inf)
    """
    ordered = np.sort(scores[~np.isnan(scores)])
    rank = max(1, math.ceil(round((len(ordered) + 1) * level, 8)))
    return float(ordered[rank - 1]) if rank <= len(ordered) else math.inf


def conformalize(
    pred: Prediction,
    y: Table,
    *,
    level: float = 0.9,
    method: Method = "normalised",
    groups: ArrayLike | None = None,
    joint: bool = True,
) -> "Conformal":
    """Find how far regions must reach, on rows that the model has never seen.

    Args:
        method: "split" gives mean ± a constant, "normalised" mean ± a multiple of the sd, and "cqr" moves
            both ends of the central interval by a constant (Romano et al., 2019).
        groups: A label for each row. The level then holds within each group.
        joint: The level holds for all targets together; otherwise for each alone.
    """
    check_level(level)
    check_choice(method, get_args(Method), "conformal method")
    truth = np.where(pred.constant, np.nan, pred.align(y))
    # A typical sd for each target lets unlike targets share one score.
    typical = pd.DataFrame(pred.sd).median().to_numpy()
    scale = np.where(typical > 0, typical, 1)
    low, high, unit = _core(pred, method, level, scale)
    scores = np.maximum(low - truth, truth - high) / unit
    if joint:
        scores[:] = np.fmax.reduce(scores, axis=1, keepdims=True)
    labels = [] if groups is None else fit_category(_labels(groups, len(pred))).levels
    places = _places(labels, groups, len(pred))
    # The last row serves groups that calibration never saw.
    parts = [scores[places == place] for place in (*range(max(len(labels), 1)), -2)]
    reach = np.array([[conformal_quantile(column, level) for column in part.T] for part in parts])
    return Conformal(method, float(level), scale, reach, labels)


@dataclass(frozen=True, eq=False)
class Conformal:
    """What `conformalize` found: the threshold `reach` of each group and target."""

    method: Method
    level: float
    scale: Array
    reach: Array
    labels: list[str]

    def apply(self, pred: Prediction, groups: ArrayLike | None = None) -> "Region":
        """Add the regions to a prediction from the same source."""
        if len(pred.names) != len(self.scale):
            raise ProBotError(f"These regions are for {len(self.scale)} targets, not {len(pred.names)}.")
        known = groups is not None or not self.labels
        reach = self.reach[_places(self.labels, groups, len(pred))] + (0 if known else np.nan)
        return Region(**plain_fields(pred), conformal=self, reach=reach)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Region(Prediction):
    """A prediction with a conformal box for each row. The distribution itself is as it was."""

    conformal: Conformal
    reach: Array
    _per_row: ClassVar[tuple[str, ...]] = (*Prediction._per_row, "reach")

    @property
    def lower(self) -> Array:
        """(N, D)."""
        return self._ends[0].copy()

    @property
    def upper(self) -> Array:
        """(N, D)."""
        return self._ends[1].copy()

    def covers(self, y: Table) -> Flags:
        """Whether each target's interval holds its truth, (N, D); False where there is no truth."""
        truth = self.align(y)
        return (self._ends[0] <= truth) & (truth <= self._ends[1])

    def contains(self, y: Table) -> Flags:
        """Whether each row's box holds all the truths that the row has, (N,); False if it has none."""
        tested = ~np.isnan(self.align(y)) & ~self.constant
        return (self.covers(y) & tested).sum(1) == tested.sum(1).clip(min=1)

    @cached_property
    def _ends(self) -> Array:
        if np.isnan(self.reach).any():
            raise ProBotError("These regions were made by group. Give the group of each row too.")
        low, high, unit = _core(self, self.conformal.method, self.conformal.level, self.conformal.scale)
        reach = np.where(self.constant, 0, self.reach) * unit
        ends = np.stack([low - reach, high + reach])
        for d, warp in enumerate(self.recording.warps):  # no truth lies past a bound
            ends[..., d] = ends[..., d].clip(max(warp.low, 0) if warp.log else warp.low, warp.high)
        return ends


def _core(pred: Prediction, method: Method, level: float, scale: Array) -> tuple[Array, Array, Array]:
    """The ends that a region grows from, and the unit that it grows in."""
    if method == "cqr":
        return *central_interval(pred, level), scale
    return pred.mean, pred.mean, np.maximum(pred.sd, 1e-12 * scale) if method == "normalised" else scale


def _labels(groups: ArrayLike, rows: int) -> pd.Series:
    labels = pd.Series(np.asarray(groups).ravel(), name="group")
    if len(labels) != rows:
        raise ProBotError(f"There are {rows:,} rows but {len(labels):,} group labels. Give one a row.")
    return labels


def _places(labels: list[str], groups: ArrayLike | None, rows: int) -> np.ndarray:
    """Each row's place among the labels, or -1."""
    if groups is None or not labels:
        return np.zeros(rows, int)
    encoded = CategoryInput(name="group", levels=labels).encode(_labels(groups, rows))
    return np.where(encoded.unknown, -1, np.argmax(encoded.features, axis=0))
