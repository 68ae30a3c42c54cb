"""The profile file: measurements and weights in the container of all models. See docs/formats.md."""

from os import PathLike

import numpy as np
import torch

from probot_lib.models import container
from probot_lib.profiles.collection import Profiles
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.profile import Profile
from probot_lib.profiles.rows import Columns
from probot_lib.profiles.settings import ProfileSettings

KIND, FORMAT = "profile", 1


def save_profile(fit: Profile | Profiles, path: str | PathLike[str]) -> None:
    profiles = list(fit.values()) if isinstance(fit, Profiles) else [fit]
    description = {
        "settings": profiles[0].settings.model_dump(),
        "columns": profiles[0].columns._asdict(),
        **({"ids": list(fit), "skipped": fit.skipped} if isinstance(fit, Profiles) else {}),
    }
    arrays = {
        "counts": np.array([len(profile.depths) for profile in profiles]),
        "depths": np.concatenate([profile.depths for profile in profiles]),
        "values": np.concatenate([profile.values for profile in profiles]),
        "weights": np.stack([profile.weights for profile in profiles]),
        "losses": np.stack([profile.loss_history for profile in profiles]),
    }
    container.write(path, KIND, FORMAT, description, {k: torch.from_numpy(v) for k, v in arrays.items()})


def load_profile(path: str | PathLike[str]) -> Profile | Profiles:
    """Read what `Profile.save` or `Profiles.save` wrote. No code in the file is run."""
    return container.read(path, KIND, FORMAT, _build)


def _build(description: container.Description, tensors: container.Tensors) -> Profile | Profiles:
    settings, columns = ProfileSettings(**description["settings"]), Columns(**description["columns"])
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    if arrays["weights"].shape[1:] != (settings.members, settings.weight_count):
        raise ValueError("its weights do not suit its settings")
    depths, values = (np.split(arrays[name], arrays["counts"].cumsum()[:-1]) for name in ("depths", "values"))
    profiles = [
        Profile(Measurements(*measured), settings, columns, weights, losses)
        for *measured, weights, losses in zip(
            depths, values, arrays["weights"], arrays["losses"], strict=True
        )
    ]
    if "ids" not in description:
        return profiles[0]
    return Profiles(dict(zip(description["ids"], profiles, strict=True)), description["skipped"])
