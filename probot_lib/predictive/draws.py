"""A distribution known only through its draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Generator, Tensor

from probot_lib.predictive.distribution import Distribution, RowIndex, leading_last


@dataclass(frozen=True)
class Draws(Distribution):
    """The empirical distribution of S draws a row."""

    values: Tensor  # (S, N, D)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[2]

    @property
    def row_size(self) -> int:
        return len(self.values) * self.shape[1]

    @property
    def has_density(self) -> bool:
        return False

    def __getitem__(self, rows: RowIndex) -> "Draws":
        return Draws(self.values[:, rows])

    @cached_property
    def _sorted(self) -> Tensor:
        values = self.values.permute(1, 2, 0).numpy().copy()
        values.sort()  # NumPy's vectorised sort is many times faster than torch's
        return torch.from_numpy(values)

    def _count_below(self, y: Tensor, *, ties: bool) -> Tensor:
        counts = torch.searchsorted(self._sorted, leading_last(y, self.shape), right=ties)
        return counts.permute(2, 0, 1).reshape(y.shape).double().masked_fill(y.isnan(), torch.nan)

    def cdf(self, y: Tensor) -> Tensor:
        return self._count_below(y, ties=True) / len(self.values)

    def pit(self, y: Tensor, generator: Generator) -> Tensor:
        below, up_to = self._count_below(y, ties=False), self._count_below(y, ties=True)
        uniform = torch.rand(y.shape, generator=generator, dtype=y.dtype)
        return (below + uniform * (up_to - below + 1)) / (len(self.values) + 1)

    def quantile(self, level: Tensor) -> Tensor:
        position = leading_last(level, self.shape) * (len(self.values) - 1)
        lower, upper = (
            self._sorted.gather(-1, index.long()) for index in (position.floor(), position.ceil())
        )
        return lower.lerp(upper, position.frac()).permute(2, 0, 1).reshape(level.shape)

    def sample(self, draws: int, generator: Generator) -> Tensor:
        """Distinct stored draws while they last, then the same ones again."""
        order = torch.randperm(len(self.values), generator=generator)
        return self.values[order[torch.arange(draws) % len(order)]]

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        yield self.values, self.values.new_full((len(self.values), 1, 1), 1 / len(self.values))

    def crps(self, y: Tensor) -> Tensor:
        """The fair estimate, unbiased for the distribution that the draws came from."""
        count, errors = len(self.values), self._sorted - y[..., None]
        rank_weights = torch.arange(1 - count, count, 2, dtype=y.dtype) / (count * (count - 1))
        return errors.abs().mean(-1) - errors @ rank_weights


def distinct_draws(part: Distribution, samples: int, generator: Generator) -> Tensor:
    # A stored draw that came twice would bend the ranks.
    return part.sample(min(samples, len(part.values)) if isinstance(part, Draws) else samples, generator)
