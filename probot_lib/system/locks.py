"""File locks. The operating system drops one when its holder dies, so none is ever stale."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

AT_ONCE = fcntl.LOCK_EX | fcntl.LOCK_NB
SHARED = fcntl.LOCK_SH


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[IO[str]]:
    """Hold the lock. With `AT_ONCE`, raise `BlockingIOError` instead of waiting for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, mode)
        yield file


def is_locked(path: Path) -> bool:
    try:
        with locked(path, AT_ONCE):
            return False
    except BlockingIOError:
        return True
