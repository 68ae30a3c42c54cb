"""The scale on which one target is fitted."""

import math

import numpy as np

from probot_lib.columns import survey
from probot_lib.columns.inputs import check_positive, measured_values
from probot_lib.columns.matching import Array
from probot_lib.errors import ProBotError
from probot_lib.settings import Scaling, Settings


class Target(Settings):
    """`centre` and `scale` apply after any logarithm. A constant target has scale 0."""

    name: str
    log: bool = False
    low: float = -math.inf
    high: float = math.inf
    centre: float
    scale: float
    step: float = 0.0
    sentinels: list[float] = []


def fit_target(
    name: str,
    values: Array,
    sentinels: list[float],
    *,
    log: bool,
    bounds: tuple[float, float] | None,
    scaling: Scaling,
) -> Target:
    measured = measured_values(values, sentinels)
    if not len(measured):
        raise ProBotError(f"Target {name!r} has no values. Leave it out, or fill it in.")
    low, high = bounds or (-math.inf, math.inf)
    _check_range(name, values, measured, low, high)
    if np.ptp(measured) <= 4 * np.spacing(np.abs(measured).max()):
        return Target(name=name, centre=measured[0], scale=0, sentinels=sentinels)
    if log := log or scaling == "robust-log":
        check_positive(name, measured)
    step = survey.rounding_step(measured)
    # A count that happens to be positive here may be 0 later, and a negative bound allows less.
    stays_positive = measured.min() > 2 * step and not -math.inf < low < 0
    log = log or (scaling == "auto" and bool(stays_positive) and survey.suits_log(measured))
    plain = np.log(measured) if log else measured
    core = survey.tame(plain)
    centre, scale = core.mean(), core.std()
    if scaling == "robust-log":
        centre, scale = (plain.max() + plain.min()) / 2, np.ptp(plain) / 2
    return Target(
        name=name, log=log, low=low, high=high, centre=centre, scale=scale, step=step, sentinels=sentinels
    )


def _check_range(name: str, values: Array, measured: Array, low: float, high: float) -> None:
    if count := np.count_nonzero(np.isinf(values)):
        raise ProBotError(
            f"Target {name!r} has {count:,} infinite values. Leave them empty, or correct them."
        )
    if len(beyond := measured[(measured < low) | (measured > high)]):
        raise ProBotError(
            f"Target {name!r} has {len(beyond):,} values outside its bounds [{low:g}, {high:g}], such as "
            f"{beyond[0]:g}. Widen the bounds, or declare such values under `missing`."
        )
