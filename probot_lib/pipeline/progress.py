"""What a running stage leaves outside its output: its news and its checkpoint.

News goes through a file, so that it works from any process and any machine.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Progress:
    """Call it with `total` and either `done` or `advance`; a training stage adds its `history` row.

    Once the run has ended the file is gone and a call raises, which stops a stage on a distant worker.
    """

    path: Path

    def __call__(self, **news: Any) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(news) + "\n")


def checkpoint_folder(folder: Path) -> Path:
    """Given the folder that a stage is filling, return one that outlives a kill until the stage is done."""
    return folder.parent.parent


class Reader:
    """Follows one stage's news."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def read(self) -> list[dict[str, Any]]:
        """Return the whole lines that are new since the last call."""
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._position)
            lines, end, _ = file.read().rpartition(b"\n")
        self._position += len(lines) + len(end)
        return [json.loads(line) for line in lines.splitlines()]
