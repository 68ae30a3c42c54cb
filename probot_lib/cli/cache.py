"""`probot cache`."""

import sys
from contextlib import suppress

from rich.filesize import decimal

from probot_lib.cli.options import HERE, JsonOption, WorkdirOption
from probot_lib.cli.output import print_json, print_table
from probot_lib.pipeline.cache import Entry, entries, remove
from probot_lib.pipeline.workdir import Workdir


def cache(
    *,
    prune: bool = False,
    forget: list[str] | None = None,
    yes: bool = False,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """List the cached stages with their sizes, and remove those that no study's latest run used.

    Args:
        prune: Remove the unused stages. It asks before it removes simulations.
        forget: Count the stages of this study as unused too.
        yes: Remove unused simulations without asking.
    """
    place = Workdir.at(workdir)
    found = entries(place, forget or [])
    unused = [entry for entry in found if not entry.studies]
    if prune and not yes and not _may_remove([entry for entry in unused if entry.is_simulation]):
        unused = [entry for entry in unused if not entry.is_simulation]
    removed = remove(place, unused) if prune else []
    kept = [entry for entry in found if entry not in removed]
    if as_json:
        print_json({"stages": list(map(_describe, kept)), "removed": list(map(_describe, removed))})
    elif prune:
        print(f"Removed {len(removed)} stages ({_size(removed)}) and kept {len(kept)} ({_size(kept)}).")
    else:
        rows = [[e.stage, e.folder.name, decimal(e.size), ", ".join(e.studies) or "unused"] for e in found]
        print_table(["Stage", "Key", "Size", "Latest run of"], rows)
        print(f"\n{_size(found)} in all, {_size(unused)} unused. `probot cache --prune` removes the unused.")


def _may_remove(simulations: list[Entry]) -> bool:
    if not simulations:
        return False
    question = (
        f"Also remove {_size(simulations)} of unused simulations? They may have taken long to make. [y/N] "
    )
    print(question, end="", file=sys.stderr, flush=True)
    with suppress(EOFError):
        if input().strip().lower() in ("y", "yes"):
            return True
    print("\nThe simulations stay. --yes removes them without asking.", file=sys.stderr)
    return False


def _size(some: list[Entry]) -> str:
    return decimal(sum(entry.size for entry in some))


def _describe(entry: Entry) -> dict[str, object]:
    return {"stage": entry.stage, "path": str(entry.folder), "bytes": entry.size, "used_by": entry.studies}
