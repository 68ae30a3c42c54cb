"""Where the training inputs lie, as k-means cells that each have a covariance of their own.

The cells follow a curved surface or separate clusters closely, yet a row costs one small matrix product,
and the model keeps no table of training rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probot_lib.columns.geometry import Points, k_means, nearest, row_blocks, squared_distances
from probot_lib.columns.inputs import NumberInput
from probot_lib.columns.matching import Array
from probot_lib.columns.scalers import Scalers

_MOST_AXES, _MOST_CELLS = 32, 48
_ROWS_AN_AXIS = 12  # in a cell, on average
_THINNEST = 3e-3  # in sds of an input, so that rounding an observation does not flag it
_MOST_GAPS = 0.1


@dataclass(frozen=True, eq=False)
class Chart:
    """The coordinates of the cells: the measured inputs, or random mixtures of them if there are many.

    Attributes:
        columns: The features that are used. Categories and inputs with many gaps are not.
        markers: The features that mark a gap in one of those. A row with a gap has no place.
        axes: (columns, R).
        floor: (R, R), the least covariance of a cell. An input on a grid gets half its step.
    """

    columns: list[int]
    markers: list[int]
    axes: Array
    floor: Array

    @classmethod
    def fit(cls, scalers: Scalers, features: Points, rng: np.random.Generator) -> "Chart":
        columns, markers, start = [], [], 0
        for column in scalers.inputs:
            if isinstance(column, NumberInput) and not (
                column.gaps and features[:, start + 1].mean() > _MOST_GAPS
            ):
                columns.append(start)
                markers += [start + 1] * column.gaps
            start += column.width
        count = len(columns)
        axes = np.eye(count) if count <= _MOST_AXES else rng.normal(size=(count, _MOST_AXES)) / count**0.5
        widths = np.array([max(_THINNEST, _step(features[:, column]) / 2) for column in columns])
        return cls(columns, markers, axes, axes.T * widths**2 @ axes)

    def place(self, features: Points) -> Points:
        """(N, R); NaN for a row with a gap."""
        points = features.take(self.columns, 1)
        if len(self.columns) > _MOST_AXES:
            points = points @ self.axes.astype(points.dtype)
        if self.markers:
            points[features[:, self.markers].any(1)] = np.nan
        return points


@dataclass(frozen=True, eq=False)
class Support:
    """K cells over a chart's R axes. Each score is (N,), higher for a more unusual row, NaN for a gap."""

    chart: Chart
    counts: Array  # (K,)
    centres: Points  # (K, R)
    covariances: Array  # (K, R, R)

    @classmethod
    def fit(cls, chart: Chart, features: Points, rng: np.random.Generator) -> "Support":
        """From the features of rows that have a place."""
        points = chart.place(features)
        count = int(np.clip(len(points) // (_ROWS_AN_AXIS * (points.shape[1] + 1)), 1, _MOST_CELLS))
        cell = nearest(points, k_means(points, count, rng))
        cells = [points[cell == index].astype(float) for index in np.unique(cell)]
        return cls(
            chart,
            np.array([len(rows) for rows in cells], float),
            np.array([rows.mean(0) for rows in cells], np.float32),
            np.array([np.atleast_2d(np.cov(rows.T, ddof=0)) for rows in cells]),
        )

    def distance(self, features: Points) -> Array:
        """The Mahalanobis distance within the nearest cell."""
        points, scores = self.chart.place(features), np.empty(len(features))
        for rows in row_blocks(len(points), len(self.centres) + self.chart.floor.size):
            cell = squared_distances(points[rows], self.centres).argmin(1)
            offsets = points[rows] - self.centres.take(cell, 0)
            whitened = np.einsum("nij,nj->ni", self._whiteners.take(cell, 0), offsets)
            scores[rows] = np.einsum("ni,ni->n", whitened, whitened)
        return np.sqrt(scores)

    def mahalanobis(self, features: Points) -> Array:
        """The Mahalanobis distance from all training rows together."""
        mean = self._shares @ self.centres
        between = (self.centres - mean).T * self._shares @ (self.centres - mean)
        covariance = self._pooled + between + 1e-6 * np.eye(len(mean))
        return np.linalg.norm((self.chart.place(features) - mean) @ _whitener(covariance).T, axis=1)

    def density(self, features: Points) -> Array:
        """-ln of the mean of exp(-|x - row|² / 2) over training rows, taking each cell's rows as normal."""
        points, total = self.chart.place(features), np.full(len(features), -np.inf)
        whiteners = _whitener(self.covariances + np.eye(points.shape[1]))
        for share, centre, whitener in zip(self._shares, self.centres, whiteners, strict=True):
            height = np.log(share) + np.log(whitener.diagonal()).sum()
            own = height - np.square((points - centre) @ whitener.T).sum(1) / 2
            with np.errstate(invalid="ignore"):  # a gap
                total = np.logaddexp(total, own)
        return -total

    @cached_property
    def _shares(self) -> Array:
        return self.counts / self.counts.sum()

    @cached_property
    def _pooled(self) -> Array:
        return np.tensordot(self._shares, self.covariances, 1)

    @cached_property
    def _whiteners(self) -> Points:
        """A cell with few rows for its axes cannot tell its own shape, and leans on that of the others."""
        own = (self.counts**2 / (self.counts**2 + (2 * len(self._pooled)) ** 2))[:, None, None]
        return _whitener(own * self.covariances + (1 - own) * self._pooled + self.chart.floor).astype("f4")


def _whitener(covariance: Array) -> Array:
    return np.linalg.inv(np.linalg.cholesky(covariance))


def _step(values: Points) -> float:
    steps = np.diff(np.unique(values))
    return float(np.median(steps)) if len(steps) else 0.0
