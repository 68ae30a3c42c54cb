"""The plots of one observation: its posterior, and its predictive check."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probot_lib.inference.predictive_check import PredictiveCheck
from probot_lib.plots.corner import corner
from probot_lib.plots.gallery import MAX_CORNER, MAX_PANELS, Plot
from probot_lib.plots.mosaic import ORANGE, Mosaic, segments
from probot_lib.plots.scale import UNIT, Scale


def observed_plots(number: int, draws: pd.DataFrame, check: PredictiveCheck) -> list[Plot]:
    """`draws` are of the posterior."""
    worst = check.misses.fillna(0).nlargest(MAX_PANELS).index
    outputs = [name for name in check.replicates if name in worst]
    all_shown = len(outputs) == check.replicates.shape[1]
    some_outputs = "" if all_shown else f" Shown: the {MAX_PANELS} outputs that fit worst."
    some_parameters = "" if draws.shape[1] <= MAX_CORNER else f" Shown: the first {MAX_CORNER}."
    return [
        Plot(
            f"corner_{number}",
            f"Posterior of observation {number}",
            f"Each parameter alone, and each pair.{some_parameters}",
            corner(draws.iloc[:, :MAX_CORNER]),
        ),
        Plot(
            f"predictive_{number}",
            f"Predictive check of observation {number}",
            "Blue is what the forward model makes from the posterior's draws. The observed values, in "
            f"orange, should lie among it.{some_outputs}",
            _replicates(check.replicates[outputs], check.observed),
        ),
    ]


def _replicates(replicates: pd.DataFrame, observed: pd.DataFrame) -> Figure:
    mosaic, cells = Mosaic.holding(replicates.shape[1])
    for (name, values), cell in zip(replicates.items(), cells, strict=True):
        marks, bulk = observed[name].dropna().to_numpy(), Scale.around(values, trim=0.002)
        scale = Scale.around(np.r_[bulk.low, bulk.high, marks], log=bulk.log)
        panel = mosaic.panel(*cell, scale, UNIT)
        counts, edges = np.histogram(scale.fraction(values), 40, (0, 1))
        replace(panel, x=UNIT).bars(edges, counts / (1.1 * counts.max()))
        x, y = segments(marks, 0, marks, 1 if len(marks) == 1 else 0.2)
        panel.line(x, y, ORANGE)
        panel.x_axis(str(name))
    return mosaic.figure
