"""Settings on top of a study file: `{"model.components": 8}`, or `["model.components=8"]`."""

import tomllib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from probot_lib.errors import ProBotError

Overrides = Mapping[str, Any] | list[str] | None


def apply_overrides(values: dict[str, Any], overrides: Overrides) -> None:
    for key, value in _assignments(overrides):
        _set(values, key, deepcopy(value))


def split_assignment(assignment: str) -> tuple[str, str]:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise ProBotError(f"{assignment!r} is not of the form key=value, as in model.components=8.")
    return key.strip(), text.strip()


def parse_value(text: str) -> Any:
    """Read a TOML value. Words need no quotes, since a shell takes them away."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return parse_values(text[1:-1]) if text.startswith("[") and text.endswith("]") else text


def parse_values(text: str) -> list[Any]:
    """Read values with commas between them."""
    try:
        return tomllib.loads(f"values = [{text}]")["values"]
    except tomllib.TOMLDecodeError:
        return [parse_value(part.strip()) for part in text.split(",")]


def _assignments(overrides: Overrides) -> Iterable[tuple[str, Any]]:
    if isinstance(overrides, list):
        return [(key, parse_value(text)) for key, text in map(split_assignment, overrides)]
    return (overrides or {}).items()


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    parts = key.split(".")
    if parts[0] == "columns":
        parts = key.split(".", 2)  # a column's name may have dots in it
    *tables, last = (part.strip('"') for part in parts)
    for table in tables:
        values = values.setdefault(table, {})
        if not isinstance(values, dict):
            raise ProBotError(f"{key} cannot be set, because {table} is a value and not a table.")
    values[last] = value
