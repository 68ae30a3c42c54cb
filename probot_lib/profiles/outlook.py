"""The members' curves at some depths and the widths around them, as a prediction or as a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Literal, get_args

import numpy as np
import pandas as pd
import torch
from scipy.special import stdtrit
from torch import Tensor

from probot_lib.arguments import check_choice, check_level
from probot_lib.columns.matching import Array, Flags
from probot_lib.errors import ProBotError
from probot_lib.predictive.covariance import Diagonal
from probot_lib.predictive.deferred import Deferred
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.prediction import Prediction
from probot_lib.profiles.departure import SHARES

Interval = Literal["predictive", "t", "quantile"]


@dataclass(frozen=True)
class Outlook:
    """Each of K members is a mixture of J normals around its curve, with weights `SHARES` if J > 1."""

    depths: Array  # (N,)
    members: Array  # (K, N), NaN where there is no answer
    sds: Array  # (J, N)
    outside: Flags  # (N,)

    @classmethod
    def with_noise(cls, depths: Array, members: Array, outside: Flags, noise: float) -> "Outlook":
        if not (isinstance(noise, Real) and 0 < noise < math.inf):
            raise ProBotError(f"`noise` is the sd of a measurement, above 0, but got {noise!r}.")
        return cls(depths, members, np.full((1, len(depths)), float(noise)), outside)

    @classmethod
    def joined(cls, parts: Sequence["Outlook"], order: np.ndarray | slice = slice(None)) -> "Outlook":
        joined = (np.concatenate([getattr(part, f.name) for part in parts], -1) for f in fields(cls))
        return cls(*(values[..., order] for values in joined))

    def prediction(self, name: str) -> Prediction:
        answered, count = ~np.isnan(self.members[0]), len(self.members)
        rows = torch.tensor(np.where(answered, np.r_[self.members, self.sds], 1).T)
        source = Deferred(lambda rows: _mixture(rows.T, count), rows, 2 * count * len(self.sds))
        return Prediction(source, [name], answered, self.outside, np.zeros(1, bool))

    def table(self, level: float, interval: Interval) -> pd.DataFrame:
        check_level(level)
        sd, lower, upper = self._spread([(1 - level) / 2, (1 + level) / 2], interval)
        return pd.DataFrame(
            {"depth": self.depths, "mean": self.members.mean(0), "sd": sd, "lower": lower, "upper": upper}
        )

    def _spread(self, ends: list[float], interval: Interval) -> tuple[Array, ...]:
        check_choice(interval, get_args(Interval), "interval")
        if interval == "predictive":
            pred = self.prediction("value")
            return pred.sd[:, 0], *pred.quantile(ends)[..., 0]
        if (count := len(self.members)) < 2 or len(self.sds) == 1:
            raise ProBotError(
                f"Interval {interval!r} needs 2 or more members and no `noise`. Use 'predictive'."
            )
        sd = self.members.std(0, ddof=1)
        if interval == "quantile":
            return sd, *np.quantile(self.members, ends, axis=0)
        return sd, *(self.members.mean(0) + np.outer(stdtrit(count - 1, ends), sd) * math.sqrt(1 + 1 / count))


def _mixture(columns: Tensor, members: int) -> Mixture:
    means, sds = columns[:members], columns[members:]
    shares = torch.tensor(SHARES) if len(sds) > 1 else sds.new_ones(1)
    return Mixture(
        (shares / members).log().repeat(members)[:, None].expand(-1, columns.shape[1]),
        means.repeat_interleave(len(sds), 0)[:, None],
        Diagonal(sds.log().repeat(members, 1)[:, None]),
        member_count=members,
    )
