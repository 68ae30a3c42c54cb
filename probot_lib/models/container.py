"""The container of every stored model: safetensors, with a JSON description in its header."""

import hashlib
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
from torch import Tensor

from probot_lib.errors import ProBotError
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
    text = json.dumps({"kind": kind, "format": version, "checksum": _checksum(tensors), **description})
    with whole_file(Path(path)) as file:
        file.write(safetensors.torch.save(tensors, {"probot": text}))


def read(
    path: str | PathLike[str], kind: str, newest: int, build: Callable[[Description, Tensors], Built]
) -> Built:
    """Pass the content of a sound file of this kind, in a format up to `newest`, to `build`."""
    if not Path(path).is_file():
        raise ProBotError(f"There is no model file at {path}. Check the path.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads(file.metadata()["probot"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        version, found = description["format"], description.get("kind", "model")
        if found == kind and version <= newest:
            if description["checksum"] != _checksum(tensors):
                raise ValueError("its weights have changed")
            return build(description, tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ProBotError(
            f"{path} is not a ProBot model, or it is truncated or damaged. Copy it again, or train anew."
        ) from error
    if found != kind:
        raise ProBotError(f"{path} {_ADVICE.get(str(found), _UNKNOWN_KIND).format(path)}")
    raise ProBotError(f"{path} has format {version}, and this ProBot reads up to {newest}. Upgrade ProBot.")


def _checksum(tensors: Tensors) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
