"""Copies of a run's report and models, under names that stay the same from run to run."""

from copy import deepcopy
from pathlib import Path

from probot_lib.errors import ProBotError
from probot_lib.pipeline.result import Result
from probot_lib.system.files import whole_file

_NAMES = {
    ("models", "forward"): "forward.probot",
    ("models", "inverse"): "inverse.probot",
    ("posterior", "pair"): "pair.zip",
    ("observed", "draws"): "posterior_draws.parquet",
    ("observed", "summary"): "posterior_summary.csv",
}


def check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ProBotError(f"--output takes a folder, and {folder} is a file. Name another.")


def export(result: Result, folder: Path) -> Result:
    """Copy the run's files into the folder, and return the result with the paths of the copies."""
    result = deepcopy(result)
    for (section, key), name in _NAMES.items():
        if key in (result[section] or {}):
            result[section][key] = _copy(result[section][key], folder / name)
    return result | {"report": _copy(result["report"], folder / "report.html")}


def _copy(source: str, target: Path) -> str:
    with whole_file(target) as file:
        file.write(Path(source).read_bytes())
    return str(target.absolute())
