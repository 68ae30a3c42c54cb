"""What every trained model gets: the flag for unusual rows, and recalibration where it is needed."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from probot_lib.calibration.novelty import Novelty
from probot_lib.calibration.recalibration import held_out_pit
from probot_lib.columns.matching import Array, Table, checked_weights
from probot_lib.errors import listing
from probot_lib.models.model import Model
from probot_lib.predictive.pit_map import PitMap
from probot_lib.scores.uniformity import central_levels

_FALSE_ALARMS = 0.01
_SMALLEST_THAT_MATTERS = 0.015  # a KS distance
_MOST_GAPS = 0.03
_PLENTY = 10_000  # rows, from which a repair adds less noise than a test can detect


def calibrate(
    model: Model,
    x: Table,
    y: Table,
    *,
    seed: int,
    weights: ArrayLike | None = None,
    seen: tuple[Table, Table] | None = None,
) -> Model:
    """Follow `model.settings.recalibrate`, on rows that training never saw. `notes` says what was done.

    Args:
        seen: The inputs of the training and of the validation rows. With them the model learns to flag
            rows that are unlike those.
    """
    repaired, note = _decide(model, x, y, seed, checked_weights(weights, len(x)))
    if seen is not None:
        training, *held_out = (model.scalers.select(part) for part in (*seen, x))
        repaired = replace(repaired, ordinary=Novelty.fit(model.scalers, training, pd.concat(held_out), seed))
    return replace(repaired, notes=model.notes | {"calibration": note})


def _decide(model: Model, x: Table, y: Table, seed: int, weights: Array) -> tuple[Model, str]:
    if model.settings.recalibrate == "never":
        return model, "Recalibration is switched off."
    if model.settings.recalibrate == "auto" and model.settings.is_robust:
        return model, "Not recalibrated: that could pull a robust loss's centre towards the outliers."
    if not len(x):
        return model, "Not recalibrated: there are too few rows to hold any out for it."
    pit = held_out_pit(model.predict(x), y, seed)
    pit[weights == 0] = np.nan
    automatic = model.settings.recalibrate == "auto"
    # Where gaps depend on another target, even a right model's PIT is not uniform on the rows that are left.
    gappy = automatic & (np.isnan(pit).sum(0) > _MOST_GAPS * (~np.isnan(pit)).any(1).sum())
    pit[:, gappy] = np.nan
    skipped = listing(
        [target.name for target, gap in zip(model.target_map.varying, gappy, strict=True) if gap]
    )
    if gappy.all():
        return (
            model,
            "Not recalibrated: each target is often missing where another is not, which could bias it.",
        )
    distances, p_values = np.array([_test_uniform(column, weights) for column in pit.T]).T
    needed = (p_values < _FALSE_ALARMS / len(p_values)) & (distances > _SMALLEST_THAT_MATTERS)
    # The errors of a noise-free mean are never a mixture's shape, even where a test cannot show it.
    needed |= bool(model.notes["noise_free"]) and len(x) >= _PLENTY
    evidence = f"on {len(x):,} held-out rows, the largest PIT KS distance was {distances.max():.3f}."
    evidence += f" Left alone, since their gaps could bias a repair: {skipped}." if skipped else ""
    if automatic and not needed.any():
        return model, f"Not recalibrated, since no fault showed: {evidence}"
    return model.with_repair(PitMap.fit(pit, weights)), f"Recalibrated: {evidence}"


def _test_uniform(pit: Array, weights: Array) -> tuple[float, float]:
    """The weighted KS distance from uniform, and one p-value for the tests of distance, bias and width."""
    order = np.argsort(pit)[: np.count_nonzero(~np.isnan(pit))]
    if not len(order):
        return 0.0, 1.0
    ranks, shares = pit[order], weights[order] / weights[order].sum()
    root_rows = 1 / np.linalg.norm(shares)  # of the effective number
    distance = (np.abs(np.cumsum(shares) - shares / 2 - ranks) + shares / 2).max()
    shifts = np.abs(np.array([ranks, central_levels(ranks)]) @ shares - 0.5) * np.sqrt(12) * root_rows
    return distance, 3 * min(special.kolmogorov(distance * root_rows), 2 * special.ndtr(-shifts.max()))
