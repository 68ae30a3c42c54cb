"""All column transforms of a model."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype
from pydantic import Field

from probot_lib.columns import survey
from probot_lib.columns.inputs import CategoryInput, NumberInput, fit_category, fit_number, measured_values
from probot_lib.columns.matching import Array, Flags, Table, as_frame, as_numbers, match, match_columns
from probot_lib.columns.selection import label_kind, mostly_numbers
from probot_lib.columns.targets import Target, fit_target
from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import MAX_INPUTS, MAX_TARGETS, check_limit
from probot_lib.settings import ColumnSettings, Scaling, Settings


class Scalers(Settings):
    """The transforms that a model saves.

    Attributes:
        offered: Every input column that was given, in order, so that arrays match by position.
        left_out: The reason why each unused one is unused.
        notes: What was noticed and done about it, in sentences.
    """

    offered: list[str]
    inputs: list[Annotated[NumberInput | CategoryInput, Field(discriminator="kind")]]
    targets: list[Target]
    left_out: dict[str, str] = {}
    notes: list[str] = []

    @property
    def categorical(self) -> list[str]:
        return [column.name for column in self.inputs if isinstance(column, CategoryInput)]

    @property
    def width(self) -> int:
        """The number of features."""
        return sum(column.width for column in self.inputs)

    def select(self, x: Table) -> pd.DataFrame:
        """The columns of `x` that are used."""
        return match(x, self.offered, [column.name for column in self.inputs])

    def encode(self, x: Table) -> tuple[NDArray[np.float32], Flags, Flags]:
        """Features (N, F), the rows that can be answered, and the rows outside the training range."""
        columns = match_columns(x, self.offered, [column.name for column in self.inputs])
        rows = len(columns[0] if columns else x)
        features = np.empty((self.width, rows), np.float32)
        unknown, outside, start = np.zeros(rows, bool), np.zeros(rows, bool), 0
        for column, values in zip(self.inputs, columns, strict=True):
            encoded = column.encode(values)
            features[start : (start := start + column.width)] = encoded.features
            unknown |= encoded.unknown
            outside |= encoded.outside
        return features.T, ~unknown, outside | unknown


def fit_scalers(
    x: Table,
    y: Table,
    columns: ColumnSettings,
    *,
    scaling: Scaling = "auto",
    simulated: bool = False,
    training_rows: int | None = None,
) -> Scalers:
    """Choose each column's transform, from every row but the test rows.

    Args:
        simulated: The rows come from a simulator: a constant target is carried as one, and nothing is
            taken for a sentinel or an identifier unless it is declared.
        training_rows: How many of the first rows will be trained on. Only their categories become known.
    """
    x, y = as_frame(x, "x"), as_frame(y, "y")
    check_limit(x.shape[1], MAX_INPUTS, "input columns")
    check_limit(y.shape[1], MAX_TARGETS, "target columns")
    check_names(columns, [*x.columns, *y.columns])
    fitter = _ColumnFitter(columns, scaling, simulated)
    left_out = {name: why for name, column in x.items() if (why := _why_unusable(column, columns, simulated))}
    inputs = [fitter.input(column, training_rows) for name, column in x.items() if name not in left_out]
    targets = [fitter.target(column) for _, column in y.items()]
    _check_usable(inputs, targets, left_out, simulated)
    numbers: list[NumberInput | Target] = [column for column in inputs if isinstance(column, NumberInput)]
    if logged := [column.name for column in (*numbers, *targets) if column.log]:
        fitter.notes.append(f"On a log scale: {', '.join(logged)}.")
    return Scalers(
        offered=list(x.columns), inputs=inputs, targets=targets, left_out=left_out, notes=fitter.notes
    )


@dataclass
class _ColumnFitter:
    """Applies what was declared, and notes what it decides for itself."""

    declared: ColumnSettings
    scaling: Scaling
    simulated: bool
    notes: list[str] = field(default_factory=list)

    def input(self, column: pd.Series, training_rows: int | None) -> NumberInput | CategoryInput:
        name = str(column.name)
        if name in self.declared.categories or not (is_numeric_dtype(column) or mostly_numbers(column)):
            return fit_category(column.iloc[:training_rows])
        values = as_numbers(column)
        sentinels = self._sentinels(name, values)
        is_error = name in self.declared.errors.values() and (measured_values(values, sentinels) > 0).all()
        number = fit_number(
            name, values, sentinels, log=bool(is_error or name in self.declared.log), scaling=self.scaling
        )
        if wild := np.count_nonzero(number.encode(column).outside):
            self.notes.append(f"Input {name!r} has {wild:,} wild outliers. They are reined in and flagged.")
        return number

    def target(self, column: pd.Series) -> Target:
        name, values = str(column.name), as_numbers(column)
        log, bounds = name in self.declared.log, self.declared.bounds.get(name)
        target = fit_target(
            name, values, self._sentinels(name, values), log=log, bounds=bounds, scaling=self.scaling
        )
        if target.step:
            self.notes.append(f"Target {name!r} comes in steps of {target.step:g}, over which it is spread.")
        measured = measured_values(values, target.sentinels)
        if (
            not target.log
            and target.scale
            and (wild := np.count_nonzero(np.abs(measured - target.centre) > 100 * target.scale))
        ):
            self.notes.append(f"Target {name!r} has {wild:,} wild outliers, which widen its sd. Check them.")
        if not (target.log or bounds or target.step) and 0 <= measured.min() < target.scale / 4:
            self.notes.append(
                f"Target {name!r} comes near 0 and never below, but its predictions can. If it cannot be "
                f"negative, set columns.bounds.{name} = [0, inf]."
            )
        return target

    def _sentinels(self, name: str, values: Array) -> list[float]:
        if name in self.declared.missing or self.simulated:
            return [float(code) for code in np.atleast_1d(self.declared.missing.get(name, []))]
        found = survey.find_sentinels(values[np.isfinite(values)])
        self.notes += [
            f"In {name!r}, {code:g} ({np.count_nonzero(values == code):,} rows) lies far from the rest "
            f"and is read as a code for 'no value'. If it is a real one, set columns.missing.{name} = []."
            for code in found
        ]
        return found


def check_names(columns: ColumnSettings, known: list[str]) -> None:
    """Refuse settings for a column that does not exist."""
    for name in columns.names:
        if name not in known:
            raise ProBotError(
                f"The column settings name {name!r}, which is no input or target. {suggest(name, known)}"
            )


def _why_unusable(column: pd.Series, columns: ColumnSettings, simulated: bool) -> str | None:
    if column.isna().all():
        return "empty"
    if column.notna().all() and column.eq(column.iloc[0]).all():
        return "constant"
    return None if simulated or column.name in columns.names else label_kind(column)


def _check_usable(inputs: list, targets: list[Target], left_out: dict[str, str], simulated: bool) -> None:
    if not inputs:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:10])
        raise ProBotError(
            f"No input can be used ({reasons or 'none given'}). "
            "Add one that varies, or name one under `include`."
        )
    constant = [target.name for target in targets if not target.scale]
    if not targets:
        raise ProBotError("There are no targets. Name at least one.")
    if constant and (len(constant) == len(targets) or not simulated):
        raise ProBotError(f"Target {constant[0]!r} is constant, so there is nothing to learn. Leave it out.")
