"""Corner plots: each column's histogram on the diagonal, and each pair's density below it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from probot_lib.plots.calibration import density_scale, draw_rank_histogram
from probot_lib.plots.mosaic import BLUE, ORANGE, PALE_BLUE, Mosaic, Panel
from probot_lib.plots.scale import UNIT, Scale

_SCATTER_ROWS = 1000  # up to here, points show more than a density does
_LEVELS = np.linspace(0, 1, 256)
_DENSITY = LinearSegmentedColormap.from_list("", ["white", PALE_BLUE, BLUE, "#0d2b4a"])(_LEVELS, bytes=True)
_EXCESS = LinearSegmentedColormap.from_list("", [BLUE, "white", ORANGE])(_LEVELS, bytes=True)
_FULL_COLOUR = 6  # standard errors


def corner(table: pd.DataFrame, truth: pd.Series | None = None) -> Figure:
    """Plot the rows of a table, and mark `truth` among them."""
    marks = np.full(table.shape[1], np.nan) if truth is None else truth[table.columns].to_numpy(float)
    values = table.to_numpy(float).T
    scales = [_scale(column, mark) for column, mark in zip(values, marks, strict=True)]
    places = [scale.fraction(column) for scale, column in zip(scales, values, strict=True)]
    bins = int(np.clip(len(table) ** 0.5, 8, 30 if len(scales) > 4 else 60))
    mosaic = _mosaic(len(scales))
    for row, column, panel in _panels(mosaic, list(table), scales):
        plain = replace(panel, x=UNIT, y=UNIT)
        if row == column:
            counts, edges = np.histogram(places[row], min(bins, 40), (0, 1))
            plain.bars(edges, counts / max(1.1 * counts.max(), 1))
        elif len(table) <= _SCATTER_ROWS:
            plain.points(places[column], places[row], BLUE, 2 if len(scales) > 4 else 3)
        else:
            counts = _count(places[column], places[row], bins)
            panel.image(_shade(_DENSITY, (counts / max(counts.max(), 1)) ** 0.7))
        if truth is not None:
            plain.line(scales[column].fraction([marks[column]] * 2), [0, 1], ORANGE, 1)
            if row != column:
                plain.line([0, 1], scales[row].fraction([marks[row]] * 2), ORANGE, 1)
    return mosaic.figure


def pit_corner(pits: pd.DataFrame) -> Figure:
    """Plot PIT values in pairs, coloured by how far each cell's count lies from an even spread."""
    values, bins = pits.to_numpy().T, int(np.clip((len(pits) / 20) ** 0.5, 3, 12))
    mosaic = _mosaic(len(values))
    for row, column, panel in _panels(mosaic, list(pits), [UNIT] * len(values)):
        if row == column:
            draw_rank_histogram(replace(panel, y=density_scale(values[row])), values[row])
        else:
            counts = _count(values[column], values[row], bins)
            excess = 2 * (np.sqrt(counts) - np.sqrt(counts.mean()))  # about N(0, 1) for Poisson counts
            panel.image(_shade(_EXCESS, 0.5 + excess / max(_FULL_COLOUR, np.abs(excess).max()) / 2))
    return mosaic.figure


def _mosaic(count: int) -> Mosaic:
    side = min(2.6, 8.6 / count - 0.08)
    return Mosaic(count, count, (side if count > 1 else 4.2, side), gap=(0.08, 0.08))


def _panels(mosaic: Mosaic, names: list[str], scales: list[Scale]) -> Iterator[tuple[int, int, Panel]]:
    """The lower triangle, labelled along its outer edges."""
    for column, row in combinations_with_replacement(range(len(names)), 2):
        panel = mosaic.panel(row, column, scales[column], scales[row])
        if row == len(names) - 1:
            panel.x_axis(names[column])
        if row == column:
            panel.title(names[row] if row < len(names) - 1 else "")
        elif column == 0:
            panel.y_axis(names[row])
        yield row, column, panel


def _scale(values: np.ndarray, mark: float) -> Scale:
    """Leave out the wildest values, but never the mark."""
    bulk = Scale.around(values, trim=0.001)
    if np.isnan(mark) or bulk.low < mark < bulk.high:
        return bulk
    return Scale.around([bulk.low, bulk.high, mark], log=bulk.log)


def _count(x: np.ndarray, y: np.ndarray, bins: int) -> np.ndarray:
    inside = (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)
    column, row = ((places[inside] * bins).astype(int).clip(max=bins - 1) for places in (x, y))
    return np.bincount(column * bins + row, minlength=bins**2).reshape(bins, bins)


def _shade(palette: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return palette[(levels * (len(palette) - 1)).round().astype(int)]
