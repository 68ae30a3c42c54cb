"""A forward and an inverse model, and the posterior that they give together."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from probot_lib.columns.matching import Table
from probot_lib.errors import ProBotError
from probot_lib.inference.correction import Correction, choose_correction
from probot_lib.inference.likelihood import Likelihood
from probot_lib.inference.posterior import Corrected, Posterior, Weighted, weigh
from probot_lib.inference.prior import Prior
from probot_lib.inference.proposal import Sampler
from probot_lib.limits import MAX_DRAWS, check_limit, check_memory
from probot_lib.models.model import Model
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.prediction import Prediction, torch_generator

_FEWEST_EFFECTIVE = 50
_OUTSIDE = "the observation is unlike those simulated"
_COLLAPSED = "the effective sample size collapsed"


@dataclass(frozen=True, eq=False)
class Pair:
    """An emulator and a posterior, trained on the same simulations.

    Attributes:
        prior: What the parameters were drawn from, in any form that `fit_pair` takes.
    """

    forward: Model
    inverse: Model
    prior: Any = None

    @property
    def correction(self) -> Correction:
        """How far the forward model corrects the inverse one, and why. It is saved with the inverse model."""
        if obstacle := self._obstacle():
            return Correction(reason=obstacle)
        if self.forward.notes["noise_free"]:
            return Correction(reason="the simulator is noise-free, so it has no likelihood")
        return Correction(**self.inverse.notes.get("correction", {"reason": "no correction has been tested"}))

    def tested(self, theta: Table, data: Table, *, seed: int = 0) -> "Pair":
        """A copy whose correction is chosen on these simulations, which training must not have used."""
        if self._obstacle() or self.forward.notes["noise_free"]:
            correction = self.correction
        else:
            correction = choose_correction(self._likelihood(), self.inverse, theta, data, seed)
        notes = self.inverse.notes | {"correction": correction.model_dump()}
        return replace(self, inverse=replace(self.inverse, notes=notes))

    def posterior(
        self,
        observed: Table,
        *,
        prior: Any = None,
        together: bool = False,
        draws: int | None = None,
        seed: int = 0,
    ) -> Posterior:
        """The best posterior that the pair can give, for each row of `observed`.

        Args:
            prior: A new prior, within the range that was simulated. Nothing is retrained.
            together: The rows are independent observations of one parameter set. The result has one row.
            draws: How many draws a corrected row keeps for its moments and quantiles: by default from
                10,000 for a few rows to 500 for many. `sample` makes more when asked for more.
        """
        pred, correction = self.inverse.predict(observed), self.correction
        together = together and len(pred) > 1
        required = together or prior is not None
        if required and (
            obstacle := self._obstacle()
            or (together and self.forward.notes["noise_free"] and correction.reason)
        ):
            raise ProBotError(f"A new prior or several observations need importance weights, but {obstacle}.")
        if not len(pred) or not (required or correction.strength):
            reasons = np.full(len(pred), correction.reason, object)
            return _posterior(pred, np.full(len(pred), np.nan), reasons)
        groups = [slice(0, len(pred))] if together else [slice(row, row + 1) for row in range(len(pred))]
        draws = int(np.clip(50_000 // len(groups), 500, 10_000)) if draws is None else draws
        if draws < 2 * _FEWEST_EFFECTIVE:
            raise ProBotError(
                f"A corrected posterior needs at least {2 * _FEWEST_EFFECTIVE} draws, not {draws}."
            )
        check_limit(draws, MAX_DRAWS, "draws a row")
        check_memory(
            24 * draws * len(groups) * len(pred.names), "These posteriors", "Pass fewer rows or draws."
        )
        reason = "the likelihoods of the observations are multiplied" if together else correction.reason
        weighting = _Weighting(
            self._likelihood(),
            self.inverse,
            1.0 if together else correction.strength,
            self._new_prior(prior),
            required,
            reason,
        )
        return weighting.posterior(
            pred, torch.tensor(self.forward.target_map.values(observed)), groups, draws, seed
        )

    def _likelihood(self) -> Likelihood:
        return Likelihood(self.forward, Prior.of(self.prior, self.inverse.targets))

    def _obstacle(self) -> str | None:
        if self.prior is None:
            return "the pair was given no prior"
        if not (self._likelihood().prior.is_continuous and all(self.inverse.target_map.varies)):
            return "a parameter is discrete or constant"
        return None

    def _new_prior(self, prior: Any) -> Prior | None:
        if prior is None:
            return None
        new = Prior.of(prior, self.inverse.targets)
        if not new.is_continuous:
            raise ProBotError("A new prior must be continuous.")
        draws = new.draw(4000, np.random.default_rng(0))
        beyond = (
            ~np.isfinite(self._likelihood().prior.log_density(draws)) | self.forward.scalers.encode(draws)[2]
        )
        if beyond.mean() > 0.05:
            raise ProBotError(
                f"{beyond.mean():.0%} of the new prior lies where nothing was simulated. "
                "Narrow it, or simulate from a wider prior."
            )
        return new


@dataclass(frozen=True)
class _Weighting:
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
        generator = torch_generator(seed)
        rows = [self._answer(pred[group], data[group], draws, generator) for group in groups]
        sources, values, ess, reasons = zip(*rows, strict=True)
        answered = np.array([pred.answered[group].all() for group in groups])
        outside = np.array([pred.outside[group].any() for group in groups])
        corrected = replace(
            pred, source=Corrected(torch.stack(values, 1), sources), answered=answered, outside=outside
        )
        return _posterior(corrected, np.array(ess), np.array(reasons, object))

    def _answer(
        self, pred: Prediction, data: Tensor, draws: int, generator: torch.Generator
    ) -> tuple[Weighted | Distribution, Tensor, float, str]:
        inverse, reason = [pred[row].distribution for row in range(len(pred))], _OUTSIDE
        if pred.answered.all() and (self.required or not pred.outside.any()):
            target = partial(self._log_target, data[:, None])
            sampler = Sampler(
                target, inverse, self.prior or self.likelihood.prior, self.inverse.target_map.warps
            )
            weighted, particles = weigh(sampler, draws, generator)
            if particles.ess >= _FEWEST_EFFECTIVE:
                return weighted, particles.resample(draws, generator), particles.ess, self.reason
            if self.required:
                raise ProBotError(
                    f"The effective sample size collapsed to {particles.ess:.0f}: the observations and the prior "
                    "hardly overlap. Check them, or simulate near them."
                )
            reason = _COLLAPSED
        return inverse[0], inverse[0].sample(draws, generator)[:, 0], np.nan, reason

    def _log_target(self, data: Tensor, theta: Tensor, log_inverse: Tensor) -> Tensor:
        """The prior times a blend of two likelihoods: the forward model's, and inverse / old prior."""
        log_density = old = self.likelihood.log_prior(theta)
        if self.prior:
            log_density = self.likelihood.log_prior(theta, self.prior)
        if self.strength < 1:
            log_density = log_density + (1 - self.strength) * (log_inverse - old)
        if self.strength > 0:
            log_density = log_density + self.strength * self.likelihood.log_density(theta, data)
        return log_density


def _posterior(pred: Prediction, ess: Any, reasons: Any) -> Posterior:
    shared = {field.name: getattr(pred, field.name) for field in fields(Prediction)}
    return Posterior(
        **shared, method=np.where(np.isnan(ess), "inverse", "corrected"), ess=ess, reason=reasons
    )
