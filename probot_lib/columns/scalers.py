"""All column transforms of a model, fitted on its training rows."""

from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from probot_lib.columns import survey
from probot_lib.columns.inputs import (
    CategoryInput,
    Flags,
    NumberInput,
    fit_category,
    fit_number,
    measured_values,
)
from probot_lib.columns.matching import Array, Table, as_frame, as_numbers, match
from probot_lib.columns.selection import label_kind, mostly_numbers
from probot_lib.columns.targets import Target, fit_target
from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import MAX_INPUTS, MAX_TARGETS, check_limit
from probot_lib.settings import ColumnSettings, Scaling, Settings


class Scalers(Settings):
    """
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
        frame = self.select(x)
        features = np.empty((self.width, len(frame)), np.float32)
        unknown, outside, start = np.zeros(len(frame), bool), np.zeros(len(frame), bool), 0
        for column in self.inputs:
            encoded = column.encode(frame[column.name])
            features[start : (start := start + column.width)] = encoded.features
            unknown |= encoded.unknown
            outside |= encoded.outside
        return features.T, ~unknown, outside | unknown


def fit_scalers(
    x: Table, y: Table, columns: ColumnSettings, *, scaling: Scaling = "auto", carry_constants: bool = False
) -> Scalers:
    """Choose each column's transform.

    Args:
        carry_constants: The rows come from a simulator: a constant target is carried as one, and no
            value is taken for a sentinel unless it is declared.
    """
    x, y = as_frame(x, "x"), as_frame(y, "y")
    check_limit(x.shape[1], MAX_INPUTS, "input columns")
    check_limit(y.shape[1], MAX_TARGETS, "target columns")
    check_names(columns, [*x.columns, *y.columns])
    notes: list[str] = []

    def sentinels_of(name: str, values: Array) -> list[float]:
        if name in columns.missing or carry_constants:
            return [float(code) for code in np.atleast_1d(columns.missing.get(name, []))]
        return _undeclared_sentinels(name, values, notes)

    inputs: list[NumberInput | CategoryInput] = []
    left_out = {
        name: why for name, column in x.items() if (why := _why_unusable(column, columns, carry_constants))
    }
    for name, column in x.drop(columns=list(left_out)).items():
        if name in columns.categories or not (
            pd.api.types.is_numeric_dtype(column) or mostly_numbers(column)
        ):
            inputs.append(fit_category(column))
            continue
        values = as_numbers(column)
        sentinels = sentinels_of(name, values)
        log = name in columns.log or (name in columns.errors.values() and _all_positive(values, sentinels))
        inputs.append(number := fit_number(name, values, sentinels, log=log, scaling=scaling))
        if wild := np.count_nonzero(number.encode(column).outside):
            notes.append(
                f"Input {name!r} has {wild:,} wild outliers. They are reined in, and such rows are flagged."
            )

    targets = []
    for name, column in y.items():
        values, log, bounds = as_numbers(column), name in columns.log, columns.bounds.get(name)
        targets.append(
            fit_target(name, values, sentinels_of(name, values), log=log, bounds=bounds, scaling=scaling)
        )
    _check_usable(inputs, targets, left_out, carry_constants)
    if logged := [column.name for column in (*inputs, *targets) if getattr(column, "log", False)]:
        notes.append(f"On a log scale: {', '.join(logged)}.")
    notes += [
        f"Target {t.name!r} comes in steps of {t.step:g}; each value is spread over its step."
        for t in targets
        if t.step
    ]
    return Scalers(offered=list(x.columns), inputs=inputs, targets=targets, left_out=left_out, notes=notes)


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


def _all_positive(values: Array, sentinels: list[float]) -> bool:
    return bool((measured_values(values, sentinels) > 0).all())


def _undeclared_sentinels(name: str, values: Array, notes: list[str]) -> list[float]:
    found = survey.find_sentinels(values[np.isfinite(values)])
    notes += [
        f"In {name!r}, {code:g} ({np.count_nonzero(values == code):,} training rows) lies far from all other "
        "values and is read as a code for 'no value'. If it is a real one, set the column's `missing` to []."
        for code in found
    ]
    return found


def _check_usable(
    inputs: list, targets: list[Target], left_out: dict[str, str], carry_constants: bool
) -> None:
    if not inputs:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:10])
        raise ProBotError(
            f"No input can be used ({reasons or 'none given'}). "
            "Add one that varies, or name one under `include`."
        )
    constant = [target.name for target in targets if not target.scale]
    if not targets:
        raise ProBotError("There are no targets. Name at least one.")
    if constant and (len(constant) == len(targets) or not carry_constants):
        raise ProBotError(f"Target {constant[0]!r} is constant, so there is nothing to learn. Leave it out.")
