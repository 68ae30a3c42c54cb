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
    "Profile": "profiles.profile",
    "Profiles": "profiles.collection",
    "Region": "calibration.conformal",
    "Report": "report",
    "brier": "scores.intervals",
    "c2st": "diagnostics.c2st",
    "conformalize": "calibration.conformal",
    "crps": "scores.crps",
    "disagreement": "calibration.novelty",
    "dr_ate": "effects.doubly_robust",
    "dr_cate": "effects.doubly_robust",
    "energy_score": "scores.joint",
    "entropy": "calibration.novelty",
    "evaluate": "report",
    "expected_calibration_error": "scores.calibration_error",
    "fit": "fitting",
    "fit_pair": "fitting",
    "fit_profile": "profiles.fitting",
    "fit_profiles": "profiles.fitting",
    "from_normal": "predictive.external",
    "from_quantiles": "predictive.external",
    "from_samples": "predictive.external",
    "interval_score": "scores.intervals",
    "load": "models.model",
    "load_pair": "inference.file",
    "load_profile": "profiles.file",
    "local_pit": "diagnostics.local",
    "marginal_calibration_error": "scores.calibration_error",
    "mdsa": "scores.relative",
    "nll": "scores.joint",
    "pinball": "scores.intervals",
    "pit": "scores.pit",
    "plot_influence": "plots.influence",
    "predict_file": "predicting",
    "read_table": "tables.read",
    "recalibrate": "calibration.recalibration",
    "score_summary": "scores.summary",
    "sharpness": "scores.intervals",
    "sspb": "scores.relative",
    "tarp_distance": "diagnostics.ranks",
    "tarp_projection": "diagnostics.ranks",
    "transport": "shift.label_shift",
    "typicality": "calibration.novelty",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'probot_lib' has no attribute {name!r}")
    return getattr(import_module(f"probot_lib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
