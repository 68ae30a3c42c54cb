"""Copies of a run's report and models, under names that stay the same from run to run."""

import json
import shutil
from copy import deepcopy
from pathlib import Path

from probot_lib.errors import ProBotError
from probot_lib.pipeline.gate import failing
from probot_lib.pipeline.result import Result
from probot_lib.system.files import whole_file

LISTING = "probot-run.json"


def export_folder(path: str | Path) -> Path:
    """Return the folder's full path, or refuse it before any work is done."""
    folder = Path(path).expanduser().absolute()
    if not (nearest := next(place for place in (folder, *folder.parents) if place.exists())).is_dir():
        raise ProBotError(f"--output takes a folder, and {nearest} is a file. Name another.")
    return folder


def export(result: Result, folder: Path, *, gated: bool) -> Result:
    """Put the run's files in place of the last export's, and return the result with the copies' paths.

    The gate judges a corrected posterior in place of the inverse model, so it can open although that model
    fails. The model is then left out, since nobody would expect a failed one behind a gate.
    """
    result, names = deepcopy(result), []

    def copy(source: str, name: str) -> str:
        with Path(source).open("rb") as original, whole_file(folder / name) as file:
            shutil.copyfileobj(original, file)
        names.append(name)
        return str(folder / name)

    unfit = failing(result["verdicts"]) if gated else {}
    result["models"] = {
        d: copy(path, f"{d}.probot") for d, path in result["models"].items() if d not in unfit
    }
    result["report"] = copy(result["report"], "report.html")
    if posterior := result["posterior"]:
        posterior["pair"] = copy(posterior["pair"], "pair.zip")
    if observed := result["observed"]:
        observed["draws"] = copy(observed["draws"], "posterior_draws.parquet")
        observed["summary"] = copy(observed["summary"], "posterior_summary.csv")
        observed["plots"] = [copy(path, Path(path).name) for path in observed["plots"]]
    _remove_stale(folder, names)
    listing = {key: result[key] for key in ("run_id", "study", "verdicts", "metrics")} | {"files": names}
    with whole_file(folder / LISTING) as file:
        file.write(json.dumps(listing, indent=1).encode())
    return result


def _remove_stale(folder: Path, names: list[str]) -> None:
    """Remove what only the last export wrote. It would pass for this run's."""
    if (folder / LISTING).exists():
        stale = set(json.loads((folder / LISTING).read_bytes())["files"]) - set(names)
        for path in [path for path in folder.iterdir() if path.name in stale]:
            path.unlink()
