"""Digests of source code that follow its imports, without running any of it."""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

_first_digests: dict[Path, str] = {}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Module:
    """A module's file, the digest of its content, and the names of what it may import."""

    path: Path
    digest: str
    imports: frozenset[str]


def module_digests(name: str) -> dict[str, str]:
    return {found: module.digest for found, module in own_modules(name).items()}


def own_modules(name: str) -> dict[str, Module]:
    """Return one of ProBot's modules and all of ProBot that it imports, by module name."""
    return follow_imports([name], _own_module)


def follow_imports(names: Iterable[str], read: Callable[[str], Module | None]) -> dict[str, Module]:
    """Collect the named modules, their packages and all that they import, where `read` knows them."""
    seen: dict[str, Module | None] = {}
    waiting = list(names)
    while waiting:
        if (name := waiting.pop()) and name not in seen:
            module = seen[name] = read(name)
            waiting += [name.rpartition(".")[0], *(module.imports if module else ())]
    return {name: module for name, module in sorted(seen.items()) if module}


def find_module(name: str, roots: Sequence[Path]) -> Path | None:
    """Return the file that importing `name` from these folders would load."""
    endings = ["/__init__.py", *EXTENSION_SUFFIXES, ".py"]
    candidates = (root / (name.replace(".", "/") + ending) for root in roots for ending in endings)
    return next(filter(Path.is_file, candidates), None)


def read_module(name: str, path: Path) -> Module:
    content = path.read_bytes()
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    try:
        imports = frozenset(_imports(ast.parse(content), package))
    except (SyntaxError, ValueError):  # a compiled module, or a mistake that importing it will report
        imports = frozenset()
    return Module(path, digest(content), imports)


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """Yield every name that may be a module, also from inside functions and branches."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        parents = package.rsplit(".", node.level - 1)[0] if node.level else ""
        for alias in node.names:
            yield ".".join(filter(None, [parents, node.module, alias.name]))
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, package)


def _own_module(name: str) -> Module | None:
    """After an edit, this process may run the old code and its workers the new, so both versions count."""
    if not (files := _own_files(name)):
        return None
    module = _read_own(name, files, tuple(map(_stamp, files)))
    first = _first_digests.setdefault(files[0], module.digest)
    return module if first == module.digest else replace(module, digest=_joined([first, module.digest]))


@cache
def _own_files(name: str) -> tuple[Path, ...]:
    """Return the module's file, and the page templates beside it that it names."""
    top, _, rest = name.partition(".")
    path = find_module(rest or "__init__", [PACKAGE]) if top == "probot_lib" else None
    if path is None:
        return ()
    source = path.read_text(encoding="utf-8")
    return path, *sorted(file for file in path.parent.glob("*.html") if file.name in source)


@cache
def _read_own(name: str, files: tuple[Path, ...], stamps: tuple) -> Module:
    """`stamps` only key the cache, so that an edited file is read again."""
    module = read_module(name, files[0])
    return replace(
        module, digest=_joined([module.digest, *(digest(file.read_bytes()) for file in files[1:])])
    )


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_ctime_ns, status.st_size


def _joined(digests: list[str]) -> str:
    return digest("".join(digests).encode())
