"""`fit_profile` and `fit_profiles`."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probot_lib.columns.matching import Table
from probot_lib.profiles.collection import Profiles
from probot_lib.profiles.profile import Profile
from probot_lib.profiles.rows import Columns, as_column, many_profiles, one_profile
from probot_lib.profiles.settings import ProfileSettings
from probot_lib.profiles.training import OnEpoch, train_profiles

_EPOCHS_APART = 50


def fit_profile(depths: ArrayLike, values: ArrayLike, *, verbose: bool = False, **settings: Any) -> Profile:
    """Fit du/dz = f(z, u) to one depth profile, with an ensemble of small networks for f.

    Args:
        depths: From 0 at the surface, in any order; repeats are allowed.
        values: One for each depth. Pairs with a gap are left out, and at least 2 must remain.
        verbose: Print the loss at the first, the last and every 50th epoch, on standard error.
        settings: members=5, y_surface=None, hidden=(16, 16), n_steps=4, epochs=500, lr=0.01, seed=0.

    >>> fit = fit_profile([5, 15, 30, 60, 100], [25, 18, 12, 8, 6.5], epochs=100)
    >>> fit.predict([10, 45]).mean.shape, fit.rmse < 2
    ((2, 1), True)
    """
    chosen, depth, value = _parse(settings), as_column(depths, "depth"), as_column(values, "value")
    measured = one_profile(depth, value)
    [learnt] = train_profiles([measured], chosen, _printer(chosen) if verbose else None)
    return Profile(measured, chosen, Columns([str(depth.name)], str(value.name)), *learnt)


def fit_profiles(
    table: Table,
    *,
    depth: str | Sequence[str],
    value: str,
    id: str | None = None,
    verbose: bool = False,
    **settings: Any,
) -> Profiles:
    """Fit every profile of a table in one batch. Each gets the fit that `fit_profile` would give it.

    Args:
        depth: A column, or those of a layer's top and bottom, whose middle then counts.
        value: The measured column.
        id: The column that tells the profiles apart. Without it the table is one profile.
        verbose, settings: As for `fit_profile`.
    """
    chosen = _parse(settings)
    return fit_table(table, Columns.of(depth, value, id), chosen, _printer(chosen) if verbose else None)


def fit_table(
    table: Table, columns: Columns, settings: ProfileSettings, on_epoch: OnEpoch | None
) -> Profiles:
    measured, skipped = many_profiles(table, columns)
    learnt = zip(measured.items(), train_profiles(list(measured.values()), settings, on_epoch), strict=True)
    return Profiles({label: Profile(each, settings, columns, *own) for (label, each), own in learnt}, skipped)


def _parse(settings: dict[str, Any]) -> ProfileSettings:
    return ProfileSettings.parse(
        {k: v.tolist() if isinstance(v, np.ndarray | np.generic) else v for k, v in settings.items()}
    )


def _printer(settings: ProfileSettings) -> OnEpoch:
    def tell(epoch: int, loss: float) -> None:
        if epoch in (1, settings.epochs) or epoch % _EPOCHS_APART == 0:
            print(f"Epoch {epoch}: loss {loss:.4g}", file=sys.stderr)

    return tell
