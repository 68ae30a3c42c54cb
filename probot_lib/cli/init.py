"""`probot init`: write a study and a simulator to start from."""

import shlex
import shutil
from pathlib import Path

from probot_lib.errors import ProBotError

_STARTER = Path(__file__).parents[1] / "simulators" / "starter"
_FILES = ("study.toml", "simulator.py")


def init(folder: Path = Path()) -> None:
    """Write a commented study and simulator that run as they are. Never overwrites a file.

    Args:
        folder: Where to write study.toml and simulator.py. It is made if need be.
    """
    targets = [folder / name for name in _FILES]
    for target in targets:
        if target.exists() or target.is_symlink():
            raise ProBotError(f"{target} exists, so nothing was written. Name a new folder: probot init NAME")
    folder.mkdir(parents=True, exist_ok=True)
    for target in targets:
        shutil.copyfile(_STARTER / target.name, target)
    study, simulator = targets
    print(f"Wrote {study} and {simulator}. Run them with:\n  probot run {shlex.quote(str(study))} -o results")
