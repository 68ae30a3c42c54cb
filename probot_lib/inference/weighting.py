"""From observations to the target of importance sampling, and to the inverse model where that fails."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from probot_lib.errors import ProBotError
from probot_lib.inference.likelihood import Likelihood
from probot_lib.inference.posterior import Corrected, Posterior, Weighted, weigh
from probot_lib.inference.prior import Prior
from probot_lib.inference.proposal import Sampler, log_prob_of_many
from probot_lib.models.model import Model
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.streams import torch_generator

FEWEST_EFFECTIVE = 50
_MOST_PROPOSERS = 8  # observations whose own posteriors start the search for their joint one
_UNANSWERED = "the observation has a gap of a kind that no simulation had, so there is no answer"
_OUTSIDE = "the observation is unlike those simulated"
_GAPS = "the observation has gaps, and only the inverse model has learnt what they mean"
_COLLAPSED = "the effective sample size collapsed"


class _Answer(NamedTuple):
    source: Weighted | Distribution
    draws: Tensor
    ess: float
    reason: str


@dataclass(frozen=True)
class Weighting:
    """`required` means that the inverse model answers another question, so it cannot stand in."""

    likelihood: Likelihood
    inverse: Model
    strength: float
    prior: Prior | None
    required: bool
    reason: str

    def posterior(
        self, pred: Prediction, data: Tensor, groups: list[slice], draws: int, seed: int
    ) -> Posterior:
        """One row for each group of the inverse model's rows `pred`, which are for `data`."""
        generator = torch_generator(seed)
        answers = [self._answer(pred[group], data[group], draws, generator, group) for group in groups]
        sources, values, ess, reasons = zip(*answers, strict=True)
        corrected = Prediction(
            Corrected(torch.stack(values, 1), sources),
            pred.names,
            np.array([pred.answered[group].all() for group in groups]),
            np.array([pred.outside[group].any() for group in groups]),
            pred.constant,
            pred.recording,
        )
        return Posterior.reached(corrected, np.array(ess), np.array(reasons, object))

    def _answer(
        self, pred: Prediction, data: Tensor, draws: int, generator: Generator, rows: slice
    ) -> _Answer:
        inverse = [pred[row].distribution for row in range(len(pred))]
        if not (reason := self._objection(pred, data)):
            weighted, particles = weigh(self._sampler(inverse, data), draws, generator)
            if particles.ess >= FEWEST_EFFECTIVE:
                return _Answer(weighted, particles.resample(draws, generator), particles.ess, self.reason)
            if self.required:
                which = "the observations" if len(pred) > 1 else f"row {rows.start} (counting from 0)"
                raise ProBotError(
                    f"The effective sample size collapsed to {particles.ess:.0f}: {which} and the prior "
                    "hardly overlap. Check them, or simulate near them."
                )
        return _Answer(inverse[0], inverse[0].sample(draws, generator)[:, 0], np.nan, reason or _COLLAPSED)

    def _objection(self, pred: Prediction, data: Tensor) -> str | None:
        if not pred.answered.all():
            return _UNANSWERED
        if self.required:
            return None
        return _OUTSIDE if pred.outside.any() else _GAPS if data.isnan().any() else None

    def _sampler(self, inverse: list[Distribution], data: Tensor) -> Sampler:
        """A gap can itself be evidence ("not detected"), which the forward model knows nothing of."""
        has_gap = data.isnan().any(1)
        with_gaps = [row for row, gap in zip(inverse, has_gap, strict=True) if gap]
        target = partial(self._log_target, data[~has_gap, None], with_gaps)
        prior = self.prior or self.likelihood.prior
        return Sampler(target, inverse[:_MOST_PROPOSERS], prior, self.inverse.target_map.warps)

    def _log_target(
        self,
        whole: Tensor,
        with_gaps: list[Distribution],
        theta: Tensor,
        log_inverse: Tensor,
        log_prior: Tensor,
    ) -> Tensor:
        """The prior times a blend of two likelihoods: the forward model's, and inverse / old prior."""
        old = self.likelihood.log_prior(theta) if self.prior else log_prior
        log_density = log_prior + sum(log_prob_of_many(row, theta) - old for row in with_gaps)
        if len(whole) and self.strength < 1:
            log_density += (1 - self.strength) * (log_inverse - old)
        if len(whole) and self.strength > 0:
            log_density += self.strength * self.likelihood.log_density(theta, whole)
        return log_density.masked_fill(~old.isfinite() | self.likelihood.fails(theta), -math.inf)
