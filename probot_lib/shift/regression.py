"""Conjugate linear regression, averaged over priors and noise levels by their evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from probot_lib.columns.matching import Array

# Noise and prior sds, in units of the old model's own sd.
_NOISES = np.exp(np.arange(-35, 141) / 10)[:, None]
_SIZES = np.exp(np.arange(-6, 33) / 2)


def _prior() -> Array:
    """Some chance that nothing changed, or not the noise; else tails that a few rows can overrule."""
    relative = _SIZES / _NOISES.clip(min=1)  # or a noisier source's offset would be shrunk as noise
    noises, sizes = 1 / (_NOISES**-2 + _NOISES**1.5), 1 / (relative**-1 + relative**2)
    same = _NOISES == 1
    changed = (0.15 * same + 0.85 * noises / noises.sum()) * sizes / sizes.sum(1, keepdims=True)
    return 0.3 * same * (_SIZES[0] == _SIZES) + 0.7 * changed


_LOG_PRIOR = np.log(_prior())


@dataclass(frozen=True)
class Regression:
    """y = Xw + noise·ε with w ~ N(0, size²·I), for every noise and size of a grid at once."""

    design: Array  # (n, F)
    y: Array  # (n,)

    @cached_property
    def _spectrum(self) -> tuple[Array, Array, Array, float]:
        """Singular values, y along their directions, those directions among the weights, the rest of y²."""
        left, singular, right = np.linalg.svd(self.design, full_matrices=False)
        along = left.T @ self.y
        return singular, along, right, float(np.square(self.y - left @ along).sum())

    def log_evidence(self, noise: Array, size: Array) -> Array:
        """ln p(y), less n·ln(2π) / 2."""
        singular, along, _, rest = self._spectrum
        variances = noise[..., None] ** 2 + (size[..., None] * singular) ** 2
        outside = rest / noise**2 + (len(self.y) - len(singular)) * np.log(noise**2)
        return -((along**2 / variances + np.log(variances)).sum(-1) + outside) / 2

    def posterior(self, noise: Array, size: Array, shares: Array) -> tuple[Array, Array]:
        """Mean and covariance of w, for G noises and sizes whose posteriors are mixed in these shares."""
        singular, along, right, _ = self._spectrum
        gain = size[:, None] ** 2 * singular / (noise[:, None] ** 2 + (size[:, None] * singular) ** 2)
        means = gain * along
        mean = shares @ means
        inner = (means - mean).T * shares @ (means - mean) - np.diag(shares * size**2 @ (gain * singular))
        return mean @ right, right.T @ inner @ right + shares @ size**2 * np.eye(right.shape[1])


def average(design: Array, y: Array, priors: Array, sds: Array) -> tuple[Array, Array, Array]:
    """The posterior of w in y = design·w + noise, when neither the prior nor the noise is known.

    Args:
        priors: (P, F) candidates for the weights' relative prior sds; 0 leaves a feature out.
        sds: (Q, n) candidates for the rows' relative noise sds.

    Returns:
        The mean (F,), the covariance (F, F), and the expected multiple (Q,) of each candidate's variance.
    """
    fits = [(q, prior, _scaled(design, y, prior, sd)) for q, sd in enumerate(sds) for prior in priors]
    logs = [fit.log_evidence(_NOISES, _SIZES) + _LOG_PRIOR - np.log(sds[q]).sum() for q, _, fit in fits]
    noises, sizes = np.broadcast_arrays(_NOISES, _SIZES)
    covariance, multiples = np.zeros((design.shape[1],) * 2), np.zeros(len(sds))
    means, chances = np.zeros((len(fits), design.shape[1])), np.zeros(len(fits))
    for place, ((q, prior, fit), shares) in enumerate(zip(fits, special.softmax(logs), strict=True)):
        if (likely := shares > 1e-12).any():
            used, chances[place] = prior > 0, shares[likely].sum()
            mean, spread = fit.posterior(noises[likely], sizes[likely], shares[likely] / chances[place])
            means[place, used] = prior[used] * mean
            covariance[np.ix_(used, used)] += chances[place] * np.outer(prior[used], prior[used]) * spread
            multiples[q] += (shares * noises**2).sum()
    mean = chances @ means
    return mean, covariance + (means - mean).T * chances @ (means - mean), multiples


def _scaled(design: Array, y: Array, prior: Array, sd: Array) -> Regression:
    return Regression((design * prior)[:, prior > 0] / sd[:, None], y / sd)
