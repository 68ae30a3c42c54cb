"""Histograms and coverage curves of ranks, with the bands that a right model stays in."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.plots.mosaic import BAND, BLUE, ORANGE, SOFT, Mosaic, Panel
from probot_lib.plots.scale import UNIT, Scale
from probot_lib.scores.uniformity import ks_band, ks_distance

_LEVELS = np.linspace(0, 1, 201)


def pit_histograms(pits: pd.DataFrame, failures: Mapping[str, str] | None = None) -> Figure:
    """Plot each column's ranks; `failures` gives a word on those that fail."""
    mosaic, cells = Mosaic.holding(pits.shape[1])
    for cell, name in zip(cells, pits, strict=True):
        panel = _histogram_panel(mosaic, cell, ranks := pits[name].dropna().to_numpy(), "PIT")
        panel.title(name, f"KS {ks_distance(ranks):.3f}")
        panel.key({failures[name]: ORANGE} if failures and name in failures else {})
    return mosaic.figure


def tarp_plots(tarps: pd.DataFrame) -> Figure:
    """Plot a row for each column of ranks: its histogram, its coverage curve, and that curve's error."""
    mosaic = Mosaic(tarps.shape[1], 3, (2.35, 1.9), gap=(0.75, 0.8))
    for row, name in enumerate(tarps):
        ranks = np.sort(tarps[name].dropna())
        _histogram_panel(mosaic, (row, 0), ranks, "rank").title(f"By {name}", f"KS {ks_distance(ranks):.3f}")
        covered, band = np.searchsorted(ranks, _LEVELS, side="right") / len(ranks), ks_band(len(ranks))
        _draw_curve(mosaic.panel(row, 1, UNIT, UNIT), covered, _LEVELS, band, "observed coverage")
        errors = 100 * (covered - _LEVELS)
        reach = 1.25 * max(100 * band, np.abs(errors).max())
        panel = mosaic.panel(row, 2, UNIT, Scale(-reach, reach))
        _draw_curve(panel, errors, 0 * _LEVELS, 100 * band, "coverage error (points)")
    return mosaic.figure


def draw_rank_histogram(panel: Panel, ranks: np.ndarray) -> None:
    """Draw the density of the ranks, under the band that holds 99% of a right model's bars."""
    ranks = ranks[~np.isnan(ranks)]
    density, edges = _density(ranks)
    band = 2.576 * np.sqrt((len(density) - 1) / len(ranks))
    panel.bars(edges, density)
    panel.fill([0, 1], 1 - band, 1 + band, SOFT, alpha=0.22)
    panel.guide([0, 1], [1, 1])


def density_scale(ranks: np.ndarray) -> Scale:
    """The vertical scale for `draw_rank_histogram`."""
    return Scale(0, max(2, 1.15 * _density(ranks[~np.isnan(ranks)])[0].max()))


def _density(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.histogram(ranks, int(np.clip(len(ranks) // 20, 5, 20)), (0, 1), density=True)


def _histogram_panel(mosaic: Mosaic, cell: tuple[int, int], ranks: np.ndarray, label: str) -> Panel:
    panel = mosaic.panel(*cell, UNIT, density_scale(ranks))
    draw_rank_histogram(panel, ranks)
    panel.x_axis(label)
    panel.y_axis("" if cell[1] else "density")
    return panel


def _draw_curve(panel: Panel, observed: np.ndarray, ideal: np.ndarray, band: float, label: str) -> None:
    panel.fill(_LEVELS, ideal - band, ideal + band, BAND)
    panel.guide(_LEVELS, ideal)
    panel.line(_LEVELS, observed, BLUE)
    panel.x_axis("promised coverage")
    panel.y_axis(label)
