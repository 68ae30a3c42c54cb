"""Save each kind that has no file yet, with its answers. What was saved before is never written again."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from saved_kinds import KINDS, SAVED, answers
from saved_study import STUDY_FOLDER, save_study


def add_missing(folder):
    folder.mkdir(exist_ok=True)
    for name, fit in KINDS.items():
        path = folder / name
        if path.exists() or path.with_suffix(".json").exists():
            continue
        with TemporaryDirectory() as scratch:  # a kind that fails leaves nothing behind
            fit().save(draft := Path(scratch, name))
            path.with_suffix(".json").write_text(json.dumps(answers(draft)) + "\n")
            path.write_bytes(draft.read_bytes())
        print(f"Added {name}")


if __name__ == "__main__":
    add_missing(SAVED)
    if not STUDY_FOLDER.exists():
        save_study(STUDY_FOLDER)
