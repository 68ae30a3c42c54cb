"""The statistics that a prediction is summarised by, each read from a distribution as (N, D)."""

import re
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from probot_lib.errors import ProBotError
from probot_lib.predictive.distribution import Distribution

Reader = Callable[[Distribution], Tensor]

SUMMARY = ("mean", "sd", "q05", "q50", "q95")
_POINT_THRESHOLDS = {"top": 0.0, "average": 1.0}


def statistic_reader(name: str) -> Reader:
    """For one of the names that `Prediction.summary` takes."""
    if name == "mean":
        return lambda part: part.moments[0]
    if name == "sd":
        return lambda part: part.moments[1].sqrt()
    if name in _POINT_THRESHOLDS:
        return estimate_reader(name)
    # q100 would be read as the 10% quantile.
    if re.fullmatch(r"q\d{2,}", name) and name != "q100" and (level := float(f"0.{name[1:]}")) > 0:
        return lambda part: part.quantile(torch.full(part.shape, level, dtype=torch.float64))
    raise ProBotError(
        f"Unknown statistic {name!r}. Choose from mean, sd, top, average, or a quantile such as q05."
    )


def estimate_reader(kind: str | float) -> Reader:
    """For one of the kinds that `Prediction.estimate` takes."""
    threshold = _POINT_THRESHOLDS.get(kind) if isinstance(kind, str) else kind
    if threshold is None or not 0 <= threshold <= 1:
        raise ProBotError(f"An estimate is 'top', 'average' or a weight from 0 to 1, but got {kind!r}.")
    return partial(_point, threshold=threshold)


def split_variance(part: Distribution) -> Tensor:
    """The members' mean variance and the variance of their means, stacked."""
    moments = torch.stack([torch.stack(member.moments) for member in part.members()])
    return torch.stack([moments[:, 1].mean(0), moments[:, 0].var(0, correction=0)])


def _point(part: Distribution, threshold: float) -> Tensor:
    return torch.stack([member.point(threshold) for member in part.members()]).quantile(0.5, dim=0)
