"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

from probot_lib.errors import ProBotError


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a hidden file beside `path`, which takes its place only if the block ends well."""
    target = path.expanduser().resolve()
    draft = target.with_name(f".probot-{uuid4().hex[:12]}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise ProBotError(
            f"Could not write {path}: {error.strerror or error}. Choose a folder that you may write to and "
            "that has room."
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()
