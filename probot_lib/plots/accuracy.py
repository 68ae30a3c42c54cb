"""Predictions against the truth."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.plots.mosaic import BLUE, ORANGE, PALE_BLUE, Mosaic, segments
from probot_lib.plots.scale import Scale


def truth_against_prediction(
    truth: pd.DataFrame, low: pd.DataFrame, median: pd.DataFrame, high: pd.DataFrame
) -> Figure:
    """Plot each column of `truth` against its median, with an error bar from `low` to `high`."""
    mosaic, cells = Mosaic.holding(truth.shape[1])
    for cell, name in zip(cells, truth, strict=True):
        rows = np.column_stack([table[name] for table in (truth, low, median, high)])
        actual, bottom, middle, top = rows[~np.isnan(rows).any(axis=1)].T
        missed = (actual < bottom) | (actual > top)
        scale = Scale.around(np.r_[actual, middle])
        panel = mosaic.panel(*cell, scale, scale)
        for chosen, bar, point in ((~missed, PALE_BLUE, BLUE), (missed, "#f3b99d", ORANGE)):
            panel.line(*segments(actual[chosen], bottom[chosen], actual[chosen], top[chosen]), bar, 0.7)
            panel.points(actual[chosen], middle[chosen], point, 3)
        panel.guide([scale.low, scale.high], [scale.low, scale.high])
        panel.title(name, f"{missed.sum()} of {len(missed)} miss")
        panel.x_axis("truth")
        panel.y_axis("" if cell[1] else "prediction")
    return mosaic.figure
