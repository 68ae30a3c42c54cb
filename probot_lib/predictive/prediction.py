"""The one kind of result that every model returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from probot_lib.arguments import check_whole
from probot_lib.columns.matching import Array, Flags, Table, as_matrix, broadcast, default_names, match
from probot_lib.errors import ProBotError
from probot_lib.limits import MAX_DRAWS, check_limit, check_memory
from probot_lib.predictive.deferred import Deferred, held_if_small
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.recording import Recording
from probot_lib.predictive.statistics import SUMMARY, estimate_reader, split_variance, statistic_reader
from probot_lib.predictive.streams import torch_generator

_CHUNK_VALUES = 2**19  # small enough to stay in the processor's cache


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """N distributions over D targets, in the user's units.

    Attributes:
        names: The targets.
        answered: False where an input had a gap or a category that training never saw. Every result
            for such a row is NaN.
        outside: True for rows outside what the model was trained on.
        constant: True for targets that a simulator never varies.
        recording: How the targets' values are written down.
    """

    source: Distribution | Deferred
    names: list[str]
    answered: Flags
    outside: Flags
    constant: Flags
    recording: Recording = Recording()
    _per_row: ClassVar[tuple[str, ...]] = ("answered", "outside")

    @classmethod
    def of(cls, distribution: Distribution, names: Sequence[str]) -> "Prediction":
        """A prediction with nothing flagged."""
        rows, targets = distribution.shape
        return cls(
            distribution, list(names), np.ones(rows, bool), np.zeros(rows, bool), np.zeros(targets, bool)
        )

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        return f"<Prediction of {', '.join(self.names)} for {len(self):,} rows>"

    def __getitem__(self, rows: Any) -> "Prediction":
        """The rows of a slice, a mask, indices or one index."""
        if not (isinstance(rows, slice) and rows.step is None):
            rows = np.atleast_1d(np.arange(len(self))[rows]).copy()
        source = self.source[rows if isinstance(rows, slice) else torch.tensor(rows)]
        return replace(self, source=source, **{name: getattr(self, name)[rows] for name in self._per_row})

    @cached_property
    def distribution(self) -> Distribution:
        """All rows at once, at the level of tensors. On a large prediction, use it through `map`."""
        return self.source.build()

    @property
    def mean(self) -> Array:
        """(N, D)."""
        return self._moments[0].copy()

    @property
    def sd(self) -> Array:
        """(N, D)."""
        return np.sqrt(self._moments[1])

    @cached_property
    def _moments(self) -> Array:
        return self.map(lambda part: torch.stack(part.moments))

    def variance_split(self) -> tuple[Array, Array]:
        """The members' mean variance (aleatoric) and the variance of their means (epistemic), each (N, D)."""
        aleatoric, epistemic = self.map(split_variance)
        return aleatoric, epistemic

    def quantile(self, level: ArrayLike) -> Array:
        """(N, D) for one level or an (N, D) array of them; (L, N, D) for a list of L levels."""
        levels = np.asarray(level, dtype=np.float64)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ProBotError(f"A quantile's level lies between 0 and 1, but got {level!r}.")
        if levels.ndim == 1:
            return self.map(lambda part: part.quantiles(torch.tensor(levels)))
        levels = broadcast(levels, (len(self), len(self.names)), "levels")
        return self.map(lambda part, levels: part.quantile(levels), levels)

    def cdf(self, y: Table) -> Array:
        """The probability that each target is at most `y`, (N, D)."""
        return self._at(y, lambda part, y: part.cdf(y))

    def log_prob(self, y: Table) -> Array:
        """Joint log density, (N,). Targets that are NaN are marginalised out."""
        return self._at(y, lambda part, y: part.log_prob(y)[..., None])[:, 0]

    def sample(self, draws: int, seed: int | None = 0) -> Array:
        """Joint draws, (S, N, D). The same seed gives the same draws; `None` gives fresh ones."""
        check_whole(draws, 1, "number of draws")
        check_limit(draws, MAX_DRAWS, "draws a row")
        check_memory(8 * draws * len(self) * len(self.names), "These draws", "Take fewer, or slice the rows.")
        generator = torch_generator(seed)
        return self.map(lambda part: part.sample(draws, generator), values_per_row=draws * len(self.names))

    def estimate(self, kind: str | float = "top") -> Array:
        """A point estimate from the components, as the median over members, (N, D).

        Args:
            kind: "top" for the centre of the heaviest component; "average" for the weighted average of
                the centres, taken on the fitted scale; or a weight above which "top" replaces "average".
        """
        return self.map(estimate_reader(kind))

    def summary(self, statistics: Sequence[str] = SUMMARY) -> pd.DataFrame:
        """A column `<target>_<statistic>` for each of mean, sd, top, average or qNN (q025 is 2.5%)."""
        statistics = [statistics] if isinstance(statistics, str) else statistics
        if not (readers := [statistic_reader(name) for name in statistics]):
            raise ProBotError("A summary needs at least one statistic, such as 'mean'.")
        values = self.map(lambda part: torch.stack([read(part) for read in readers]))
        return pd.DataFrame(
            {
                f"{name}_{kind}": values[s, :, d]
                for d, name in enumerate(self.names)
                for s, kind in enumerate(statistics)
            },
            copy=False,
        )

    def align(self, y: Table) -> Array:
        """The truths for these rows as an (N, D) array, matched by name or position."""
        values = self.matched(y)
        if len(values) != len(self):
            raise ProBotError(f"There are {len(self):,} predictions but {len(values):,} rows of values.")
        return values

    def dequantise(self, y: Table, seed: int | None = 0) -> Array:
        """`align`, then spread whole numbers and values on a bound as training did, so that none tie."""
        return self.recording.spread(self.align(y), seed)

    def chunks(self, values_per_row: int = 0) -> Iterator[slice]:
        """Row slices that bound memory, for work that makes `values_per_row` numbers a row."""
        size = max(1, _CHUNK_VALUES // (self.source.row_size + values_per_row))
        return (slice(start, start + size) for start in range(0, max(len(self), 1), size))

    def map(self, work: Callable[..., Tensor], *arrays: Array, values_per_row: int = 0) -> Array:
        """Join `work(distribution, *tensors)` over chunks of rows. Its result is (..., rows, columns)."""
        result = np.empty(0)
        for rows in self.chunks(values_per_row):
            whole = rows.start == 0 and rows.stop >= len(self)
            distribution = self.distribution if whole else self.source[rows].build()
            part = work(distribution, *(torch.tensor(array[rows]) for array in arrays))
            if rows.start == 0:
                result = np.empty((*part.shape[:-2], len(self), part.shape[-1]))
            result[..., rows, :] = part.numpy()
        result[..., ~self.answered, :] = np.nan
        return result

    def matched(self, y: Table) -> Array:
        """As `align`, for any number of rows."""
        unnamed = self.names == default_names("y", len(self.names))
        by_position = unnamed and isinstance(y, pd.DataFrame) and not set(self.names) & set(y.columns)
        return self.recording.blank_sentinels(
            as_matrix(match(y.to_numpy() if by_position else y, self.names))
        )

    def _at(self, y: Table, work: Callable[[Distribution, Tensor], Tensor]) -> Array:
        """Broadcast: one value serves every row, and one row serves many values."""
        values = self.matched([y] * len(self.names) if np.isscalar(y) else y)
        if len(self) == 1 and len(values) > 1:
            parts = torch.tensor(values).split(max(1, _CHUNK_VALUES // self.source.row_size))
            result = torch.cat([work(self.distribution, part) for part in parts]).numpy()
            return np.where(self.answered[0], result, np.nan)
        return self.map(work, self.align(values.repeat(len(self), 0) if len(values) == 1 else values))


def rebuilt(pred: Prediction, make: Callable[[Tensor], Distribution]) -> Prediction:
    """A plain prediction for the same rows, whose distributions `make` builds from row indices."""
    rows = torch.arange(len(pred))
    source = held_if_small(Deferred(make, rows, make(rows[:1]).row_size))
    return replace(Prediction(**plain_fields(pred)), source=source)


def plain_fields(pred: Prediction) -> dict[str, Any]:
    """Without those that a subclass adds, such as a region."""
    return {field.name: getattr(pred, field.name) for field in fields(Prediction)}
