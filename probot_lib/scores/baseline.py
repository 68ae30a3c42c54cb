"""Scores of forecasts that see no input: each row is predicted from the truths of other rows."""

import numpy as np
from scipy import special

_FOLDS = 5
_MIN_ROWS = 10


def baseline_crps(y: np.ndarray) -> np.ndarray:
    """Return the fair CRPS of each truth under all the other truths of its column.

    Args:
        y: Truths, shape (N, D), NaN where not observed.

    Returns:
        Shape (N, D); NaN where not observed and in columns of fewer than three truths.
    """
    scores = np.full_like(y, np.nan)
    for column, out in zip(y.T, scores.T, strict=True):
        if (count := np.count_nonzero(~np.isnan(column))) >= 3:
            order = np.argsort(column)[:count]
            values = column[order] - column[order[count // 2]]
            below = np.cumsum(values)
            distances = (2 * np.arange(1, count + 1) - count) * values + below[-1] - 2 * below
            others = (distances.sum() / 2 - distances) / ((count - 1) * (count - 2))
            out[order] = distances / (count - 1) - others
    return scores


def baseline_nll(y: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Return the cross-validated NLL of the better of a Gaussian and a Gaussian copula over histograms.

    Args:
        y: Truths, shape (N, D), NaN where not observed. Gaps are marginalised.
        rng: Deals the rows into folds.

    Returns:
        Shape (N,), or None with too few rows or a column of equal values, which has no density.
    """
    y = y[:, ~np.isnan(y).all(axis=0)]
    if len(y) < _MIN_ROWS or not (np.nanmax(y, axis=0) > np.nanmin(y, axis=0)).all():
        return None
    folds = rng.permutation(len(y)) % _FOLDS
    y = y - np.nanmedian(y, axis=0)
    scale = np.nanstd(y, axis=0)
    y = (y - np.nanmean(y, axis=0)) / scale
    gaussian, copula = np.empty(len(y)), np.empty(len(y))
    for fold in range(_FOLDS):
        held = folds == fold
        gaussian[held] = _gaussian_nll(y[~held], y[held])
        copula[held] = _copula_nll(y, held)
    return min(gaussian, copula, key=np.sum) + ~np.isnan(y) @ np.log(scale)


def _copula_nll(y: np.ndarray, held: np.ndarray) -> np.ndarray:
    margins = [_histogram(column, held) for column in y.T]
    cdf, density = np.transpose(margins, (1, 2, 0))
    scores = special.ndtri(cdf.clip(0.5 / len(y), 1 - 0.5 / len(y)))
    log_jacobian = np.log(density[held]) + 0.5 * (scores[held] ** 2 + np.log(2 * np.pi))
    return _gaussian_nll(scores[~held], scores[held]) - np.nansum(log_jacobian, axis=1)


def _histogram(column: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the CDF and density, at every value, of a histogram of the rows that are not held out."""
    known = np.sort(column[~held & ~np.isnan(column)])
    # Bins narrow towards the ends, which keeps long tails from spreading their mass evenly.
    levels = np.sin(np.linspace(0, np.pi / 2, int(2 * np.cbrt(len(known))) + 2)[1:-1]) ** 2
    inner = known[(levels * len(known)).astype(int)]
    edges = np.unique([np.nanmin(column), *inner, np.nanmax(column)])
    mass = np.diff([0, *np.searchsorted(known, edges[1:-1]), len(known)]) + 0.5
    mass /= mass.sum()
    bins = np.searchsorted(edges[1:-1], column, side="right")
    density = (mass / np.diff(edges))[bins]
    return (mass.cumsum() - mass)[bins] + density * (column - edges[bins]), density


def _gaussian_nll(known: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Score `held` under a centred Gaussian fitted to `known`; both have columns of about unit variance."""
    precision, missing, values = np.linalg.inv(_covariance(known)), np.isnan(held), np.nan_to_num(held)
    pulls = values @ precision
    twice_nll = (values * pulls).sum(axis=1) - np.linalg.slogdet(precision / (2 * np.pi))[1]
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(missing.any(axis=1)):
        patterns.setdefault(missing[row].tobytes(), []).append(int(row))
    for rows in patterns.values():  # integrate over the gaps, which so far stand at 0
        gaps = np.flatnonzero(missing[rows[0]])
        part, pull = precision[np.ix_(gaps, gaps)], pulls[rows][:, gaps].T
        explained = (pull * np.linalg.solve(part, pull)).sum(axis=0)
        twice_nll[rows] += np.linalg.slogdet(part / (2 * np.pi))[1] - explained
    return twice_nll / 2


def _covariance(known: np.ndarray) -> np.ndarray:
    """Estimate pair by pair, and shrink towards independence by the share of it that is noise."""
    seen, filled = (~np.isnan(known)).astype(float), np.nan_to_num(known)
    counts, identity = (seen.T @ seen).clip(min=1), np.eye(known.shape[1])
    moments = filled.T @ filled / counts
    noise = ((1 - moments.clip(-1, 1) ** 2) ** 2 / counts)[identity == 0].sum()
    shrinkage = min(1.0, noise / max((moments[identity == 0] ** 2).sum(), 1e-12)) if noise else 0.0
    variances, axes = np.linalg.eigh((1 - shrinkage) * moments + shrinkage * identity)
    # Gaps can make an eigenvalue negative; its size then shows how far the small ones can be trusted.
    return axes * variances.clip(min=max(1e-6, -2 * variances[0])) @ axes.T
