"""How much more common each bin of a target has become, judged from forecasts alone."""

from collections.abc import Callable

import numpy as np
from scipy import special

from probot_lib.columns.matching import Array

_EDGES = 40
# The log ratio is a sum of smooth terms: a shift, a change of width, and four waves.
_PRIOR_SDS = np.array([1.0, 0.4, 0.3, 0.3, 0.2, 0.2])
_TERMS_TRIED = {0: 0.5, 1: 0.25, 2: 0.15, 6: 0.1}  # with their prior chances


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
    source = old.mean(0).clip(min=1e-9)
    terms = _smooth_terms(source / source.sum())
    noise = sum(np.atleast_2d(np.cov((rows @ terms).T)) / len(rows) for rows in (new, old))
    whitener = np.linalg.inv(np.linalg.cholesky(noise + slack**2 * np.eye(terms.shape[1])))

    def curve(scores: Array) -> Array:
        return terms[:, : len(scores)] @ (scores * _PRIOR_SDS[: len(scores)])

    def misfit(scores: Array) -> Array:
        ratios = special.softmax(curve(scores))
        implied = ratios * (1 / (new @ ratios).clip(min=1e-300) @ new) / len(new)
        return np.r_[whitener @ ((implied - source * ratios / (source @ ratios)) @ terms), scores]

    fits = [_fit(misfit, min(count, terms.shape[1]), chance) for count, chance in _TERMS_TRIED.items()]
    return curve(max(fits, key=lambda fit: fit[0])[1])


def _fit(misfit: Callable[[Array], Array], count: int, chance: float) -> tuple[float, Array]:
    """The log posterior chance of `count` terms, by Laplace's method, and their best scores."""
    if not count:
        return np.log(chance) - np.square(misfit(np.zeros(0))).sum() / 2, np.zeros(0)
    from scipy import optimize  # slow to import, and predicting never needs it

    best = optimize.least_squares(misfit, np.zeros(count), method="lm")
    return np.log(chance) - best.cost - np.linalg.slogdet(best.jac.T @ best.jac)[1] / 2, best.x


def _smooth_terms(shares: Array) -> Array:
    """(B, up to 6) functions of the bins, uncorrelated and with variance 1 under these shares."""
    levels = shares.cumsum() - shares / 2
    scores = special.ndtri(levels)
    waves = [np.cos(np.pi * k * levels) for k in (1, 2, 3, 4)]
    root = np.sqrt(shares)[:, None]
    return (np.linalg.qr(root * np.column_stack([scores**0, scores, scores**2, *waves]))[0] / root)[:, 1:]
