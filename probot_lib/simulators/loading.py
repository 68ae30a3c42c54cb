"""Import the user's simulator. This changes the whole process, so it happens only in a worker."""

import inspect
import os
import sys
import traceback
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from probot_lib.errors import ProBotError, suggest
from probot_lib.simulators.code import SimulatorCode
from probot_lib.system.source import digest


def compile_from_source(code: SimulatorCode, compiled: Callable[[str, Path, str], None]) -> None:
    """From now on, ignore the .pyc files of local modules and report each one's name, path and digest.

    Python trusts a .pyc while its source keeps its size and its time to the second, which an edit can do.
    """
    cached = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = Path(loader.path).absolute()
        if not code.is_local(path):
            return cached(loader, name)
        source = path.read_bytes()
        compiled(name, path, digest(source))
        return compile(source, path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def load_function(code: SimulatorCode) -> Callable[..., Any]:
    """Import the simulator as if its file were run in the study's folder."""
    os.chdir(code.folder)
    sys.path[:0] = map(str, code.roots)
    sys.argv = [str(code.file)]
    try:
        module = _import(code)
    except (Exception, SystemExit) as error:
        raise ProBotError(f"The simulator could not be imported:\n{describe(error, code)}") from None
    try:
        function = attrgetter(code.function)(module)
    except AttributeError:
        known = [name for name, value in vars(module).items() if callable(value)]
        hint = suggest(code.function, known) if known else "Define it as def simulate(theta, rng)."
        raise ProBotError(f"{code.file.name} has no function {code.function!r}. {hint}") from None
    _check_signature(function, code.function)
    return function


def describe(error: BaseException, code: SimulatorCode) -> str:
    """Return the last few lines of the user's own code in a traceback, and the error."""
    stack = traceback.extract_tb(error.__traceback__)
    frames = [(Path(frame.filename), frame.lineno, frame.line) for frame in stack]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((Path(error.filename), error.lineno, error.text))
    own = [(path, number, line) for path, number, line in frames if path.is_file() and code.is_local(path)]
    lines = [f"  {code.name_of(path)}, line {n}: {(line or '').strip()[:200]}" for path, n, line in own[-3:]]
    return "\n".join([*lines, " ".join(f"{type(error).__name__}: {error}".split())[:500]])


def _import(code: SimulatorCode) -> ModuleType:
    if code.home.is_dir():
        return import_module(code.module)
    # By path, because a library may have taken the name: signal.py, random.py.
    spec: Any = spec_from_file_location(code.module, code.file)
    module = module_from_spec(spec)
    sys.modules.setdefault(code.module, module)
    spec.loader.exec_module(module)
    return module


def _check_signature(function: Any, name: str) -> None:
    try:
        inspect.signature(function).bind("theta", "rng")
    except TypeError as error:
        raise ProBotError(f"The simulator must be a function {name}(theta, rng): {error}.") from None
    except ValueError:
        pass  # a compiled function need not tell its signature
