"""One entry of a study's [prior] table, such as `{ uniform = [-1, 1] }`. SciPy loads only on demand."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, RootModel, model_validator

from probot_lib.errors import suggest

if TYPE_CHECKING:  # checking a study needs no NumPy
    import numpy as np


@dataclass(frozen=True)
class Family:
    """A kind of prior.

    Attributes:
        parameters: Their names, in the order in which a study gives them.
        rule: What valid parameters satisfy, in words; `holds` checks it.
        scipy: Takes `scipy.stats` and the parameters, and returns the frozen distribution.
        quick_draw: Takes a generator, a count and the parameters. It spares the commonest families the second
            that importing SciPy costs.
        support: The range of values, where no parameters named `low` and `high` give it.
    """

    parameters: tuple[str, ...]
    rule: str
    holds: Callable[..., bool]
    scipy: Callable[..., Any]
    quick_draw: Callable[..., Any] | None = None
    support: tuple[float, float] = (-math.inf, math.inf)


_POSITIVE = (0.0, math.inf)

FAMILIES = {
    "uniform": Family(
        ("low", "high"),
        "low < high",
        lambda low, high: low < high,
        lambda stats, low, high: stats.uniform(low, high - low),
        lambda rng, n, low, high: rng.uniform(low, high, n),
    ),
    "loguniform": Family(
        ("low", "high"),
        "0 < low < high (the values themselves, not their logarithms)",
        lambda low, high: 0 < low < high,
        lambda stats, low, high: stats.loguniform(low, high),
        lambda rng, n, low, high: low * (high / low) ** rng.random(n),
    ),
    "integer": Family(
        ("low", "high"),
        "whole numbers with low < high",
        lambda low, high: low < high and low.is_integer() and high.is_integer(),
        lambda stats, low, high: stats.randint(int(low), int(high) + 1),
    ),
    "triangular": Family(
        ("low", "mode", "high"),
        "low <= mode <= high and low < high",
        lambda low, mode, high: low <= mode <= high and low < high,
        lambda stats, low, mode, high: stats.triang((mode - low) / (high - low), low, high - low),
    ),
    "normal": Family(
        ("mean", "sd"),
        "sd > 0",
        lambda mean, sd: sd > 0,
        lambda stats, mean, sd: stats.norm(mean, sd),
        lambda rng, n, mean, sd: rng.normal(mean, sd, n),
    ),
    "truncnormal": Family(
        ("mean", "sd", "low", "high"),
        "sd > 0 and low < high",
        lambda mean, sd, low, high: sd > 0 and low < high,
        lambda stats, mean, sd, low, high: stats.truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd),
    ),
    "lognormal": Family(
        ("mean of the log", "sd of the log"),
        "sd > 0 and a mean between -700 and 700",
        lambda mean, sd: sd > 0 and abs(mean) < 700,
        lambda stats, mean, sd: stats.lognorm(sd, scale=math.exp(mean)),
        lambda rng, n, mean, sd: rng.lognormal(mean, sd, n),
        support=_POSITIVE,
    ),
    "halfnormal": Family(
        ("scale",),
        "scale > 0",
        lambda scale: scale > 0,
        lambda stats, scale: stats.halfnorm(scale=scale),
        support=_POSITIVE,
    ),
    "exponential": Family(
        ("mean",),
        "mean > 0",
        lambda mean: mean > 0,
        lambda stats, mean: stats.expon(scale=mean),
        support=_POSITIVE,
    ),
    "gamma": Family(
        ("shape", "scale"),
        "shape > 0 and scale > 0",
        lambda shape, scale: shape > 0 and scale > 0,
        lambda stats, shape, scale: stats.gamma(shape, scale=scale),
        support=_POSITIVE,
    ),
    "beta": Family(
        ("a", "b"),
        "a > 0 and b > 0",
        lambda a, b: a > 0 and b > 0,
        lambda stats, a, b: stats.beta(a, b),
        support=(0.0, 1.0),
    ),
    "student": Family(
        ("degrees of freedom", "centre", "scale"),
        "degrees of freedom > 0 and scale > 0",
        lambda freedom, centre, scale: freedom > 0 and scale > 0,
        lambda stats, freedom, centre, scale: stats.t(freedom, centre, scale),
    ),
}


class PriorEntry(RootModel[dict[str, list[float]]]):
    """The prior of one parameter: a family's name and its parameters.

    >>> PriorEntry({"lognormal": [0, 1]}).bounds
    (0.0, inf)
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    @model_validator(mode="before")
    @classmethod
    def _names_one_family(cls, entry: Any) -> Any:
        if not isinstance(entry, Mapping) or len(entry) != 1:
            raise ValueError(
                f"write one family with its parameters, as in {{ uniform = [0, 1] }}, not {entry!r}"
            )
        [(name, values)] = entry.items()
        if name not in FAMILIES:
            raise ValueError(f"unknown prior {name!r}. {suggest(name, FAMILIES)}")
        return {name: [values] if isinstance(values, int | float) else values}

    @model_validator(mode="after")
    def _has_valid_parameters(self) -> Self:
        [(name, values)] = self.root.items()
        family = FAMILIES[name]
        if len(values) != len(family.parameters):
            raise ValueError(f"{name} takes [{', '.join(family.parameters)}], but got {values}")
        # Only a truncated normal may be open at one end.
        if not all(map(math.isfinite, values[:2] if name == "truncnormal" else values)):
            raise ValueError(f"{name} needs finite numbers, but got {values}")
        if not family.holds(*values):
            raise ValueError(
                f"{name} = [{', '.join(family.parameters)}] needs {family.rule}, but got {values}"
            )
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest value that can be drawn; either may be infinite."""
        [(name, values)] = self.root.items()
        given = dict(zip(FAMILIES[name].parameters, values, strict=True))
        return (given["low"], given["high"]) if "low" in given else FAMILIES[name].support

    @property
    def distribution(self) -> Any:
        """The frozen SciPy distribution."""
        from scipy import stats

        [(name, values)] = self.root.items()
        return FAMILIES[name].scipy(stats, *values)

    def draw(self, count: int, rng: "np.random.Generator") -> "np.ndarray":
        """Return `count` values. A larger count from the same generator starts with the same ones."""
        [(name, values)] = self.root.items()
        quick_draw = FAMILIES[name].quick_draw
        return quick_draw(rng, count, *values) if quick_draw else self.distribution.ppf(rng.random(count))
