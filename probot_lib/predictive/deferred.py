"""Distributions that are built only when they are read."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from probot_lib.predictive.distribution import Distribution, RowIndex

_MOST_VALUES_HELD = 2**24  # a larger prediction is rebuilt chunk by chunk whenever it is read


@dataclass(frozen=True)
class Deferred:
    """Rows whose distributions are built a chunk at a time, because all of them might not fit in memory."""

    make: Callable[[Tensor], Distribution]
    inputs: Tensor
    row_size: int

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: RowIndex) -> "Deferred":
        return replace(self, inputs=self.inputs[rows])

    def build(self) -> Distribution:
        return self.make(self.inputs)


def held_if_small(rows: Deferred) -> Distribution | Deferred:
    return rows.build() if len(rows) * rows.row_size <= _MOST_VALUES_HELD else rows
