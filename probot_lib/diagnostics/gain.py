"""How much a model gains from its inputs. Calibration cannot say: the prior passes every rank test."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from probot_lib.diagnostics.blocks import block

_NEGLIGIBLE = 0.005


@dataclass(frozen=True)
class Gain:
    """The mean improvement over a baseline that sees no input, with its standard error.

    It is in nats a row for the "nll" score, and a share of the baseline's for "crps".
    """

    score: Literal["nll", "crps"]
    mean: float
    error: float
    rows: int

    @property
    def informative(self) -> bool:
        # A baseline fitted to n rows loses up to about 1/n against the true marginal distribution.
        return self.mean > max(3 * self.error, 2 / self.rows, _NEGLIGIBLE)


def nll_gain(scores: pd.DataFrame) -> Gain | None:
    """Return the gain in NLL from a `score_table`, or None where it is not finite."""
    return _average("nll", scores["baseline_nll"] - scores["nll"])


def crps_gain(scores: pd.DataFrame) -> Gain | None:
    """Return the gain in CRPS, which needs no density. Each target counts equally, whatever its units."""
    baseline = block(scores, "baseline_crps")
    scale = baseline.mean()
    return _average("crps", ((baseline - block(scores, "crps")) / scale.where(scale > 0)).mean(axis=1))


def _average(score: Literal["nll", "crps"], gains: pd.Series) -> Gain | None:
    gains = gains.dropna()
    if len(gains) < 2 or not np.isfinite(gains).all():
        return None
    return Gain(score, float(gains.mean()), float(gains.sem()), len(gains))
