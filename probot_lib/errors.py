"""The error that users are meant to read, and phrases for messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class ProBotError(ValueError):
    """Bad input. The message names the cause and the remedy, so the command line shows no traceback."""


def suggest(name: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest known name, or lists them when none is near."""
    names = {str(other).casefold(): str(other) for other in known}
    if nearest := get_close_matches(str(name).casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    shown = [repr(other) for other in names.values()]
    return f"Choose from {', '.join(shown[:20])}{', …' if len(shown) > 20 else ''}."


def check_format(found: int, newest: int, what: object) -> None:
    """Refuse what a later release has stored."""
    if found > newest:
        raise ProBotError(f"{what} has format {found}, and this ProBot reads up to {newest}. Upgrade ProBot.")


def listing(names: Sequence[object], most: int = 8) -> str:
    """List the first few names and count the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
