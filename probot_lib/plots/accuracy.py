"""Predictions against the truth."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.plots.mosaic import BLUE, ORANGE, PALE_BLUE, Mosaic, Panel, segments
from probot_lib.plots.scale import Scale


def truth_against_prediction(
    truth: pd.DataFrame, low: pd.DataFrame, median: pd.DataFrame, high: pd.DataFrame, *, errors: bool = False
) -> Figure:
    """Plot each column of `truth` against its median, with an error bar from `low` to `high`.

    With `errors`, the truth is taken off the prediction, which shows bars too short to see otherwise.
    """
    mosaic, cells = Mosaic.holding(truth.shape[1])
    for cell, name in zip(cells, truth, strict=True):
        rows = np.column_stack([table[name] for table in (truth, low, median, high)])
        rows = rows[~np.isnan(rows).any(axis=1)].T
        actual, heights = rows[0], rows - rows[0] * errors
        x = Scale.around(actual if errors else rows[[0, 2]])
        panel = mosaic.panel(*cell, x, Scale.around(heights, trim=0.005, log=False) if errors else x)
        panel.title(name, f"{_draw_intervals(panel, actual, heights)} of {len(actual)} miss")
        panel.guide([x.low, x.high], [0, 0] if errors else [x.low, x.high])
        panel.x_axis("truth")
        panel.y_axis("" if cell[1] else "prediction − truth" if errors else "prediction")
    return mosaic.figure


def _draw_intervals(panel: Panel, places: np.ndarray, heights: np.ndarray) -> int:
    """Draw the bars, in orange where they miss their goal, and count those."""
    goal, bottom, middle, top = heights
    missed = (goal < bottom) | (goal > top)
    for chosen, bar, point in ((~missed, PALE_BLUE, BLUE), (missed, "#f3b99d", ORANGE)):
        x, y = segments(places[chosen], bottom[chosen], places[chosen], top[chosen])
        panel.line(x, y, bar, 0.7)
        panel.points(places[chosen], middle[chosen], point, 3)
    return int(missed.sum())
