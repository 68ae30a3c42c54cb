"""The points of a sweep, and their ranking."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from probot_lib.errors import ProBotError, suggest
from probot_lib.limits import check_limit
from probot_lib.pipeline.overrides import Overrides, parse_values, split_assignment
from probot_lib.pipeline.study import Study, load_study

MAX_POINTS = 1_000
SCORES = ("validation_nll", "validation_mae")

Grid = Mapping[str, Sequence[Any]] | list[str]
Point = dict[str, Any]
NamedPoints = Mapping[str, Mapping[str, Any]]


def expand(
    source: Any, settings: Overrides, grid: Grid | None, named: NamedPoints | None = None
) -> list[tuple[Point, Study]]:
    """Return each named point at each combination of the grid's values, with its study.

    So a mistake shows before any point runs.
    """
    axes = _axes(grid) if grid or not named else {}
    check_limit(math.prod(map(len, axes.values())) * len(named or [None]), MAX_POINTS, "points in a sweep")
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if not named:
        return [(point, load_study(source, settings, point)) for point in points]
    return [
        ({"point": name, **point}, _named_study(name, changes, source, settings, point))
        for (name, changes), point in product(named.items(), points)
    ]


def _named_study(name: str, changes: Any, source: Any, settings: Overrides, point: Point) -> Study:
    """A point's tables add to those of the study, and do not replace them."""
    try:
        if not isinstance(changes, Mapping):
            raise ProBotError('A point is a table of settings, as in robust.model.loss = "cauchy".')
        _refuse_fixed(changes)
        dotted: Point = {}
        for table, value in changes.items():
            dotted |= (
                {f"{table}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {table: value}
            )
        return load_study(source, settings, dotted, point)
    except ProBotError as error:
        raise ProBotError(f"At the point {name!r}: {error}") from None


def score_names(by: str, directions: Sequence[str]) -> list[tuple[str, str]]:
    """Read `validation_nll` as its sum over the directions, and `inverse/validation_nll` as that one."""
    known = {score: [(direction, score) for direction in directions] for score in SCORES}
    known |= {f"{direction}/{score}": [(direction, score)] for direction in directions for score in SCORES}
    if by not in known:
        raise ProBotError(f"A sweep is ranked on validation rows, so not by {by!r}. {suggest(by, known)}")
    return known[by]


def rank(points: list[dict[str, Any]], names: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """Give each point its `score`, and sort them: lowest first, and those without one last."""
    for point in points:
        values = [point.get("metrics", {}).get(direction, {}).get(score) for direction, score in names]
        point["score"] = None if None in values else sum(values)
    return sorted(points, key=lambda point: math.inf if point["score"] is None else point["score"])


def _axes(grid: Grid | None) -> Mapping[str, Sequence[Any]]:
    if isinstance(grid, list):
        axes: dict[str, Sequence[Any]] = {}
        for key, text in map(split_assignment, grid):
            axes[key] = [*axes.get(key, ()), *parse_values(text)]
        grid = axes
    if not grid or not all(grid.values()):
        raise ProBotError(
            "A sweep needs values for each setting it varies, as in --grid model.components=2,4,8, "
            "or a file of --points."
        )
    _refuse_fixed(grid)
    return grid


def _refuse_fixed(keys: Iterable[str]) -> None:
    if fixed := [key for key in keys if key.partition(".")[0] in ("compute", "name", "directions")]:
        raise ProBotError(f"{fixed[0]} is the same for a whole sweep. Give it with --set.")
