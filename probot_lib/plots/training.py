"""Training curves."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.plots.mosaic import BLUE, ORANGE, Mosaic
from probot_lib.plots.scale import Scale

_LOSSES = {"loss": "training", "val_loss": "validation"}
_OTHERS = {
    "Error of the mean": {"mae": "MAE", "rmse": "RMSE"},
    "Mean sigma": {"mean_sigma": ""},
    "Components in use": {"components_used": ""},
}


def training_curves(history: pd.DataFrame) -> Figure:
    """Plot a model's history, a line for each member. Each phase has its own loss, and so its own panel."""
    charts = [(f"Loss: {phase}", rows, _LOSSES) for phase, rows in history.groupby("phase", sort=False)]
    charts += [(title, history, labels) for title, labels in _OTHERS.items()]
    charts = [chart for chart in charts if chart[1].filter(list(chart[2])).notna().any(axis=None)]
    mosaic, cells = Mosaic.holding(len(charts))
    for cell, (title, rows, labels) in zip(cells, charts, strict=True):
        rows = rows.dropna(subset=list(labels), how="all")
        values = rows[list(labels)].to_numpy(float)
        wide = bool(np.nanmax(values) > 20 * np.nanmin(values))
        panel = mosaic.panel(*cell, Scale.around(rows["epoch"], log=False), Scale.around(values, log=wide))
        colours = dict(zip(labels, (BLUE, ORANGE), strict=False))
        for _, member in rows.groupby("member"):
            for column, colour in colours.items():
                marker = "o" if len(member) < 30 else ""
                panel.line(member["epoch"], member[column], colour, 1.1, marker=marker, markersize=2.5)
        panel.title(title)
        panel.key({labels[column]: colour for column, colour in colours.items()})
        panel.x_axis("epoch")
        panel.y_axis()
    return mosaic.figure
