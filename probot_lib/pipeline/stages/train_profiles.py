"""Fit a table's profiles, and test their intervals on depths that are left out."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from probot_lib.pipeline.progress import Progress
from probot_lib.profiles.export import write_frame
from probot_lib.profiles.fitting import fit_table
from probot_lib.profiles.left_out import LeftOut, leave_out, spare_depths
from probot_lib.profiles.rows import Columns, many_profiles
from probot_lib.profiles.settings import ProfileSettings
from probot_lib.profiles.training import OnEpoch
from probot_lib.scores.crps import crps

_MEASUREMENTS_REFITTED = 1_000


def train_profiles(
    folder: Path, rows: Path, columns: Columns, model: ProfileSettings, *, progress: Progress
) -> None:
    fit = fit_table(pd.read_parquet(rows), columns, model, _bar(progress, model))
    fit.save(folder / "profiles.probot")
    write_frame(fitted := fit.fitted, folder / "fitted.csv")
    losses = np.mean([profile.loss_history for profile in fit.values()], 0)
    history = pd.DataFrame({"phase": "ode", "member": 1, "epoch": range(1, len(losses) + 1), "loss": losses})
    history.to_csv(folder / "history.csv", index=False)
    rmse = np.sqrt(np.mean((fitted["fitted"] - fitted["value"]) ** 2))
    (folder / "metrics.json").write_text(json.dumps({"rmse": rmse}))


def check_profiles(
    folder: Path,
    rows: Path,
    columns: Columns,
    model: ProfileSettings,
    refits: int | None,
    level: float,
    *,
    progress: Progress,
) -> None:
    """Write `left_out.csv` and its metrics, which are empty if no profile can spare a depth."""
    measured, metrics = many_profiles(pd.read_parquet(rows), columns)[0], {}
    if spare := spare_depths(measured):
        usual = np.mean([len(measured[label].depths) - 1 for label, _ in spare])
        refits = refits or max(1, round(_MEASUREMENTS_REFITTED / usual))
        left_out = leave_out(measured, model, columns, refits, _bar(progress, model))
        write_frame(left_out.table(level=level), folder / "left_out.csv")
        metrics = _metrics(left_out, level)
    (folder / "metrics.json").write_text(json.dumps(metrics))


def _metrics(left_out: LeftOut, level: float) -> dict[str, float]:
    pred, truth = left_out.prediction, left_out.rows["value"].to_numpy()
    metrics = {"mae": np.abs(pred.mean[:, 0] - truth).mean(), "crps": crps(pred, truth).mean()}
    for position, found in left_out.coverage(level=level).to_dict("index").items():
        metrics |= {name if position == "all" else f"{name}_{position}": v for name, v in found.items()}
    return metrics


def _bar(progress: Progress, model: ProfileSettings) -> OnEpoch:
    return lambda epoch, loss: progress(done=epoch, total=model.epochs)
