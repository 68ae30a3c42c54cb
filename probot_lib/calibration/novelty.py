"""Out-of-distribution scores, each higher for a more unusual row, and the thresholds that flag rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd
from torch import Tensor

from probot_lib.calibration.conformal import conformal_quantile
from probot_lib.calibration.support import Chart, Support
from probot_lib.columns.geometry import Points
from probot_lib.columns.matching import Array, Flags, Table
from probot_lib.columns.scalers import Scalers
from probot_lib.errors import ProBotError, suggest
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.streams import torch_generator

OF_INPUTS = ("distance", "mahalanobis", "density")
_MOST_ROWS, _FEWEST_ROWS = 12_000, 20
_RARE = 0.999
_ENTROPY_DRAWS = 128
_STREAM = 0x0DD


def entropy(pred: Prediction, *, seed: int | None = 0, samples: int = _ENTROPY_DRAWS) -> Array:
    """-mean ln p(draw) for each row, (N,), in nats."""
    generator = torch_generator(seed)

    def estimate(part: Distribution) -> Tensor:
        return -part.log_prob(part.sample(samples, generator)).mean(0)[:, None]

    return pred.map(estimate, values_per_row=samples * pred.source.row_size // 4)[:, 0]


def typicality(pred: Prediction, y: Table, *, seed: int | None = 0, samples: int = _ENTROPY_DRAWS) -> Array:
    """|-ln p(y) - entropy| for each row, (N,); NaN for a row that lacks a truth."""
    truth = pred.dequantise(y, seed)
    complete, scores = ~np.isnan(truth).any(1), np.full(len(pred), np.nan)
    pred = pred[complete]
    scores[complete] = np.abs(-pred.log_prob(truth[complete]) - entropy(pred, seed=seed, samples=samples))
    return scores


def disagreement(pred: Prediction) -> Array:
    """The variance of the members' means over their mean variance, averaged over targets, (N,)."""
    aleatoric, epistemic = (part[:, ~pred.constant] for part in pred.variance_split())
    return (epistemic / aleatoric).mean(1)


@dataclass(frozen=True, eq=False)
class Novelty:
    """What a model knows of ordinary rows.

    Attributes:
        support: None if no input is a measurement with few gaps, or there were too few rows.
        thresholds: By score.
        flags: The scores that put a row outside when they pass their thresholds.
    """

    support: Support | None = None
    thresholds: dict[str, float] = field(default_factory=dict)
    flags: Sequence[str] = ()

    @classmethod
    def fit(cls, scalers: Scalers, training: pd.DataFrame, held_out: pd.DataFrame, seed: int) -> "Novelty":
        """Learn the support of the training inputs, and flag by `distance`.

        A small table holds out too few rows to place a threshold, so each half of the training rows is
        also scored against the other half.
        """
        rng = np.random.default_rng([seed, _STREAM])
        known = _some_features(scalers, training, rng)
        chart = Chart.fit(scalers, known, rng)
        known = known[~np.isnan(chart.place(known)).any(1)]
        if not chart.columns or len(known) < _FEWEST_ROWS:
            return cls()
        support, halves = Support.fit(chart, known, rng), (known[::2], known[1::2])
        scores = [Support.fit(chart, one, rng).distance(other) for one, other in (halves, halves[::-1])]
        pooled = np.concatenate([*scores, support.distance(_some_features(scalers, held_out, rng))])
        margin = 1.3 + 5 / len(pooled) ** 0.5  # few rows say little about the tail
        return cls(support, {"distance": float(margin * np.nanquantile(pooled, _RARE))}, ["distance"])

    def score(self, name: str, features: Points, pred: Prediction) -> Array:
        if name in OF_INPUTS:
            return np.where(pred.answered, getattr(self.support, name)(features), np.nan)
        return entropy(pred) if name == "entropy" else disagreement(pred)

    def scores(self, features: Points, pred: Prediction, y: Table | None) -> pd.DataFrame:
        """Every score that this model and these rows allow."""
        names = [*(OF_INPUTS if self.support else ()), "entropy"]
        names += ["disagreement"] * (len(pred[:1].distribution.members()) > 1)
        table = pd.DataFrame({name: self.score(name, features, pred) for name in names})
        return table if y is None else table.assign(typicality=typicality(pred, y))

    def flagged(self, features: Points, pred: Prediction) -> Flags:
        passed = (self.score(name, features, pred) > self.thresholds[name] for name in self.flags)
        return reduce(np.logical_or, passed, np.zeros(len(features), bool))

    def with_thresholds(self, scores: pd.DataFrame, flags: Sequence[str], false_alarms: float) -> "Novelty":
        """Each score passes its threshold on at most a share `false_alarms` of rows like these."""
        usable = [name for name in scores if name != "typicality"]
        for name in set(flags) - set(usable):
            raise ProBotError(
                f"This model cannot flag by {name!r}. Scores of the inputs need measured inputs, "
                f"disagreement several members, and typicality the truths. {suggest(name, usable)}"
            )
        if not 0 < false_alarms < 1:
            raise ProBotError(f"false_alarms is a share between 0 and 1, but got {false_alarms!r}.")
        if (len(scores) + 1) * false_alarms < 1:
            raise ProBotError(
                f"{len(scores):,} held-out rows cannot place a threshold that {false_alarms:.2%} of rows "
                f"pass. Give at least {1 / false_alarms:,.0f}, or raise false_alarms."
            )
        thresholds = {name: conformal_quantile(scores[name].to_numpy(), 1 - false_alarms) for name in scores}
        return replace(self, thresholds=thresholds, flags=list(flags))


def _some_features(scalers: Scalers, x: pd.DataFrame, rng: np.random.Generator) -> Points:
    """The features of a shuffled sample of the rows, less those that the range check flags anyway."""
    features, _, outside = scalers.encode(x.iloc[rng.permutation(len(x))[:_MOST_ROWS]])
    return features[~outside]
