"""Where the user's simulator is, and which files decide what it returns."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Self

from probot_lib.errors import ProBotError, suggest
from probot_lib.system.source import PACKAGE, Module, digest, find_module, follow_imports, read_module

_STANDARD_LIBRARY = Path(os.__file__).resolve().parent


@dataclass(frozen=True)
class SimulatorCode:
    """All that another process needs in order to import the simulator.

    Attributes:
        folder: The study's folder, in which the simulator runs.
        home: The simulator's outermost package, or its file if it is in none.
        roots: The folders in which its imports are looked for first.
    """

    folder: Path
    file: Path
    home: Path
    function: str
    roots: tuple[Path, ...]

    @classmethod
    def locate(cls, reference: str, folder: Path) -> Self:
        """Find `"sim.py:simulate"` or `"package.module:simulate"`, without importing it."""
        place, _, function = reference.rpartition(":")
        folder = folder.resolve()
        file = existing_file(folder / place) if place.endswith(".py") else _module_file(place, folder)
        home = [file, *takewhile(_is_package, file.parents)][-1]
        # As in Python itself, a script can import its neighbours by their bare names.
        neighbours = [file.parent] if place.endswith(".py") else []
        local = [root for root in map(Path, sys.path) if not _is_library(root)]
        roots = dict.fromkeys(root.resolve() for root in [home.parent, *neighbours, folder, *local])
        return cls(folder, file, home, function, tuple(roots))

    @property
    def module(self) -> str:
        parts = self.file.relative_to(self.home.parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    def is_local(self, path: Path) -> bool:
        """Tell the user's own code from libraries, whose upgrades must not discard simulations."""
        return path.is_relative_to(self.home) or not _is_library(path)

    def name_of(self, path: Path) -> str:
        """Name a file in a way that survives moving the study."""
        return os.path.relpath(path, self.folder)

    def modules(self) -> dict[str, Module]:
        """Return the simulator's module and the local ones that it imports, by name."""
        return follow_imports([self.module], self._read)

    def _read(self, name: str) -> Module | None:
        path = self.file if name == self.module else find_module(name, self.roots)
        return read_module(name, path) if path and self.is_local(path) else None


@dataclass(frozen=True)
class ImportLog:
    """The local files that a simulator was seen to import although its source does not name them.

    They come through `importlib`, a change to `sys.path` or an editable install. Each is logged with the
    digest that it first had, and enters the cache key only once it differs, so logging one changes no key.
    """

    path: Path

    def add(self, name: str, file_digest: str) -> str:
        """Log a file unless it is logged, and return the digest that it first had."""
        if name not in self._first_seen():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as log:
                log.write(f"{file_digest} {name}\n")
        return self._first_seen()[name]

    def digests(self, folder: Path) -> dict[str, str]:
        """Return what each logged file holds now."""
        paths = {name: folder / name for name in self._first_seen()}
        return {name: digest(path.read_bytes()) if path.is_file() else "gone" for name, path in paths.items()}

    def changed(self, digests: Mapping[str, str]) -> dict[str, str]:
        return dict(sorted(digests.items() - self._first_seen().items()))

    def _first_seen(self) -> dict[str, str]:
        lines = self.path.read_text(encoding="utf-8").splitlines() if self.path.is_file() else []
        return {name: first for first, _, name in (line.partition(" ") for line in lines)}


def _is_package(folder: Path) -> bool:
    return folder.name.isidentifier() and (folder / "__init__.py").is_file()


def _is_library(path: Path) -> bool:
    path = path.resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(installed) or path.is_relative_to(_STANDARD_LIBRARY) or path.is_relative_to(PACKAGE)


def existing_file(path: Path) -> Path:
    if not path.is_file():
        others = sorted(other.name for other in path.parent.glob("*" + path.suffix))
        hint = suggest(path.name, others) if others else "Paths are relative to the study file."
        raise ProBotError(f"The simulator needs {path}, but there is no such file. {hint}")
    return path.resolve()


def _module_file(name: str, folder: Path) -> Path:
    top = name.partition(".")[0]
    path = find_module(name, [folder, *map(Path, sys.path)])
    if path is None and top.isidentifier() and (spec := find_spec(top)):  # an editable install
        path = find_module(name, [Path(place).parent for place in spec.submodule_search_locations or ()])
    if path is None or path.suffix != ".py":
        raise ProBotError(f'There is no Python module {name!r}. For a file, write "sim.py:simulate".')
    return path.resolve()
