"""From the user's arrays and tables to checked measurements. Imports no torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from probot_lib.columns.matching import Array, Table, as_frame, as_numbers, match
from probot_lib.errors import ProBotError
from probot_lib.limits import check_limit
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.settings import MAX_POINTS, MAX_PROFILES

Label = str | int | float
_LARGEST = 1e100  # its square must be a number too


class Columns(NamedTuple):
    """The user's names. Two depth columns are a layer's top and bottom."""

    depth: list[str]
    value: str
    id: str | None = None

    @classmethod
    def of(cls, depth: str | Sequence[str], value: str, id: str | None) -> "Columns":
        columns = cls(
            [str(name) for name in np.atleast_1d(depth)], str(value), None if id is None else str(id)
        )
        if len(columns.depth) not in (1, 2):
            raise ProBotError(f"Name one depth column, or a layer's top and bottom, but got {depth!r}.")
        if twice := [name for name in columns.names if columns.names.count(name) > 1]:
            raise ProBotError(f"{twice[0]!r} is named twice. Each column is a depth, the value or the id.")
        return columns

    @property
    def names(self) -> list[str]:
        return [*self.depth, self.value, *filter(None, [self.id])]

    @property
    def depth_label(self) -> str:
        return self.depth[0] if len(self.depth) == 1 else "depth"

    def depths_in(self, table: Table) -> Array:
        """A layer counts at its middle."""
        return np.mean([as_depths(column) for _, column in match(table, self.depth).items()], 0)

    def rows_by_id(self, table: Table) -> dict[Label, np.ndarray]:
        """The places of each profile's rows. With no id column, the one profile is named after the value."""
        if self.id is None:
            return {self.value: np.arange(len(as_frame(table, "")))}
        labels = match(table, [self.id])[self.id].astype(object).map(_label, na_action="ignore")
        codes, found = labels.replace("", None).factorize()
        places = pd.Series(codes).groupby(codes).indices
        return {_label(label): places[code] for code, label in enumerate(found)}


def as_column(numbers: ArrayLike, name: str) -> pd.Series:
    """A number, a list or a single column. A pandas column keeps its name, and masked cells are gaps."""
    if isinstance(numbers, pd.DataFrame) and numbers.shape[1] == 1:
        numbers = numbers.iloc[:, 0]
    if isinstance(numbers, pd.Series):
        return numbers.rename(numbers.name if isinstance(numbers.name, str) else name)
    flat: np.ndarray = np.ma.asarray(numbers, dtype=None if isinstance(numbers, np.ndarray) else object)
    if sum(size > 1 for size in flat.shape) > 1:
        raise ProBotError(f"Expected one {name} for each row, but got shape {flat.shape}. Give one column.")
    return pd.Series(flat.ravel(), name=name).infer_objects()


def as_depths(column: pd.Series) -> Array:
    """Depths from 0 down, with NaN for gaps."""
    depths = _finite_or_nan(column)
    if len(negative := depths[depths < 0]):
        raise ProBotError(
            f"{len(negative):,} depths in {column.name!r} are negative, such as {negative[0]:g}. Count depth "
            "downwards from 0 at the top, and leave a missing one empty."
        )
    return depths


def one_profile(depths: pd.Series, values: pd.Series) -> Measurements:
    if len(depths) != len(values):
        raise ProBotError(f"There are {len(depths):,} depths but {len(values):,} values. Give one for each.")
    measured = _complete(as_depths(depths), _finite_or_nan(values), "one profile")
    if (count := len(measured.depths)) < 2:
        raise ProBotError(f"A profile needs at least 2 rows with both a depth and a value, but has {count}.")
    return measured


def many_profiles(table: Table, columns: Columns) -> tuple[dict[Label, Measurements], list[Label]]:
    """The profiles that can be fitted, and the ids of those with fewer than 2 complete rows."""
    if (table := match(table, columns.names)).empty:
        raise ProBotError("The table has no rows. Export it again, or check how it was filtered.")
    depths, values = columns.depths_in(table), _finite_or_nan(table[columns.value])
    groups = columns.rows_by_id(table)
    check_limit(len(groups), MAX_PROFILES, "profiles")
    found = {label: _complete(depths[at], values[at], f"profile {label!r}") for label, at in groups.items()}
    if orphans := np.isfinite(depths + values).sum() - sum(len(each.depths) for each in found.values()):
        raise ProBotError(f"{orphans:,} measurements have no {columns.id!r}. Fill it in on every row.")
    usable = {label: measured for label, measured in found.items() if len(measured.depths) >= 2}
    if not usable:
        hint = f" Check that {columns.id!r} names the profile and not the row." if columns.id else ""
        raise ProBotError(f"No profile has 2 rows with both a depth and a value in {columns.value!r}.{hint}")
    return usable, [label for label in found if label not in usable]


def _complete(depths: Array, values: Array, what: str) -> Measurements:
    kept = np.isfinite(depths + values)
    check_limit(int(kept.sum()), MAX_POINTS, f"measurements in {what}")
    return Measurements(depths[kept], values[kept])


def _finite_or_nan(column: pd.Series) -> Array:
    numbers = as_numbers(column)
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    if (np.abs(numbers) > _LARGEST).any():
        raise ProBotError(f"{column.name!r} has numbers past {_LARGEST:g}. Leave missing values empty.")
    return numbers


def _label(cell: Any) -> Label:
    """An id as a file can store it. Whole numbers become floats in a column with a gap."""
    cell = cell.item() if isinstance(cell, np.number) else cell
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, int | float) else " ".join(str(cell).split())
