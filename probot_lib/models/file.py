"""The model file: safetensors, with a JSON description in its header. See docs/library.md."""

import hashlib
import json
import os
from dataclasses import fields, is_dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from probot_lib.calibration.conformal import Conformal
from probot_lib.calibration.novelty import Novelty
from probot_lib.calibration.support import Chart, Support
from probot_lib.columns.scalers import Scalers
from probot_lib.errors import ProBotError
from probot_lib.models.heads import build_head
from probot_lib.models.model import Model
from probot_lib.models.target_map import TargetMap
from probot_lib.predictive.local_map import LocalMap
from probot_lib.predictive.pit_map import PitMap
from probot_lib.settings import ModelSettings

FORMAT = 1
_ADDITIONS = ("repairs", "ordinary", "regions", "region_group")  # the fields that come after training
_PARTS = {part.__name__: part for part in (PitMap, LocalMap, Novelty, Support, Chart, Conformal)}


def save(model: Model, path: str | PathLike[str]) -> None:
    description, tensors = _describe(model)
    text = json.dumps({"format": FORMAT, "checksum": _checksum(tensors), **description})
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".probot-") as folder:
        with (draft := Path(folder, "model")).open("wb") as file:
            file.write(safetensors.torch.save(tensors, {"probot": text}))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def read(path: str | PathLike[str]) -> Model:
    if not Path(path).is_file():
        raise ProBotError(f"There is no model file at {path}. Check the path.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads(file.metadata()["probot"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if (version := description["format"]) <= FORMAT:
            if description["checksum"] != _checksum(tensors):
                raise ValueError("its weights have changed")
            return _build(description, tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ProBotError(
            f"{path} is not a ProBot model, or it is truncated or damaged. Copy it again, or train anew."
        ) from error
    raise ProBotError(f"{path} has format {version}, and this ProBot reads up to {FORMAT}. Upgrade ProBot.")


def _describe(model: Model) -> tuple[dict[str, Any], dict[str, Tensor]]:
    tensors = _networks(model).state_dict()
    description = {
        "scalers": model.scalers.model_dump(),
        "settings": model.settings.model_dump(),
        "mean_settings": mean.settings.model_dump() if (mean := model.target_map.mean_network) else None,
        "residual_sd": list(model.target_map.residual_sd),
        "history": model.history.to_dict("list"),
        "notes": model.notes,
        "excluded": list(model.excluded),
        **{name: _pack(getattr(model, name), name, tensors) for name in _ADDITIONS},
    }
    return description, tensors


def _build(description: dict[str, Any], tensors: dict[str, Tensor]) -> Model:
    scalers, settings = Scalers(**description["scalers"]), ModelSettings(**description["settings"])
    shape = scalers.width, sum(target.scale > 0 for target in scalers.targets)
    network = build_head(*shape, settings, [torch.Generator()] * (settings.members or 1))
    mean_network = None
    if mean_settings := description["mean_settings"]:
        mean_network = build_head(*shape, ModelSettings(**mean_settings), [torch.Generator()])
    target_map = TargetMap(scalers.targets, mean_network, description["residual_sd"])
    model = Model(
        scalers, settings, network, target_map, pd.DataFrame(description["history"]), description["notes"]
    )
    arrays = {name: tensor for name, tensor in tensors.items() if name.startswith(_ADDITIONS)}
    _networks(model).requires_grad_(False).load_state_dict({k: tensors[k] for k in tensors.keys() - arrays})
    additions = {name: _unpack(description[name], arrays) for name in _ADDITIONS}
    return replace(model, **additions).excluding(description["excluded"])


def _pack(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """The value as JSON. Its arrays go into `tensors`, under dotted names."""
    if isinstance(value, np.ndarray):
        tensors[name] = torch.tensor(value).contiguous()
        return {"array": name}
    if isinstance(value, list | tuple):
        return [_pack(item, f"{name}.{place}", tensors) for place, item in enumerate(value)]
    if is_dataclass(value):
        packed = {f.name: _pack(getattr(value, f.name), f"{name}.{f.name}", tensors) for f in fields(value)}
        return {"part": type(value).__name__, **packed}
    return value


def _unpack(value: Any, arrays: dict[str, Tensor]) -> Any:
    match value:
        case {"array": name}:
            return arrays[name].numpy()
        case {"part": part, **packed}:
            return _PARTS[part](**{str(name): _unpack(item, arrays) for name, item in packed.items()})
        case [*items]:
            return [_unpack(item, arrays) for item in items]
    return value


def _networks(model: Model) -> nn.Module:
    named = {"density": model.network, "mean": model.target_map.mean_network}
    return nn.ModuleDict({name: network for name, network in named.items() if network is not None})


def _checksum(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
