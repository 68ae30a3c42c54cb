"""SciPy distributions as one prior over named parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from probot_lib.columns.matching import Array
from probot_lib.errors import ProBotError, suggest
from probot_lib.simulators.priors import PriorEntry


@dataclass(frozen=True)
class Prior:
    """Independent blocks that together cover the parameters, in order."""

    names: list[str]
    blocks: list[Any]

    @classmethod
    def of(cls, prior: Any, names: Sequence[str]) -> "Prior":
        """From a distribution for each name, a list of them in order, or one joint distribution."""
        if isinstance(prior, Mapping):
            for name in [*prior, *names]:
                if name not in names:
                    raise ProBotError(
                        f"The prior names {name!r}, which is no parameter. {suggest(name, names)}"
                    )
                if name not in prior:
                    raise ProBotError(f"The prior lacks {name!r}. Give every parameter a distribution.")
            prior = [prior[name] for name in names]
        given = prior if isinstance(prior, Sequence) else [prior]
        blocks = [block.distribution if isinstance(block, PriorEntry) else block for block in given]
        for block in blocks:
            if not (hasattr(block, "rvs") and (hasattr(block, "logpdf") or hasattr(block, "logpmf"))):
                raise ProBotError(
                    f"A prior is a SciPy distribution, such as scipy.stats.norm(0, 1), not {block!r}."
                )
        if (width := sum(map(_width, blocks))) != len(names):
            raise ProBotError(f"The prior covers {width} parameters, but there are {len(names)}.")
        return cls(list(names), blocks)

    @property
    def is_continuous(self) -> bool:
        return all(hasattr(block, "logpdf") for block in self.blocks)

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """Of the parameters that have any."""
        ends = np.hstack([_support(block) for block in self.blocks]).T
        return {
            name: (low, high)
            for name, (low, high) in zip(self.names, ends.tolist(), strict=True)
            if np.isfinite([low, high]).any()
        }

    def log_density(self, theta: Array) -> Array:
        parts = zip(self.blocks, np.split(theta, np.cumsum(self._widths)[:-1], 1), strict=True)
        with np.errstate(divide="ignore"):
            return np.hstack([block.logpdf(part).reshape(len(theta), -1) for block, part in parts]).sum(1)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        parts = (
            block.rvs(size=(count, width) if hasattr(block, "support") else count, random_state=rng)
            for block, width in zip(self.blocks, self._widths, strict=True)
        )
        return np.hstack([np.reshape(part, (count, -1)) for part in parts]).astype(np.float64)

    @cached_property
    def _widths(self) -> list[int]:
        return [_width(block) for block in self.blocks]


def _width(block: Any) -> int:
    if hasattr(block, "support"):
        return int(np.size(block.support()[0]))
    return int(np.size(block.rvs(random_state=np.random.default_rng(0))))


def _support(block: Any) -> Array:
    ends = block.support() if hasattr(block, "support") else (-np.inf, np.inf)
    return np.stack([np.broadcast_to(end, _width(block)) for end in ends]).astype(np.float64)
