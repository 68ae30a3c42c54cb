"""The stage store: one folder for each stage and key, which appears whole or not at all.

A stage is built under `.work/`, behind a lock that the operating system drops when its holder dies, and
is then renamed into place. Nothing in the store holds an absolute path, so it can be moved.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from probot_lib.errors import ProBotError, listing
from probot_lib.pipeline.stage import File, Output, Recipe, Stage, differences, key_of
from probot_lib.system.locks import AT_ONCE, locked

MANIFEST = "manifest.json"
_PARTIAL = "partial-"

Builder = Callable[[Stage, Path], float]


@dataclass(frozen=True)
class Store:
    """Cached stages under `root`.

    Attributes:
        refresh: Stages to build anew; `train` also means `train_forward`, and `all` every stage.
        run_id: Recorded as the maker of each stage that is built.
        study: Recorded too, so that the reason for a rerun is found among this study's outputs.
        reproducing: Build each stage anew beside its earlier output, except the stages named in `kept`.
    """

    root: Path
    refresh: Sequence[str] = ()
    run_id: str = ""
    study: str = ""
    reproducing: bool = False
    kept: Sequence[str] = ()

    def run(self, stage: Stage, build: Builder = Stage.build) -> Output:
        """Return the stage's output, building it unless an intact one has the same key."""
        recipe = self._recipe(stage)
        folder = self._folder(stage.name, recipe)
        if found := self._reuse(folder):
            return found
        with locked(self._lock(folder)):
            # Another process may have built it while this one waited.
            return self._reuse(folder) or self._build(stage, recipe, folder, build)

    def lookup(self, stage: Stage) -> Output | None:
        """Return the output that `run` would reuse."""
        return self._reuse(self._folder(stage.name, self._recipe(stage)))

    def refreshes(self, name: str) -> bool:
        return any(matches(name, pattern) for pattern in self.refresh)

    def attempt(self, name: str) -> str:
        """Return what sets this stage apart from its earlier outputs; empty unless it is being reproduced."""
        return self.run_id if self.reproducing and not any(matches(name, kept) for kept in self.kept) else ""

    def folders(self) -> list[Path]:
        return sorted(self.root.glob("[!.]*/*/"))

    def unfinished(self) -> list[Path]:
        """Return the work folders of stages that are being built or can be resumed."""
        return sorted((self.root / ".work").glob("*/*/"))

    def clear_partial(self) -> None:
        """Delete what killed builds left behind, except their checkpoints."""
        for work in self.unfinished():
            with suppress(BlockingIOError), locked(self._lock(work), AT_ONCE):
                _clear_partial(work)

    def _folder(self, name: str, recipe: Recipe) -> Path:
        return self.root / name / key_of(name, recipe)

    def _lock(self, folder: Path) -> Path:
        return self.root / ".locks" / folder.name

    def _recipe(self, stage: Stage) -> Recipe:
        attempt = self.attempt(stage.name)
        return stage.recipe() | ({"attempt": {"run": attempt}} if attempt else {})

    def _reuse(self, folder: Path) -> Output | None:
        output = read_output(folder)
        if output is None or not all(output[name].is_intact() for name in output.files):
            return None
        if self.refreshes(output.name) and not (self.run_id and output.made_by == self.run_id):
            return None
        with suppress(OSError):
            os.utime(folder)  # the time of last use
        return output

    def _build(self, stage: Stage, recipe: Recipe, folder: Path, build: Builder) -> Output:
        reason = self._reason(recipe, folder)
        work = self.root / ".work" / stage.name / folder.name
        if self.refreshes(stage.name):
            shutil.rmtree(work, ignore_errors=True)
        _clear_partial(work)
        if work.exists():
            reason = "resumed from its checkpoint"
        work.mkdir(parents=True, exist_ok=True)
        try:
            partial = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=work)) / "output"
            partial.mkdir()
            seconds = build(stage, partial)
            _check_inputs_held_still(stage)
            made = (seconds, self.run_id, self.study)
            output = Output(stage.name, folder.name, folder, _digests(partial), recipe, *made)
            _commit(output, partial)
        finally:
            _clear_partial(work)
        shutil.rmtree(work, ignore_errors=True)
        return replace(output, reason=reason)

    def _reason(self, recipe: Recipe, folder: Path) -> str:
        if self.refreshes(folder.parent.name):
            return "refresh asked"
        if "attempt" in recipe:
            return "reproducing"
        if folder.exists():
            return "output damaged"
        latest = _latest_first(folder.parent)
        earlier = [old.recipe for old in latest if old.study == self.study and "attempt" not in old.recipe]
        if not earlier:
            return "not cached yet"
        nearest = min(earlier, key=lambda old: len(differences(old, recipe)))
        changes = [(part, differences(nearest[part], recipe[part])) for part in recipe]
        told = [f"{part} changed: {listing(names, 3)}" for part, names in changes if names]
        return "; ".join(told) or "settings changed: their order"


def matches(name: str, pattern: str) -> bool:
    return pattern in ("all", name) or name.startswith(pattern + "_")


def read_output(folder: Path) -> Output | None:
    """Read a stage's manifest; None if it is missing or damaged."""
    try:
        output = Output(
            folder.parent.name, folder.name, folder, **json.loads((folder / MANIFEST).read_bytes())
        )
    except (OSError, ValueError, TypeError):
        return None
    return output if key_of(output.name, output.recipe) == output.key else None


def _latest_first(stage_folder: Path, most: int = 50) -> Iterator[Output]:
    folders = sorted(stage_folder.glob("*/"), key=os.path.getmtime, reverse=True)
    return filter(None, map(read_output, folders[:most]))


def _digests(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): File.of(path).digest for path in files}


def _check_inputs_held_still(stage: Stage) -> None:
    for files in stage.inputs.values():
        for file in files:
            if not file.is_intact():
                raise ProBotError(f"{file.path} changed while it was being read. Run again.")


def _commit(output: Output, partial: Path) -> None:
    manifest = {name: getattr(output, name) for name in ("files", "recipe", "seconds", "made_by", "study")}
    (partial / MANIFEST).write_text(json.dumps(manifest, indent=1))
    output.folder.parent.mkdir(exist_ok=True)
    if output.folder.exists():
        output.folder.rename(partial.with_name("replaced"))
    partial.rename(output.folder)


def _clear_partial(work: Path) -> None:
    for partial in work.glob(_PARTIAL + "*"):
        shutil.rmtree(partial, ignore_errors=True)
    with suppress(OSError):
        work.rmdir()  # stays if it holds a checkpoint
