"""The fitted profiles of one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probot_lib.columns.matching import Array, Table, is_named
from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import check_limit
from probot_lib.predictive.prediction import Prediction
from probot_lib.profiles.left_out import LeftOut, leave_out
from probot_lib.profiles.outlook import Interval, Outlook
from probot_lib.profiles.profile import Profile
from probot_lib.profiles.rows import Label, as_column, as_depths
from probot_lib.profiles.settings import MAX_PREDICTIONS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANELS = 16  # in one figure


class UnknownProfile(ProBotError, KeyError):
    """A `KeyError` too, so that `in` and `get` work."""

    __str__ = ProBotError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Profiles(Mapping[Label, Profile]):
    """A `Profile` for each id, in the table's order.

    Attributes:
        skipped: The ids with fewer than 2 complete rows, which have no fit.
    """

    by_id: dict[Label, Profile]
    skipped: list[Label]

    def __getitem__(self, label: Label) -> Profile:
        if label in self.by_id:
            return self.by_id[label]
        why = "It has fewer than 2 complete rows." if label in self.skipped else suggest(label, self)
        raise UnknownProfile(f"There is no fit for profile {label!r}. {why}")

    def __iter__(self) -> Iterator[Label]:
        return iter(self.by_id)

    def __len__(self) -> int:
        return len(self.by_id)

    def __repr__(self) -> str:
        return f"<{len(self):,} profiles of {self.first.columns.value}, {len(self.skipped):,} skipped>"

    @property
    def first(self) -> Profile:
        """All profiles share its `settings` and `columns`."""
        return next(iter(self.values()))

    @property
    def rmse(self) -> pd.Series:
        """Each profile's, by id."""
        return pd.Series({label: each.rmse for label, each in self.items()}, name="rmse").rename_axis("id")

    @property
    def fitted(self) -> pd.DataFrame:
        """The columns id, depth, value and fitted, with a row for each measurement."""
        rows = (
            pd.DataFrame(
                {"id": label, "depth": each.depths, "value": each.values, "fitted": each.fitted_mean}
            )
            for label, each in self.items()
        )
        return pd.concat(rows, ignore_index=True)

    def predict(self, table: Table, *, noise: float | None = None) -> Prediction:
        """For each row of a table with the id and depth columns of the fit.

        A row is not `answered` if its id or depth is missing, its profile was skipped, or it is out of reach.
        """
        columns = self.first.columns
        if not is_named(table):
            raise ProBotError("Give a table with ids and depths. For the same depths in all, use `table`.")
        depths, groups = columns.depths_in(table), columns.rows_by_id(table)
        check_limit(len(depths), MAX_PREDICTIONS, "rows")
        groups = {label: rows for label, rows in groups.items() if label not in self.skipped}
        parts = [_within_reach(self[label], depths[rows], noise) for label, rows in groups.items()]
        known = np.concatenate([np.empty(0, int), *groups.values()])
        others = np.setdiff1d(np.arange(len(depths)), known)
        parts.append(self.first.outlook(np.full(len(others), np.nan), noise))
        return Outlook.joined(parts, np.argsort(np.r_[known, others])).prediction(columns.value)

    def table(
        self,
        depths: ArrayLike | None = None,
        *,
        level: float = 0.9,
        interval: Interval = "predictive",
        noise: float | None = None,
    ) -> pd.DataFrame:
        """`Profile.table` for every profile, with the columns id and `outside` (of its measured depths)."""
        asked = None if depths is None else as_depths(as_column(depths, "depth"))
        grids = [each.even_depths() if asked is None else asked for each in self.values()]
        check_limit(sum(map(len, grids)), MAX_PREDICTIONS, "rows (profiles times depths)")
        whole = Outlook.joined(
            [_within_reach(*pair, noise) for pair in zip(self.values(), grids, strict=True)]
        )
        table = whole.table(level, interval).assign(outside=whole.outside)
        table.insert(0, "id", pd.Index(list(self)).repeat(len(grids[0])))
        return table

    def left_out(self, refits: int | None = None) -> LeftOut:
        """Fit again without each depth in turn, or without this many drawn at random, and predict it."""
        measured = {label: each.measured for label, each in self.items()}
        return leave_out(measured, self.first.settings, self.first.columns, refits)

    def plot(self, ids: Sequence[Label] | None = None, *, level: float = 0.9) -> "Figure":
        """A panel for each of these profiles; by default the first 16."""
        from probot_lib.profiles.plot import plot_profiles

        ids = list(self)[:PANELS] if ids is None else ids
        chosen = [ids] if isinstance(ids, str | int | np.integer) else list(ids)
        if not 1 <= len(chosen) <= 4 * PANELS:
            raise ProBotError(f"A figure holds 1 to {4 * PANELS} profiles, but got {len(chosen):,}.")
        return plot_profiles({str(label): self[label] for label in chosen}, level)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, for `load_profile`."""
        from probot_lib.profiles.file import save_profile

        save_profile(self, path)


def _within_reach(profile: Profile, depths: Array, noise: float | None) -> Outlook:
    """One shallow profile must not stop the answers for all the others."""
    reachable = np.where(depths > profile.measured.reach, np.nan, depths)
    return replace(profile.outlook(reachable, noise), depths=depths)
