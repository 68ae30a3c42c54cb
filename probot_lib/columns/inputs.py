"""Turning one input column into the network's features."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from probot_lib.columns import survey
from probot_lib.columns.matching import Array, ColumnLike, Flags, as_numbers
from probot_lib.errors import ProBotError
from probot_lib.limits import MAX_CATEGORIES, check_limit
from probot_lib.settings import Scaling, Settings


class Encoded(NamedTuple):
    features: list[NDArray[np.generic]]  # each (N,)
    unknown: Flags  # nothing in training says what this value means
    outside: Flags


class NumberInput(Settings):
    """A measured input. One marker says that there is no value; each sentinel raises a second, its own."""

    kind: Literal["number"] = "number"
    name: str
    log: bool = False
    soft_log: float = 0.0  # the unit of an inverse hyperbolic sine, if any
    centre: float = 0.0
    scale: float = 1.0
    low: float = -math.inf  # the expected range, as feature values
    high: float = math.inf
    sentinels: list[float] = []
    gaps: bool = False

    @property
    def width(self) -> int:
        return 2 + len(self.sentinels) if self.gaps else 1

    def compress(self, values: Array) -> Array:
        if self.log:
            return np.log(np.maximum(values, np.finfo(np.float64).tiny))
        return np.arcsinh(values / self.soft_log) if self.soft_log else values

    def encode(self, column: ColumnLike) -> Encoded:
        values = as_numbers(column)
        coded = [is_code(values, code) for code in self.sentinels]
        gap = reduce(np.logical_or, coded, ~np.isfinite(values))
        feature = (self.compress(values) - self.centre) / self.scale
        feature[gap] = 0
        outside = ~gap & ((feature < self.low) | (feature > self.high))
        if outside.any():  # far values level off, so that none can swamp the network
            edge = feature[outside].clip(self.low, self.high)
            feature[outside] = edge + 3 * np.tanh((feature[outside] - edge) / 3)
        if self.gaps:
            return Encoded([feature, gap, *coded], np.zeros_like(gap), outside)
        return Encoded([feature], gap, outside)


class CategoryInput(Settings):
    """An input with one marker for each level. A gap is a level of its own, spelled ""."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, column: ColumnLike) -> Encoded:
        codes, labels = _labels(column)
        places = pd.Index(self.levels).get_indexer(labels)[codes]
        return Encoded([places == place for place in range(self.width)], places < 0, places < 0)


def fit_category(column: pd.Series) -> CategoryInput:
    levels = sorted(set(_labels(column)[1]))
    check_limit(len(levels), MAX_CATEGORIES, f"categories in column {column.name!r}")
    return CategoryInput(name=str(column.name), levels=levels)


def fit_number(
    name: str, values: Array, sentinels: list[float], *, log: bool, scaling: Scaling
) -> NumberInput:
    """Choose the transform from the column's ordinary values."""
    measured = measured_values(values, sentinels)
    column = NumberInput(name=name, sentinels=sentinels, gaps=len(measured) < len(values))
    if log:
        check_positive(name, measured)
    if not len(measured):
        return column.model_copy(update={"low": 0.0, "high": 0.0})
    if log or (scaling == "auto" and survey.suits_log(measured)):
        column = column.model_copy(update={"log": True})
    elif scaling == "auto":
        column = column.model_copy(update={"soft_log": survey.soft_log_unit(measured)})
    plain = column.compress(measured)
    core = survey.tame(plain)
    centre, scale = core.mean(), core.std()
    if scaling == "robust-log":
        centre, scale = np.median(plain), np.ptp(np.quantile(plain, [0.25, 0.75])) or scale
    scale = scale or abs(centre) or 1.0
    # Fresh rows from the same source overshoot the training range, the more so if that had few rows.
    slack = np.ptp(core) * (0.01 + 4 * len(core) ** -0.6)
    low, high = (core.min() - slack - centre) / scale, (core.max() + slack - centre) / scale
    return NumberInput.parse(
        column.model_dump() | {"centre": centre, "scale": scale, "low": low, "high": high}
    )


def is_code(values: Array, code: float) -> Flags:
    """Equality that survives a file's single precision, where -99.9 is not quite -99.9."""
    return (values == code) | (values == float(np.float32(code)))


def blank_codes(values: Array, codes: Sequence[Sequence[float]]) -> Array:
    """A copy of (N, D) values with NaN in place of each column's own codes."""
    values = values.copy()
    for column, own in enumerate(codes):
        for code in own:
            values[is_code(values[:, column], code), column] = np.nan
    return values


def measured_values(values: Array, sentinels: list[float]) -> Array:
    """The values that are neither gaps nor sentinels."""
    return values[
        ~np.logical_or.reduce([~np.isfinite(values), *(is_code(values, code) for code in sentinels)])
    ]


def check_positive(name: str, values: Array) -> None:
    if count := np.count_nonzero(values <= 0):
        raise ProBotError(
            f"Column {name!r} is on a log scale, but {count:,} of its values are zero or negative. "
            "Declare them under `missing`, add an offset of your choice, or use bounds in place of the log."
        )


def _labels(column: ColumnLike) -> tuple[NDArray[np.intp], list[str]]:
    """Codes and their text, the same whether a file's reader saw 1, 1.0 or "1"."""
    codes, distinct = pd.factorize(pd.Series(column), use_na_sentinel=False)
    return codes, [_label(value) for value in distinct]


def _label(value: object) -> str:
    if pd.isna(value):
        return ""
    text = str(value).strip()
    return text.lower() if text.lower() in ("true", "false") else text.removesuffix(".0")
