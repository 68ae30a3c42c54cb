"""A forward and an inverse model, and the posterior that they give together."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Table
from probot_lib.errors import ProBotError
from probot_lib.inference.correction import Correction, choose_correction
from probot_lib.inference.likelihood import Likelihood
from probot_lib.inference.posterior import Posterior
from probot_lib.inference.prior import Prior
from probot_lib.inference.weighting import FEWEST_EFFECTIVE, Weighting
from probot_lib.limits import MAX_DRAWS, check_limit, check_memory
from probot_lib.models.model import Model

_NOISE_FREE = "an output of the simulator is noise-free, so there is no likelihood"
_MOST_BEYOND = 0.05  # the share of a new prior that may lie where nothing was simulated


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
        if obstacle := self._no_likelihood or self._no_weights:
            return Correction(reason=obstacle)
        return Correction(**self.inverse.notes.get("correction", {"reason": "no correction has been tested"}))

    def tested(self, theta: Table, data: Table, *, seed: int = 0) -> "Pair":
        """A copy whose correction is chosen on these simulations, which training must not have used."""
        if self._no_likelihood or self._no_weights:
            correction = self.correction
        else:
            correction = choose_correction(self._likelihood, self.inverse, theta, data, seed)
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
        if together:
            self._check_together(pred.answered)
        new_prior = None if prior is None else self._new_prior(prior)
        required = together or new_prior is not None
        if not len(pred) or not (required or correction.strength):
            reasons = np.full(len(pred), correction.reason, object)
            return Posterior.reached(pred, np.full(len(pred), np.nan), reasons)
        groups = [slice(0, len(pred))] if together else [slice(row, row + 1) for row in range(len(pred))]
        draws = kept_draws(draws, len(groups), len(pred.names))
        strength = 1.0 if together else correction.strength
        reason = "the likelihoods of the observations are multiplied" if together else correction.reason
        reason = f"weighted to a new prior; {reason}" if new_prior else reason
        weighting = Weighting(self._likelihood, self.inverse, strength, new_prior, required, reason)
        return weighting.posterior(pred, self._likelihood.data(observed), groups, draws, seed)

    def save(self, path: str | PathLike[str]) -> None:
        """Write both models and the prior as one file, whole or not at all. `load_pair` reads it."""
        from probot_lib.inference.file import save_pair

        save_pair(self, path)

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self.forward, Prior.of(self.prior, self.inverse.targets))

    @cached_property
    def _no_weights(self) -> str | None:
        if self.prior is None:
            return "the pair was given no prior"
        if not (self._likelihood.prior.is_continuous and all(self.inverse.target_map.varies)):
            return "a parameter is discrete or constant"
        return None

    @property
    def _no_likelihood(self) -> str | None:
        return _NOISE_FREE if self.forward.notes["noise_free"] else None

    def _check_together(self, answered: np.ndarray) -> None:
        if obstacle := self._no_weights or self._no_likelihood:
            raise ProBotError(f"These observations cannot be joined, as {obstacle}. Take them one by one.")
        if not answered.all():
            raise ProBotError(
                f"Row {answered.argmin()} (counting from 0) has a gap of a kind that no simulation had. "
                "Fill it in, or leave the row out."
            )

    def _new_prior(self, prior: Any) -> Prior:
        if self._no_weights:
            raise ProBotError(f"A new prior cannot be weighed in, as {self._no_weights}. Simulate from it.")
        new = Prior.of(prior, self.inverse.targets)
        if not new.is_continuous:
            raise ProBotError("A new prior must be continuous. Simulate from it instead.")
        draws = new.draw(4000, np.random.default_rng(0))
        _, _, outside = self.forward.scalers.encode(pd.DataFrame(draws, columns=new.names))
        beyond = (outside | ~np.isfinite(self._likelihood.prior.log_density(draws))).mean()
        if beyond > _MOST_BEYOND:
            raise ProBotError(
                f"{beyond:.0%} of the new prior lies where nothing was simulated. "
                "Narrow it, or simulate from a wider prior."
            )
        return new


def kept_draws(draws: int | None, rows: int, parameters: int) -> int:
    """The draws for each of this many posteriors: those asked for, if they can be had, or the default."""
    draws = int(np.clip(50_000 // rows, 500, 10_000)) if draws is None else draws
    if not isinstance(draws, int | np.integer) or draws < 2 * FEWEST_EFFECTIVE:
        raise ProBotError(
            f"`draws` must be a whole number of at least {2 * FEWEST_EFFECTIVE}, not {draws!r}."
        )
    check_limit(draws, MAX_DRAWS, "draws a row")
    check_memory(24 * draws * rows * parameters, "These posteriors", "Pass fewer rows or draws.")
    return draws
