"""The container of every stored model: safetensors, with a JSON description in its header."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
from torch import Tensor

from probot_lib.errors import ProBotError, check_format
from probot_lib.system.files import whole_file

Built = TypeVar("Built")
Description = dict[str, Any]
Tensors = dict[str, Tensor]

_ADVICE = {
    "model": "holds a model of a table or a simulator. Read it with `pb.load`, or `probot predict`.",
    "profile": "holds depth profiles. Read it with `pb.load_profile`, or `probot profile {} --at 0,10,20`.",
}
_UNKNOWN_KIND = "holds a kind of model that this ProBot does not know. Upgrade ProBot."


def write(
    path: str | PathLike[str], kind: str, version: int, description: Description, tensors: Tensors
) -> None:
    """Write one file, whole or not at all."""
    description = {"kind": kind, "format": version, **description}
    text = json.dumps(description | {"checksum": _checksum(description, tensors)})
    with whole_file(Path(path)) as file:
        file.write(safetensors.torch.save(tensors, {"probot": text}))


def read(
    path: str | PathLike[str], kind: str, newest: int, build: Callable[[Description, Tensors], Built]
) -> Built:
    """Pass the content of a sound file of this kind, in a format up to `newest`, to `build`."""
    if not (path := Path(path).expanduser()).is_file():
        raise ProBotError(f"There is no model file at {path}. Check the path.")
    with _as_damage(path), safetensors.safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["probot"])
        found, version = str(description["kind"]), int(description["format"])
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    if found != kind:
        raise ProBotError(f"{path} {_ADVICE.get(found, _UNKNOWN_KIND).format(path)}")
    check_format(version, newest, path)
    with _as_damage(path):
        if description.pop("checksum") != _checksum(description, tensors):
            raise ValueError("its content has changed")
        return build(description, tensors)


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ProBotError(
            f"{path} is not a ProBot model, or it is truncated or damaged. Copy it again, or train anew. "
            "A saved pair is read with `pb.load_pair`."
        ) from error


def _checksum(description: Description, tensors: Tensors) -> str:
    """The description counts too: it holds the scale of every column."""
    parts = [json.dumps(description).encode(), *(tensors[name].numpy().tobytes() for name in sorted(tensors))]
    return hashlib.sha256(b"".join(parts)).hexdigest()
