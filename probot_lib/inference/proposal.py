"""Importance sampling with a proposal that adapts to its target and cannot lose a mode."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from probot_lib.inference.prior import Prior
from probot_lib.predictive.covariance import Full
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped

_PRIOR_SHARE, _INVERSE_SHARE = 0.03, 0.12
_GOOD_ENOUGH = 0.6  # effective draws for each draw
_MOST_ROUNDS = 15
_LEAST_GAIN = 0.01  # nats a point, for one more round of fitting a mixture
_CHUNK_ROWS = 2048


class Particles(NamedTuple):
    theta: Tensor  # (S, P)
    log_weights: Tensor  # (S,)

    @property
    def ess(self) -> float:
        """The effective sample size."""
        return float((1 / self.log_weights.softmax(0).square().sum()).nan_to_num(0))

    @property
    def efficiency(self) -> float:
        return self.ess / len(self.theta)

    def resample(self, count: int, generator: Generator) -> Tensor:
        """Systematic resampling, which repeats a particle as seldom as its weight allows."""
        points = (
            torch.randperm(count, generator=generator) + torch.rand((), generator=generator).double()
        ) / count
        picks = torch.searchsorted(self.log_weights.softmax(0).cumsum(0), points)
        return self.theta[picks.clamp(max=len(self.theta) - 1)]


@dataclass(frozen=True)
class Sampler:
    """Draws for one posterior.

    The prior and the inverse model always keep a share of the proposal, so a mode that the fitted
    mixture misses is still drawn, with a weight that makes up for it.

    Attributes:
        log_target: The unnormalised log density of parameters, given `inverse`'s and `prior`'s of them.
        inverse: One-row distributions, of the observations.
    """

    log_target: Callable[[Tensor, Tensor, Tensor], Tensor]
    inverse: Sequence[Distribution]
    prior: Prior
    warps: Sequence[Warp]
    fitted: Distribution | None = None

    def log_density(self, theta: Tensor) -> Tensor:
        """Of the target, unnormalised."""
        return self.log_target(theta, self._log_inverse(theta), self._log_prior(theta))

    def draw(self, count: int, generator: Generator) -> Particles:
        from_prior = math.ceil(count * _PRIOR_SHARE)
        each = math.ceil(count * (_INVERSE_SHARE if self.fitted else 1 - _PRIOR_SHARE) / len(self.inverse))
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        draws = [torch.from_numpy(self.prior.draw(from_prior, rng))]
        draws += [part.sample(each, generator)[:, 0] for part in self.inverse]
        if self.fitted:
            draws.append(self.fitted.sample(max(1, count - sum(map(len, draws))), generator)[:, 0])
        theta = torch.cat(draws)
        log_prior, log_inverse = self._log_prior(theta), self._log_inverse(theta)
        densities = [log_prior, log_inverse]
        counts = [from_prior, each * len(self.inverse)]
        if self.fitted:
            densities.append(log_prob_of_many(self.fitted, theta))
            counts.append(len(draws[-1]))
        log_proposal = (torch.stack(densities, 1) + (torch.tensor(counts) / len(theta)).log()).logsumexp(1)
        log_weights = self.log_target(theta, log_inverse, log_prior) - log_proposal
        return Particles(theta, log_weights.nan_to_num(-math.inf, -math.inf, -math.inf))

    def adapted(self, count: int, generator: Generator) -> tuple["Sampler", Particles]:
        """Refit the proposal, `count` draws at a time, while that pays. Returns it with its last draws."""
        sampler, particles = self, self.draw(count, generator)
        fewest = min(count / 4, max(count / 20, 20 * len(self.warps)))
        for _ in range(_MOST_ROUNDS):
            if particles.efficiency > _GOOD_ENOUGH or particles.log_weights.isfinite().sum() < 2 * fewest:
                break
            refitted = replace(sampler, fitted=self._fit(_softened(particles, fewest), generator))
            trial = refitted.draw(count, generator)
            settled = particles.ess > fewest and trial.ess < 1.5 * particles.ess
            if not settled or trial.ess > particles.ess:
                sampler, particles = refitted, trial
            if settled:
                break
        return sampler, particles

    def _log_prior(self, theta: Tensor) -> Tensor:
        return torch.from_numpy(self.prior.log_density(theta.numpy()))

    def _log_inverse(self, theta: Tensor) -> Tensor:
        each = torch.stack([log_prob_of_many(part, theta) for part in self.inverse])
        return each.logsumexp(0) - math.log(len(each))

    def _fit(self, particles: Particles, generator: Generator) -> Distribution:
        theta = particles.resample(min(4000, 2 * round(particles.ess)), generator)
        z = torch.stack(
            [
                warp.stretch(warp.step_inside(column))
                for warp, column in zip(self.warps, theta.T, strict=True)
            ],
            1,
        )
        components = int(np.clip(particles.ess / (2 * (z.shape[1] + 2) ** 2), 4, 24))
        return Warped(fit_mixture(z, components), self.warps)


def fit_mixture(points: Tensor, components: int, rounds: int = 12) -> Mixture:
    """A one-row mixture by expectation-maximisation, a little wide, as a proposal should be."""
    centre, scale = points.mean(0), points.std(0).clamp(min=1e-150)
    z, size = (points - centre) / scale, points.shape[1]
    shares = torch.nn.functional.one_hot(torch.cdist(z, z[:components]).argmin(1), components).T.to(z)
    score = -math.inf
    for _ in range(rounds):
        totals = shares.sum(1) + 1e-6
        means = shares @ z / totals[:, None]
        offsets = z - means[:, None]
        scatter = (offsets * shares[..., None]).mT @ offsets
        # A component with few points borrows the shape that the others have.
        borrowed = size * scatter.sum(0) / len(z) + 1e-9 * torch.eye(size)
        covariances = (scatter + borrowed) / (totals + size)[:, None, None]
        mixture = Mixture((totals / totals.sum()).log()[:, None], means[..., None], Full.of(covariances))
        parts = mixture.component_log_probs(z)
        whole = parts.logsumexp(0)
        shares, before, score = (parts - whole).clamp(min=-60).exp(), score, float(whole.mean())
        if score - before < _LEAST_GAIN:
            break
    return replace(mixture, covariance=Full.of(1.25 * covariances)).affine(centre, scale)


def _softened(particles: Particles, fewest: float) -> Particles:
    """Flatten the weights until enough particles count, so that the proposal closes in step by step."""
    while particles.ess < fewest:
        particles = Particles(particles.theta, 0.8 * particles.log_weights)
    return particles


def log_prob_of_many(one_row: Distribution, theta: Tensor) -> Tensor:
    """In chunks that stay in the processor's cache."""
    return torch.cat([one_row.log_prob(part) for part in theta.split(_CHUNK_ROWS)])
