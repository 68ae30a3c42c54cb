"""Reliability curves and PIT densities, overall and by region, and where the intervals miss."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.columns.geometry import relevance
from probot_lib.diagnostics.local import LocalPit
from probot_lib.plots.mosaic import BAND, BLUE, INK, ORANGE, PALE_BLUE, RULE, Mosaic, Panel, segments
from probot_lib.plots.scale import UNIT, Scale
from probot_lib.scores.uniformity import LEVEL, central_levels, ks_band, ks_distance

MOST_REGIONS = 6
_COLOURS = (BLUE, ORANGE, "#1a7f55", "#8e5bb5", "#b8860b", "#c2457e")
_LEVELS = np.linspace(0, 1, 101)
_MOST_POINTS = 3000


def reliability_curves(pits: pd.DataFrame, before: pd.DataFrame | None = None) -> Figure:
    """Plot the share of truths below each quantile, with that `before` a recalibration."""
    mosaic, cells = Mosaic.holding(pits.shape[1])
    for cell, name in zip(cells, pits, strict=True):
        ranks = pits[name].dropna().to_numpy()
        panel, note = _reliability_panel(mosaic, cell, len(ranks)), f"{ks_distance(ranks):.3f}"
        if before is not None:
            earlier = before[name].dropna().to_numpy()
            panel.line(_LEVELS, _share_below(earlier), ORANGE)
            note = f"{ks_distance(earlier):.3f} → {note}"
        panel.line(_LEVELS, _share_below(ranks), BLUE)
        panel.title(name, f"KS {note}")
    return mosaic.figure


def local_pit_plots(local: LocalPit, names: list[str]) -> Figure:
    """Plot a row for each target: densities, reliability curves and coverages of its worst regions."""
    mosaic = Mosaic(len(names), 3, (2.35, 2.1), gap=(0.7, 0.8))
    for row, name in enumerate(names):
        tests = local.ranked[local.ranked["target"] == name][:MOST_REGIONS].sort_index()
        curves = dict(zip(_COLOURS, (local.ranks(region, name) for region in tests["region"]), strict=False))
        curves[INK] = local.pits[name].dropna().to_numpy()
        densities = {colour: _density(ranks) for colour, ranks in curves.items()}
        panel = mosaic.panel(row, 0, UNIT, Scale(0, max(2, 1.1 * np.max(list(densities.values())))))
        reliability = _reliability_panel(mosaic, (row, 1), tests["rows"].min(), "observed share")
        for colour, ranks in curves.items():
            panel.line(_LEVELS, densities[colour], colour, 1.1)
            reliability.line(_LEVELS, _share_below(ranks), colour, 1.1)
        panel.guide([0, 1], [1, 1])
        panel.title(name)
        panel.x_axis("PIT")
        panel.y_axis("density")
        _draw_coverages(mosaic, row, tests)
    return mosaic.figure


def miss_maps(pits: pd.DataFrame, numbers: pd.DataFrame) -> Figure:
    """Plot hits and misses over the two columns of `numbers` that say most about the misses."""
    mosaic, cells = Mosaic.holding(pits.shape[1])
    for cell, name in zip(cells, pits, strict=True):
        rows = np.flatnonzero(pits[name].notna())
        rows = np.random.default_rng(0).permutation(rows)[:_MOST_POINTS]
        missed, shown = central_levels(pits[name].to_numpy()[rows]) > LEVEL, numbers.iloc[rows]
        telling = np.argsort(relevance(shown.to_numpy(), 1.0 * missed[:, None]))[-2:]
        x, y = (shown.iloc[:, column] for column in np.sort(telling))
        panel = mosaic.panel(*cell, Scale.around(x, trim=0.002), Scale.around(y, trim=0.002))
        for chosen, colour in ((~missed, PALE_BLUE), (missed, ORANGE)):
            panel.points(x[chosen], y[chosen], colour, 3)
        panel.title(name, f"{missed.mean():.1%} miss")
        panel.x_axis(str(x.name))
        panel.y_axis(str(y.name))
    return mosaic.figure


def _draw_coverages(mosaic: Mosaic, row: int, tests: pd.DataFrame) -> None:
    after = 100 * tests["coverage"].to_numpy()
    before = 100 * tests.get("coverage_before", tests["coverage"]).to_numpy()
    across = Scale(min(80, after.min(), before.min()) - 3, 102)
    panel = mosaic.panel(row, 2, across, Scale(MOST_REGIONS - 0.6, -0.7))
    places = np.arange(len(tests))
    panel.guide([100 * LEVEL] * 2, [-1, MOST_REGIONS])
    x, y = segments(before, places, after, places)
    panel.line(x, y, RULE, 2)
    for place, (region, colour) in enumerate(zip(tests["region"], _COLOURS, strict=False)):
        panel.points([after[place]], [place], colour, 6)
        panel.label(place - 0.25, region, colour)
    panel.x_axis("truths in the 90% interval (%)")


def _reliability_panel(mosaic: Mosaic, cell: tuple[int, int], rows: int, label: str = "") -> Panel:
    panel, band = mosaic.panel(*cell, UNIT, UNIT), ks_band(rows)
    panel.fill(_LEVELS, _LEVELS - band, _LEVELS + band, BAND)
    panel.guide([0, 1], [0, 1])
    panel.x_axis("quantile level")
    panel.y_axis(label if cell[1] else "observed share")
    return panel


def _share_below(ranks: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(ranks), _LEVELS, side="right") / len(ranks)


def _density(ranks: np.ndarray) -> np.ndarray:
    """A kernel estimate, mirrored at both ends so that uniform ranks give a flat line."""
    shares, edges = np.histogram(ranks, 100, (0, 1), weights=np.full(len(ranks), 1 / len(ranks)))
    middles, width = (edges[1:] + edges[:-1]) / 2, 0.2 * len(ranks) ** -0.2
    mirrored = np.array([middles, -middles, 2 - middles])[:, None]
    return (
        np.exp(-(((_LEVELS[:, None] - mirrored) / width) ** 2) / 2).sum(0)
        @ shares
        / (width * np.sqrt(2 * np.pi))
    )
