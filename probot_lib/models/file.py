"""The model file: safetensors, with a JSON description in its header. See docs/library.md."""

import hashlib
import json
import os
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from probot_lib.columns.scalers import Scalers
from probot_lib.errors import ProBotError
from probot_lib.models.heads import build_head
from probot_lib.models.model import Model
from probot_lib.models.target_map import TargetMap
from probot_lib.predictive.pit_map import PitMap
from probot_lib.settings import ModelSettings

FORMAT = 1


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
    description = {
        "scalers": model.scalers.model_dump(),
        "settings": model.settings.model_dump(),
        "mean_settings": mean.settings.model_dump() if (mean := model.target_map.mean_network) else None,
        "residual_sd": list(model.target_map.residual_sd),
        "history": model.history.to_dict("list"),
        "notes": model.notes,
        "excluded": list(model.excluded),
        "repairs": [[repair.levels.tolist(), repair.base_levels.tolist()] for repair in model.repairs],
    }
    return description, _networks(model).state_dict()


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
    _networks(model).requires_grad_(False).load_state_dict(tensors)
    repairs = [
        PitMap(*(torch.tensor(v, dtype=torch.float64) for v in pair)) for pair in description["repairs"]
    ]
    return replace(model, repairs=repairs).excluding(description["excluded"])


def _networks(model: Model) -> nn.Module:
    named = {"density": model.network, "mean": model.target_map.mean_network}
    return nn.ModuleDict({name: network for name, network in named.items() if network is not None})


def _checksum(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()
