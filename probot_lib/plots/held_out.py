"""How conformal regions and out-of-distribution thresholds fare on test rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.plots.mosaic import BAND, BLUE, ORANGE, Mosaic
from probot_lib.plots.scale import Scale

_MOST_BARS = 12


def region_coverages(covered: Mapping[str, np.ndarray], level: float) -> Figure:
    """Plot the share of each named set of rows that its region holds, with two standard errors."""
    shown = dict(list(covered.items())[:_MOST_BARS])
    shares = 100 * np.array([hits.mean() for hits in shown.values()])
    errors = 200 * np.sqrt(level * (1 - level) / np.array([len(hits) for hits in shown.values()]))
    across = Scale(min((shares - errors).min(), 100 * level) - 8, 101)
    mosaic = Mosaic(1, 1, (5, 0.4 * len(shown) + 0.3), gap=(0.5, 0.5))
    panel = mosaic.panel(0, 0, across, Scale(len(shown) - 0.5, -0.8))
    for place, (name, share, error) in enumerate(zip(shown, shares, errors, strict=True)):
        panel.line([share - error, share + error], [place, place], BAND, 4)
        panel.points([share], [place], BLUE, 6)
        panel.label(place - 0.2, name, BLUE)
    panel.guide([100 * level] * 2, [-1, len(shown)])
    panel.x_axis("test rows inside their region (%)")
    return mosaic.figure


def score_histograms(scores: pd.DataFrame, thresholds: Mapping[str, float]) -> Figure:
    """Plot each out-of-distribution score, with its threshold in orange."""
    mosaic, cells = Mosaic.holding(scores.shape[1])
    for cell, name in zip(cells, scores, strict=True):
        values, threshold = scores[name].dropna().to_numpy(), thresholds.get(name, np.nan)
        bulk = Scale.around(values, trim=0.001, log=False)
        across = Scale.around([bulk.low, bulk.high, threshold], log=False)
        counts, edges = np.histogram(values, 40, (across.low, across.high))
        panel = mosaic.panel(*cell, across, Scale(0, top := 1.1 * max(counts.max(), 1)))
        panel.bars(edges, counts)
        panel.line([threshold] * 2, [0, top], ORANGE)
        panel.title(name, f"{(scores[name] > threshold).mean():.2%} above")
        panel.x_axis("score")
        panel.y_axis("" if cell[1] else "rows")
    return mosaic.figure
