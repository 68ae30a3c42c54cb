"""ProBot: calibrated emulators and posteriors from a simulator or a table.

Names load on first use, so that commands which train nothing do not pay for importing torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Model": "models.model",
    "Pair": "inference.pair",
    "Posterior": "inference.posterior",
    "Prediction": "predictive.prediction",
    "ProBotError": "errors",
    "ProBotRegressor": "estimator",
    "Report": "diagnostics.report",
    "crps": "scores.crps",
    "evaluate": "diagnostics.report",
    "fit": "fitting",
    "fit_pair": "fitting",
    "from_normal": "predictive.external",
    "from_samples": "predictive.external",
    "load": "models.model",
    "mdsa": "scores.relative",
    "pit": "diagnostics.ranks",
    "predict_file": "tables.predict",
    "read_table": "tables.read",
    "sspb": "scores.relative",
    "tarp_distance": "diagnostics.ranks",
    "tarp_projection": "diagnostics.ranks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'probot_lib' has no attribute {name!r}")
    return getattr(import_module(f"probot_lib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
