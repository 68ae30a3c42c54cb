"""Transport of forecasts to a population in which the target's distribution has changed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from probot_lib.calibration.novelty import Novelty
from probot_lib.columns.matching import Array, Table
from probot_lib.errors import ProBotError
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.draws import Draws
from probot_lib.predictive.prediction import Prediction, rebuilt
from probot_lib.shift.moved import Moved
from probot_lib.shift.ratios import bin_edges, log_ratios
from probot_lib.shift.reweighted import Reweighted, levels_at
from probot_lib.shift.unwarped import unwarped

FEWEST_ROWS = 20
_MOST_ROWS = 20_000  # more would not sharpen the estimate
# A model's forecasts average to its labels only roughly, but to its own earlier forecasts exactly.
_SLACK_FROM_LABELS, _SLACK_FROM_FORECASTS = 0.02, 0.002


def transport(pred: Prediction, source: Table | Prediction, *, strength: float = 1.0) -> Prediction:
    """Correct forecasts of one target for label shift: p(y) has changed, and p(x | y) has not.

    Args:
        pred: Forecasts for unlabelled rows of the new population. The shift is estimated from them.
        source: The labels that the forecaster was trained on, or its forecasts for rows of that population.
        strength: The share of the estimated change that is applied, from 0 to 1.
    """
    shift = LabelShift.fit(pred, source, strength)

    def make(rows: Tensor) -> Distribution:
        return shift.reweight(pred.source[rows].build())

    return rebuilt(pred, make)


@dataclass(frozen=True, eq=False)
class LabelShift:
    """The ratios q / p of new to old shares in B bins, which B - 1 `edges` in the user's units divide."""

    edges: Array
    ratios: Array

    @classmethod
    def fit(cls, pred: Prediction, source: Table | Prediction, strength: float) -> "LabelShift":
        _check(pred, source, strength)
        if isinstance(source, Prediction):
            source = _answered(source, "source")
            edges = bin_edges(source.sample(-(-5000 // len(source))).ravel())
            old, slack = _masses(source, edges), _SLACK_FROM_FORECASTS
        else:
            edges = bin_edges(labels := _labels(pred, source))
            old, slack = np.eye(len(edges) + 1)[np.searchsorted(edges, labels)], _SLACK_FROM_LABELS
        ratios = np.exp(log_ratios(_masses(_answered(pred, "new"), edges), old, slack))
        return cls(edges, 1 - strength + strength * ratios / (old.mean(0) @ ratios))

    def describe(self) -> str:
        if not np.ptp(self.ratios):
            return "No label shift was found."
        return (
            f"Transported: the lowest values are {self.ratios[0]:.2g} times as common as they were, "
            f"and the highest {self.ratios[-1]:.2g} times."
        )

    def apply(self, distribution: Distribution, known: Novelty, features: Tensor) -> Distribution:
        """Reweight, and widen the rows that lie past the model's threshold of distance from its data."""
        moved = self.reweight(distribution)
        if known.support is None or "distance" not in known.thresholds:
            return moved
        beyond = np.nan_to_num(known.support.distance(features.numpy())) / known.thresholds["distance"] - 1
        factor = torch.tensor((1 + 0.2 * beyond).clip(1, 2))[:, None]
        return moved.beneath_warps(lambda base: Moved(base, (1 - factor) * base.moments[0], factor))

    def reweight(self, distribution: Distribution) -> Distribution:
        """Draws stay draws: each moves to the new quantile of its rank."""
        if not np.ptp(self.ratios):
            return distribution
        edges, ratios = (
            unwarped(distribution)[1][0].stretch(torch.tensor(self.edges)),
            torch.tensor(self.ratios),
        )
        moved = distribution.beneath_warps(lambda base: Reweighted(base, edges, ratios))
        if not isinstance(distribution, Draws):
            return moved
        ranks = distribution.values.argsort(0).argsort(0).double()
        return Draws(moved.quantile((ranks + 0.5) / len(ranks)))


def _check(pred: Prediction, source: Table | Prediction, strength: float) -> None:
    if not isinstance(pred, Prediction):
        raise ProBotError("Transport needs a prediction. Make one with predict, from_normal or from_samples.")
    for names in (pred.names, source.names if isinstance(source, Prediction) else pred.names):
        if len(names) > 1:
            raise ProBotError(
                f"Label shift is estimated for one target, but there are {len(names)}. "
                "Train a model of that target alone, or adapt this one to a few labelled rows."
            )
    if not 0 <= strength <= 1:
        raise ProBotError(f"strength is a share from 0 to 1, but got {strength!r}.")


def _labels(pred: Prediction, source: Table) -> Array:
    labels = pred.recording.spread(pred.matched(source), seed=0)[:, 0]
    labels = labels[np.isfinite(labels)]
    labels = labels[_some(len(labels), "source labels")]
    if not np.ptp(labels):
        raise ProBotError("The source labels are all equal. Give those that the forecaster was trained on.")
    return labels


def _answered(pred: Prediction, which: str) -> Prediction:
    rows = np.flatnonzero(pred.answered)
    return pred[rows[_some(len(rows), f"{which} rows with a forecast")]]


def _some(count: int, what: str) -> np.ndarray:
    if count < FEWEST_ROWS:
        raise ProBotError(f"There are only {count} {what}. Transport needs {FEWEST_ROWS} or more.")
    return np.sort(np.random.default_rng(0).permutation(count)[:_MOST_ROWS])


def _masses(pred: Prediction, edges: Array) -> Array:
    return pred.map(lambda part: levels_at(part, torch.tensor(edges)).diff(), values_per_row=3 * len(edges))
