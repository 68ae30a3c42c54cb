"""Carry out a study's [calibration] table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from probot_lib.calibration.settings import CalibrationSettings
from probot_lib.columns.split import split_rows
from probot_lib.models.model import Model
from probot_lib.training.calibrate import calibrate

_FEWEST_TO_SHARE = 400  # half must still be enough for an automatic repair


def calibrate_as_requested(
    model: Model,
    rows: pd.DataFrame,
    seen: tuple[pd.DataFrame, pd.DataFrame],
    wanted: CalibrationSettings,
    *,
    weights: str | None,
    related: str | None,
    seed: int,
) -> Model:
    """Repair, set thresholds, then conformalise. `related` names the column whose rows stay together."""
    to_repair, to_conformalise = _share_out(model, rows, wanted, related, seed)
    counts = to_repair[weights] if weights else None
    automatic = model.settings.model_copy(update={"recalibrate": "never"} if wanted.method else {})
    done = calibrate(
        replace(model, settings=automatic), to_repair, to_repair, seed=seed, weights=counts, seen=seen
    )
    done = replace(done, settings=model.settings)
    if wanted.method:
        how = wanted.model_dump(include={"method", "neighbours", "space"})
        done = done.recalibrate(to_repair, to_repair, weights=counts, seed=seed, **how)
    if wanted.flags is not None:
        done = done.flagging(rows, rows, by=wanted.flags, false_alarms=wanted.false_alarms)
    if wanted.conformal:
        group = None if wanted.group in model.targets else wanted.group  # a truth is unknown when predicting
        how = {"method": wanted.conformal, "level": wanted.level, "joint": wanted.joint, "group": group}
        done = done.conformalize(to_conformalise, to_conformalise, **how)
    return done


def _share_out(
    model: Model, rows: pd.DataFrame, wanted: CalibrationSettings, related: str | None, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows for the repair, and for the regions, whose guarantee needs rows that nothing has used."""
    if not wanted.conformal:
        return rows, rows[:0]
    policy = "always" if wanted.method else model.settings.recalibrate
    if policy == "never" or (policy == "auto" and len(rows) < _FEWEST_TO_SHARE):
        return rows[:0], rows
    half = split_rows(len(rows), seed=seed, groups=rows[related] if related else None, test=0.5).test
    return rows.iloc[np.delete(np.arange(len(rows)), half)], rows.iloc[half]
