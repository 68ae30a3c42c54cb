"""A stage is a plain function from files and settings to files. Its key names all that it depends on."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic_core import to_jsonable_python

from probot_lib.system.source import digest, module_digests

STAGES = "probot_lib.pipeline.stages"  # the package of their functions
NUMERIC_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "torch")
_READING_CODE = threading.Lock()  # tasks that start together would each parse every module

Recipe = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class File:
    """An input of a stage. It counts by its content, so moving it changes no key."""

    path: Path
    digest: str

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as stream:
            return cls(path.absolute(), hashlib.file_digest(stream, "sha256").hexdigest())

    @property
    def suffixes(self) -> str:
        """The part of the name that decides how a table is read, and so belongs in its reader's key."""
        return "".join(self.path.suffixes[-2:]).lower()

    def is_intact(self) -> bool:
        return self.path.is_file() and File.of(self.path).digest == self.digest

    def read_json(self) -> Any:
        return json.loads(self.path.read_bytes())


@dataclass(frozen=True)
class Stage:
    """One step, called as `function(folder, **arguments, **options)` to fill an empty folder.

    Attributes:
        name: What users see, and what `--refresh` takes.
        function: `"module:function"`, imported only if the stage has to run.
        arguments: All that the result depends on. A `File`, alone or in a list, arrives as its path.
        options: Arguments that cannot change the result, and so are no part of the key.
        code: Digests of the code that counts; by default the function's module and all that it imports.
        inline: Build in the calling thread instead of a worker process.
        priority: Of the stages that wait for a worker, the highest goes first.
    """

    name: str
    function: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    code: Mapping[str, str] | None = None
    inline: bool = False
    priority: int = 0

    @property
    def inputs(self) -> dict[str, list[File]]:
        listed = {name: v if isinstance(v, list) else [v] for name, v in self.arguments.items()}
        return {name: files for name, files in listed.items() if files and isinstance(files[0], File)}

    def recipe(self) -> Recipe:
        """Return the settings, inputs and code that the key is made from."""
        inputs = self.inputs
        settings = {name: value for name, value in self.arguments.items() if name not in inputs}
        return {
            "settings": to_jsonable_python(settings, inf_nan_mode="constants"),
            "input": {name: [file.digest for file in files] for name, files in inputs.items()},
            "code": dict(sorted((_code_of(self.function) if self.code is None else self.code).items())),
        }

    def build(self, folder: Path) -> float:
        """Fill the folder, and return the seconds that it took."""
        started = time.monotonic()
        arguments = map_items(self.arguments, lambda item: item.path if isinstance(item, File) else item)
        resolve_name(self.function)(folder, **arguments, **self.options)
        return time.monotonic() - started


@dataclass(frozen=True)
class Output:
    """A finished stage. `reason` says why it ran, and is empty when it was cached."""

    name: str
    key: str
    folder: Path
    files: dict[str, str]
    recipe: Recipe
    seconds: float
    made_by: str
    study: str
    reason: str = ""

    @property
    def ran(self) -> bool:
        return bool(self.reason)

    def __getitem__(self, name: str) -> File:
        return File(self.folder / name, self.files[name])

    def read_json(self, name: str) -> Any:
        return self[name].read_json()


def map_items(arguments: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Apply `change` to each argument, or to each item of one that is a list."""
    return {
        name: [change(item) for item in value] if isinstance(value, list) else change(value)
        for name, value in arguments.items()
    }


def key_of(name: str, recipe: Recipe) -> str:
    """Hash a recipe. Order counts, as it does in a list of columns or a prior."""
    return digest(json.dumps([name, recipe]).encode())[:20]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the dotted names at which two nested mappings differ."""
    before, after = flatten(old), flatten(new)
    return [name for name in before | after if json.dumps(before.get(name)) != json.dumps(after.get(name))]


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


@cache
def library_version(name: str) -> str:
    return version(name)


def _code_of(function: str) -> dict[str, str]:
    with _READING_CODE:
        modules = module_digests(function.partition(":")[0])
    draws = any(module.startswith("probot_lib.plots.") for module in modules)
    libraries = (*NUMERIC_LIBRARIES, "matplotlib") if draws else NUMERIC_LIBRARIES
    return {**modules, **{name: library_version(name) for name in libraries}}
