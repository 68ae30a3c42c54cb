"""A model as an MLflow pyfunc model, which answers with the summary table.

The folder is written without importing MLflow, which would cost a worker process two seconds.
"""

import json
import platform
import shutil
import sys
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pandas as pd
import yaml

from probot_lib.models.model import Model, load
from probot_lib.predictive.statistics import SUMMARY
from probot_lib.system.source import PACKAGE, Module, digest, own_modules

_DATA = "model.probot"
_FLAG = "outside"
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "pyyaml"}


@dataclass(frozen=True)
class Pyfunc:
    """What `mlflow.pyfunc.load_model` wraps."""

    model: Model

    def predict(self, table: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        prediction = self.model.predict(table)
        summary = prediction.summary().set_axis(table.index)
        return summary.assign(**{_FLAG: prediction.outside}) if params and params.get(_FLAG) else summary

    def get_raw_model(self) -> Model:
        return self.model


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow calls this, by name."""
    return Pyfunc(load(path))


def save_mlflow_model(model_file: Path, folder: Path) -> None:
    """Fill `folder` with an MLflow model of the one in `model_file`, with a signature and requirements."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(model_file, folder / _DATA)
    modules, python = own_modules(__name__).values(), platform.python_version()
    requirements = [*_libraries(modules), _write_wheel(folder, modules)]
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
    environments = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
    flavor = {"loader_module": __name__, "data": _DATA, "env": environments, "python_version": python}
    documents = {
        "MLmodel": {
            "flavors": {"python_function": flavor},
            "mlflow_version": version("mlflow"),
            "signature": _signature(load(model_file)),
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "probot",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    for name, document in documents.items():
        (folder / name).write_text(yaml.safe_dump(document))


def _signature(model: Model) -> dict[str, str]:
    # "any", since MLflow refuses integers for a "double" and gaps for a "string". The model checks values.
    inputs = [{"name": name, "type": "any", "required": True} for name in model.inputs]
    outputs = [
        {"name": f"{target}_{statistic}", "type": "double", "required": True}
        for target in model.targets
        for statistic in SUMMARY
    ]
    outputs.append({"name": _FLAG, "type": "boolean", "required": False})
    params = [{"name": _FLAG, "type": "boolean", "default": False, "shape": None}]
    return {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs), "params": json.dumps(params)}


def _libraries(modules: Iterable[Module]) -> list[str]:
    """Pin what the modules import, less local suffixes such as +cpu, which no index knows."""
    imported = {name.partition(".")[0] for module in modules for name in module.imports}
    names = {"mlflow", *imported} - {"probot_lib", *sys.stdlib_module_names}
    distributions = sorted(_DISTRIBUTIONS.get(name, name) for name in names)
    return [f"{name}=={version(name).partition('+')[0]}" for name in distributions]


def _write_wheel(folder: Path, modules: Iterable[Module]) -> str:
    """Pack the modules that predict, for the environments that MLflow builds, and return the wheel's path.

    Requiring ProBot by name would have pip fetch whatever has that name on the index.
    """
    release = version("probot")
    info = f"probot-{release}.dist-info"
    files = {f"probot_lib/{m.path.relative_to(PACKAGE).as_posix()}": m.path.read_bytes() for m in modules}
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: probot\nVersion: {release}\n".encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [_record(name, content) for name, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,\n"]).encode()
    # MLflow reuses an environment while the requirements read the same, so the name must follow the code.
    build = "0" + digest(files[f"{info}/RECORD"])[:12]
    wheel = f"wheels/probot-{release}-{build}-py3-none-any.whl"
    (folder / wheel).parent.mkdir(exist_ok=True)
    with ZipFile(folder / wheel, "w") as archive:
        for name, content in files.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)  # undated, so that reruns are identical
    return wheel


def _record(name: str, content: bytes) -> str:
    return f"{name},sha256={urlsafe_b64encode(sha256(content).digest()).decode().rstrip('=')},{len(content)}"
