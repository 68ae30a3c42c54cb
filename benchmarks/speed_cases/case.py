"""What a case is, and the list of them all."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

Work = Callable[[], Any]
Race = tuple[Work, Work]  # ours, then the peer or the floor


@dataclass(frozen=True, eq=False)
class Case:
    """`prepare` is not timed. It runs in the folder of generated inputs.

    Attributes:
        series: The name of the cases that differ only in their rows.
        limits: The most that each of these attributes of the result may be.
        flat_from: From this many rows on, memory must not grow.
    """

    series: str
    rows: int | None
    beside: str
    prepare: Callable[[], Race]
    limits: Mapping[str, float]
    flat_from: float

    @property
    def name(self) -> str:
        return f"{self.series}, {self.rows:,} row{'s' * (self.rows > 1)}" if self.rows else self.series


CASES: list[Case] = []


def case(
    name: str,
    beside: str,
    rows: Sequence[int] = (),
    *,
    limits: Mapping[str, float] | None = None,
    flat_from: float = math.inf,
    **arguments: Any,
) -> Callable[[Callable[..., Race]], Callable[..., Race]]:
    """Register a function, once for each number of rows. `limits` hold for the last of them."""

    def register(prepare: Callable[..., Race]) -> Callable[..., Race]:
        for count in rows or [None]:
            sized = partial(prepare, **arguments, **({"rows": count} if count else {}))
            own = (limits or {}) if not rows or count == rows[-1] else {}
            CASES.append(Case(name, count, beside, sized, own, flat_from))
        return prepare

    return register
