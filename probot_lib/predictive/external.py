"""Predictions that another tool made."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from probot_lib.columns.matching import Table, as_frame, as_matrix, broadcast, default_names, for_targets
from probot_lib.errors import ProBotError
from probot_lib.predictive.draws import Draws
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.prediction import Prediction
from probot_lib.predictive.recalibrated import Recalibrated


def from_samples(draws: ArrayLike, *, names: Sequence[str] | None = None) -> Prediction:
    """A prediction from draws of shape (S, N, D), or (S, N) for one target."""
    values = np.asarray(draws, dtype=np.float64)
    if values.ndim not in (2, 3) or len(values) < 2:
        raise ProBotError(
            f"Expected at least 2 draws, as (draws, rows, targets), but got shape {values.shape}."
        )
    _check_finite(values, "draws")
    distribution = Draws(torch.tensor(np.atleast_3d(values)))
    return Prediction.of(distribution, _names(names, distribution.shape[1]))


def from_normal(mean: Table, sd: Table, *, names: Sequence[str] | None = None) -> Prediction:
    """Independent normal targets. `mean` is (N, D) or (N,); `sd` has that shape or broadcasts to it."""
    frame = as_frame(mean, "y")
    means, sds = as_matrix(frame), for_targets(sd, list(frame))
    sds = broadcast(sds[:, None] if sds.ndim == means.shape[1] == 1 else sds, means.shape, "sds")
    _check_finite(means, "means")
    if count := np.count_nonzero(~((sds > 0) & (sds < np.inf))):
        raise ProBotError(f"{count:,} sds are not positive and finite. Correct them or leave those rows out.")
    mixture = Mixture.gaussian(torch.tensor(means), torch.tensor(sds))
    return Prediction.of(mixture, _names(list(frame.columns) if names is None else names, means.shape[1]))


def from_quantiles(
    quantiles: ArrayLike, levels: ArrayLike, *, names: Sequence[str] | None = None
) -> Prediction:
    """Independent targets from quantiles of shape (L, N, D), or (L, N) for one target, at L `levels`.

    Between the quantiles and beyond them the shape is that of a normal. Quantiles that cross are sorted.
    """
    values, shares = np.asarray(quantiles, dtype=np.float64), np.asarray(levels, dtype=np.float64)
    if (
        shares.ndim != 1
        or not 2 <= len(shares) == len(set(shares))
        or not ((shares > 0) & (shares < 1)).all()
    ):
        raise ProBotError(f"Expected at least 2 distinct levels between 0 and 1, but got {levels!r}.")
    if values.ndim not in (2, 3) or len(values) != len(shares):
        raise ProBotError(
            f"Expected quantiles as ({len(shares)} levels, rows, targets), but got shape {values.shape}."
        )
    _check_finite(values, "quantiles")
    values = np.sort(np.atleast_3d(values), axis=0)
    if count := np.count_nonzero(values[0] == values[-1]):
        raise ProBotError(
            f"{count:,} predictions have no spread: all their quantiles are equal. Leave them out."
        )
    distribution = Recalibrated.through(torch.tensor(np.sort(shares)), torch.tensor(values))
    return Prediction.of(distribution, _names(names, values.shape[2]))


def _check_finite(values: np.ndarray, what: str) -> None:
    if count := np.count_nonzero(~np.isfinite(values)):
        raise ProBotError(f"{count:,} {what} are NaN or infinite. Correct them or leave those rows out.")


def _names(names: Sequence[str] | None, targets: int) -> list[str]:
    if names is None:
        return default_names("y", targets)
    names = [names] if isinstance(names, str) else list(names)
    if not len(names) == len(set(names)) == targets:
        raise ProBotError(f"Got the names {names} for {targets} targets. Give each target a name of its own.")
    return names
