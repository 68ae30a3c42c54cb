"""What a model file holds. See docs/formats.md."""

from dataclasses import fields, is_dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from probot_lib.calibration.conformal import Conformal
from probot_lib.calibration.novelty import Novelty
from probot_lib.calibration.support import Chart, Support
from probot_lib.columns.scalers import Scalers
from probot_lib.models import container
from probot_lib.models.heads import build_head
from probot_lib.models.model import Model
from probot_lib.models.target_map import TargetMap
from probot_lib.predictive.local_map import LocalMap
from probot_lib.predictive.pit_map import PitMap
from probot_lib.settings import ModelSettings
from probot_lib.shift.label_shift import LabelShift
from probot_lib.shift.linear_head import Labelled, LinearHead

FORMAT = 1
_ADDITIONS = ("repairs", "ordinary", "regions", "region_group")  # the fields that come after training
_PARTS = {
    part.__name__: part
    for part in (PitMap, LocalMap, Novelty, Support, Chart, Conformal, LinearHead, Labelled, LabelShift)
}


def save(model: Model, path: str | PathLike[str]) -> None:
    container.write(path, "model", FORMAT, *_describe(model))


def read(path: str | PathLike[str]) -> Model:
    return container.read(path, "model", FORMAT, _build)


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
    network = build_head(*shape, settings, [torch.Generator()] * settings.pooled_members)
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
