"""Recalibration by default, where held-out rows show that it is needed."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from probot_lib.columns.matching import Array, Table
from probot_lib.models.model import Model
from probot_lib.predictive.pit_map import PitMap
from probot_lib.training.examples import checked_weights

_FALSE_ALARMS = 0.01
_SMALLEST_THAT_MATTERS = 0.015  # a KS distance


def calibrate(model: Model, x: Table, y: Table, *, seed: int, weights: ArrayLike | None = None) -> Model:
    """Follow `model.settings.recalibrate`, on rows that training never saw. `notes` says what was done."""
    repaired, note = _decide(model, x, y, seed, checked_weights(weights, len(x)))
    return replace(repaired, notes=model.notes | {"calibration": note})


def _decide(model: Model, x: Table, y: Table, seed: int, weights: Array) -> tuple[Model, str]:
    if model.settings.recalibrate == "never":
        return model, "Recalibration is switched off."
    if not len(x):
        return model, "Not recalibrated: there are too few rows to hold any out for it."
    pred = model.predict(x)
    pit = pred.cdf(pred.dequantise(y, seed))[:, ~pred.constant]
    pit[weights == 0] = np.nan
    distances, p_values = np.array([_ks_uniform(column, weights) for column in pit.T]).T
    needed = (p_values < _FALSE_ALARMS / len(p_values)) & (distances > _SMALLEST_THAT_MATTERS)
    evidence = f"on {len(x):,} held-out rows, the largest PIT KS distance was {distances.max():.3f}"
    if model.settings.recalibrate == "auto" and not needed.any():
        return model, f"No recalibration was needed: {evidence}."
    return replace(model, repairs=[*model.repairs, PitMap.fit(pit, weights)]), f"Recalibrated: {evidence}."


def _ks_uniform(pit: Array, weights: Array) -> tuple[float, float]:
    """The weighted KS distance from uniform, and its p-value at the effective number of rows."""
    order = np.argsort(pit)[: np.count_nonzero(~np.isnan(pit))]
    if not len(order):
        return 0.0, 1.0
    shares = weights[order] / weights[order].sum()
    distance = (np.abs(np.cumsum(shares) - shares / 2 - pit[order]) + shares / 2).max()
    return distance, special.kolmogorov(distance / np.linalg.norm(shares))
