"""What a killed training needs to go on as if unbroken."""

import io
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

_SECONDS_APART = 2.0
_TIMES_ITS_COST = 50  # saves of a large model are further apart


class Checkpoint:
    """The loop's state for each phase, in one file that is replaced atomically."""

    def __init__(self, path: Path | None, device: torch.device) -> None:
        self.path, self.due = path, time.monotonic() + _SECONDS_APART
        self.phases: dict[str, dict[str, Any]] = {}
        if path is not None and path.exists():
            try:
                self.phases = torch.load(path, device, weights_only=True)
            except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
                path.unlink()  # starting over gives the same result

    def offer(self, phase: str, state: Callable[[], dict[str, Any]], *, final: bool) -> None:
        """Save now if it is time. A phase's final state is always kept for later saves."""
        if self.path is None:
            return
        due = time.monotonic() >= self.due
        if due or final:
            self.phases[phase] = state()
        if due:
            started, content, draft = time.monotonic(), io.BytesIO(), self.path.with_suffix(".draft")
            torch.save(self.phases, content)  # through memory, so that a full disk is a plain OSError
            draft.write_bytes(content.getbuffer())
            draft.replace(self.path)
            self.due = time.monotonic() + max(_SECONDS_APART, _TIMES_ITS_COST * (time.monotonic() - started))
