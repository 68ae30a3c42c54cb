"""Predicted sigma against realised error."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.plots.mosaic import ORANGE, PALE_BLUE, Mosaic
from probot_lib.plots.scale import Scale

_MOST_POINTS, _MOST_BINS = 1500, 10


def binned_errors(sd: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The RMS sd and the RMSE in equal-count bins of sd, (2, bins). They are equal for a right model."""
    bins = np.array_split(np.argsort(sd, kind="stable"), np.clip(len(sd) // 30, 1, _MOST_BINS))
    return np.sqrt([[np.mean(values[rows] ** 2) for rows in bins] for values in (sd, errors)])


def sigma_against_error(sd: pd.DataFrame, errors: pd.DataFrame) -> Figure:
    """Plot each row's absolute error, and the RMSE of rows with a like sd."""
    mosaic, cells = Mosaic.holding(sd.shape[1])
    for cell, name in zip(cells, sd, strict=True):
        rows = pd.DataFrame({"sd": sd[name], "error": errors[name].abs()}).dropna()
        shown, binned = (
            rows.sample(min(len(rows), _MOST_POINTS), random_state=0),
            binned_errors(*rows.to_numpy().T),
        )
        x = Scale.around(rows["sd"], trim=0.002)
        heights = np.r_[binned[1], rows["error"].quantile([0.05 * x.log, 0.99])]
        panel = mosaic.panel(*cell, x, Scale.around(heights, log=x.log))
        panel.points(shown["sd"], shown["error"], PALE_BLUE, 2)
        panel.guide(*[np.linspace(x.low, x.high, 50)] * 2)
        panel.line(binned[0], binned[1], ORANGE, marker="o", markersize=3.5)
        spearman = rows.corr("spearman").iloc[0, 1]
        panel.title(name, "" if np.isnan(spearman) else f"Spearman {spearman:.2f}")
        panel.x_axis("predicted sd")
        panel.y_axis("" if cell[1] else "size of the error")
    return mosaic.figure
