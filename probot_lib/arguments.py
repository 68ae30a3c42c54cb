"""Checks of the arguments that many public calls share."""

from collections.abc import Sequence
from numbers import Integral, Real

from probot_lib.errors import ProBotError, suggest


def check_whole(value: object, least: int, what: str) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ProBotError(f"The {what} must be a whole number from {least} up, but got {value!r}.")


def check_level(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ProBotError(f"A level lies between 0 and 1, as 0.9 does, but got {level!r}.")


def check_choice(name: object, known: Sequence[str], what: str) -> None:
    if name not in known:
        raise ProBotError(f"Unknown {what} {name!r}. {suggest(name, known)}")
