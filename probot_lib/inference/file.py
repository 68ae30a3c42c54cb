"""The pair file: a ZIP archive of the two model files and the prior. See docs/formats.md."""

import json
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import scipy  # loads `stats` on first use, which a study's own prior never needs to be saved

from probot_lib.errors import ProBotError, check_format
from probot_lib.inference.pair import Pair
from probot_lib.inference.prior import Prior
from probot_lib.models.model import load
from probot_lib.simulators.priors import PriorEntry
from probot_lib.system.files import whole_file

FORMAT = 1
_MODELS, _DESCRIPTION = ("forward.probot", "inverse.probot"), "pair.json"
_JOINT_NORMAL = "multivariate_normal"


def save_pair(pair: Pair, path: str | PathLike[str]) -> None:
    description = {"format": FORMAT, "prior": _describe_prior(pair)}
    text = json.dumps(description, default=lambda array: np.asarray(array).tolist())
    with TemporaryDirectory() as folder, whole_file(Path(path)) as file, ZipFile(file, "w") as archive:
        for name, model in zip(_MODELS, (pair.forward, pair.inverse), strict=True):
            model.save(Path(folder, name))
            archive.writestr(ZipInfo(name), Path(folder, name).read_bytes())  # undated, so reproducible
        archive.writestr(ZipInfo(_DESCRIPTION), text)


def load_pair(path: str | PathLike[str]) -> Pair:
    """Read a pair that `Pair.save` wrote. No code in the file is run."""
    if not (path := Path(path).expanduser()).is_file():
        raise ProBotError(f"There is no pair file at {path}. Check the path.")
    try:
        with TemporaryDirectory() as folder, ZipFile(path) as archive:
            description = json.loads(archive.read(_DESCRIPTION))
            check_format(description["format"], FORMAT, "The pair")
            forward, inverse = (load(archive.extract(name, folder)) for name in _MODELS)
            return Pair(forward, inverse, _build_prior(description["prior"]))
    except ProBotError as error:
        raise ProBotError(f"In {path}: {str(error).replace(folder + '/', '')}") from error
    except (BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ProBotError(
            f"{path} is not a ProBot pair, or it is damaged. Copy it again; for a single model, use `load`."
        ) from error


def _describe_prior(pair: Pair) -> Any:
    """Nothing, a study's entries by name, or a list of SciPy's distributions."""
    if pair.prior is None:
        return None
    if isinstance(pair.prior, dict) and all(isinstance(entry, PriorEntry) for entry in pair.prior.values()):
        return {name: entry.root for name, entry in pair.prior.items()}
    return [_describe(block) for block in Prior.of(pair.prior, pair.inverse.targets).blocks]


def _build_prior(described: Any) -> Any:
    if isinstance(described, dict):
        return {name: PriorEntry(entry).distribution for name, entry in described.items()}
    return described and [_family(name)(*arguments, **keywords) for name, arguments, keywords in described]


def _describe(block: Any) -> tuple[str, Any, Any]:
    if type(block) is type(scipy.stats.multivariate_normal()):
        return _JOINT_NORMAL, [block.mean, block.cov], {}
    family = getattr(block, "dist", None)
    if family is None or type(family) is not type(_family(family.name)):
        raise ProBotError(
            f"A prior of type {type(family or block).__name__} is none of SciPy's named distributions. "
            "Save the two models, and join them again with Pair(forward, inverse, prior)."
        )
    return family.name, block.args, block.kwds


def _family(name: str) -> Any:
    """SciPy's distribution of this name, and none of its other functions."""
    family = getattr(scipy.stats, name, None)
    return (
        family
        if name == _JOINT_NORMAL or isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete)
        else None
    )
