"""How much more common each bin of a target has become, judged from forecasts alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from probot_lib.columns.matching import Array

_EDGES = 40
# The log ratio is a sum of smooth terms: a shift, a change of width, and four waves.
_PRIOR_SDS = np.array([1.0, 0.4, 0.3, 0.3, 0.2, 0.2])
_TERMS_TRIED = {1: 0.5, 2: 0.3, 6: 0.2}  # with their prior chances
_CONVINCING = 8  # a Bayes factor


def bin_edges(labels: Array) -> Array:
    """Evenly spaced in the labels' normal scores, and midway between values, so that none lies on one."""
    reach = special.ndtri(1 - max(4 / len(labels), 1e-3))
    quantiles = np.quantile(labels, special.ndtr(np.linspace(-reach, reach, _EDGES)), method="lower")
    distinct = np.unique(labels)
    below = np.unique(np.searchsorted(distinct, quantiles).clip(max=len(distinct) - 2))
    return (distinct[below] + distinct[below + 1]) / 2


def log_ratios(new: Array, old: Array, slack: float) -> Array:
    """ln(q / p) for B bins, up to a constant, from the bin probabilities of (N, B) new and (n, B) old rows.

    At the fixed point of the EM of Saerens et al. (2002), the reweighted forecasts average to q. Solved
    bin by bin, that amplifies noise. Here it need only hold as well as the two samples can tell, along a
    few smooth terms, and the evidence says how many terms there are: none, if nothing has shifted.

    Args:
        slack: How far the forecasts' average may be off with no shift, in sds of a term.
    """
    samples = _Samples(new, old, slack)
    if samples.log_bayes_factor() < np.log(_CONVINCING):
        return np.zeros(new.shape[1])
    fits = [samples.fit(count, chance) for count, chance in _TERMS_TRIED.items()]
    return max(fits, key=lambda fit: fit[0])[1]


@dataclass(frozen=True, eq=False)
class _Samples:
    new: Array
    old: Array
    slack: float

    @cached_property
    def source(self) -> Array:
        shares = self.old.mean(0).clip(min=1e-9)
        return shares / shares.sum()

    @cached_property
    def terms(self) -> Array:
        """(B, up to 6) functions of the bins, uncorrelated and with variance 1 in the source."""
        levels, root = self.source.cumsum() - self.source / 2, np.sqrt(self.source)[:, None]
        scores, waves = special.ndtri(levels), [np.cos(np.pi * k * levels) for k in (1, 2, 3, 4)]
        return (np.linalg.qr(root * np.column_stack([scores**0, scores, scores**2, *waves]))[0] / root)[:, 1:]

    def log_bayes_factor(self) -> float:
        """For a shift against none. A gap counts only as far as a shift could show in these forecasts."""
        gap, noise, _ = self._gap(np.zeros(0))
        visible = np.atleast_2d(np.cov((self.new @ self.terms).T)) * _PRIOR_SDS[: len(gap)]
        return _log_normal(gap, noise + visible @ visible.T) - _log_normal(gap, noise)

    def fit(self, count: int, chance: float) -> tuple[float, Array]:
        """The log posterior chance of `count` terms, by Laplace's method, and their best log ratios."""
        from scipy import optimize  # slow to import, and predicting never needs it

        def misfit(scores: Array) -> Array:
            gap, noise, _ = self._gap(scores)
            return np.r_[np.linalg.solve(np.linalg.cholesky(noise), gap), scores]

        start = np.zeros(min(count, self.terms.shape[1]))
        best = optimize.least_squares(misfit, start, method="lm", ftol=1e-4)
        _, noise, spread = self._gap(best.x)
        # Without the errors' volume, a wild curve could win just by being uncertain.
        volume = np.linalg.slogdet([noise, spread])[1] @ [1, -1] + np.linalg.slogdet(best.jac.T @ best.jac)[1]
        return np.log(chance) - best.cost - volume / 2, self._curve(best.x)

    def _curve(self, scores: Array) -> Array:
        return self.terms[:, : len(scores)] @ (scores * _PRIOR_SDS[: len(scores)])

    def _gap(self, scores: Array) -> tuple[Array, Array, Array]:
        """The terms' means under the reweighted forecasts less those under q, and two covariances.

        The first is that gap's. It follows the ratios, since a bin that counts for much may rest on a few
        old rows. The second is that of the terms under q.
        """
        ratios = special.softmax(self._curve(scores))
        ratios /= self.source @ ratios
        weighted = ratios[:, None] * (centred := self.terms - self.source * ratios @ self.terms)
        gaps = self.new @ weighted / (self.new @ ratios).clip(min=1e-300)[:, None]
        spread = weighted.T * self.source @ centred + 1e-6 * np.eye(self.terms.shape[1])
        noise = sum(np.atleast_2d(np.cov(rows.T)) / len(rows) for rows in (gaps, self.old @ weighted))
        return gaps.mean(0), noise + self.slack**2 * spread, spread


def _log_normal(values: Array, covariance: Array) -> float:
    return -(values @ np.linalg.solve(covariance, values) + np.linalg.slogdet(covariance)[1]) / 2
