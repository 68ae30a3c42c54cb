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
        raise ProBotError(f"Target {name!r} has no values in the training rows. Leave it out, or fill it in.")
    low, high = bounds or (-math.inf, math.inf)
    if np.ptp(measured) <= 4 * np.spacing(np.abs(measured).max()):
        return Target(name=name, centre=measured[0], scale=0, sentinels=sentinels)
    if log := log or scaling == "robust-log":
        check_positive(name, measured)
    step = survey.rounding_step(measured)
    # A count that happens to be positive in training may still be 0 later.
    log = log or (
        scaling == "auto"
        and survey.suits_log(measured)
        and low in (-math.inf, max(low, 0))
        and measured.min() > 2 * step
    )
    plain = np.log(measured) if log else measured
    core = survey.tame(plain)
    centre, scale = core.mean(), core.std()
    if scaling == "robust-log":
        centre, scale = (plain.max() + plain.min()) / 2, np.ptp(plain) / 2
    return Target(
        name=name, log=log, low=low, high=high, centre=centre, scale=scale, step=step, sentinels=sentinels
    )


def check_values(target: Target, values: Array) -> None:
    """Refuse values that the target's distribution could never produce. Gaps are NaN."""
    if count := np.count_nonzero(np.isinf(values)):
        raise ProBotError(
            f"Target {target.name!r} has {count:,} infinite values. Leave them empty, or correct them."
        )
    if target.log:
        check_positive(target.name, values)
    if len(beyond := values[(values < target.low) | (values > target.high)]):
        raise ProBotError(
            f"Target {target.name!r} has {len(beyond):,} values outside its bounds "
            f"[{target.low:g}, {target.high:g}], such as {beyond[0]:g}. "
            "Widen the bounds, or declare such values under `missing`."
        )
