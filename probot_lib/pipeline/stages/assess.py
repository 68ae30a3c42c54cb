"""What a study may ask to have measured on its test rows, besides the report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from probot_lib.calibration.conformal import Region
from probot_lib.models.model import load
from probot_lib.plots.held_out import region_coverages, score_histograms
from probot_lib.plots.mosaic import save_png
from probot_lib.predictive.truths import testable_truth
from probot_lib.scores.summary import score_summary


def scores(folder: Path, model: Path, rows: Path, exceed: dict[str, float], seed: int) -> None:
    table = pd.read_parquet(rows)
    found = score_summary(load(model).predict(table), table, exceed=exceed, seed=seed)
    for name in ("nll", "crps"):  # the report has them
        found.pop(name, None)
    listed = ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in found.items())
    _write(folder, found, f"Further scores: {listed}.")


def conformal(folder: Path, model: Path, rows: Path) -> None:
    fitted, table = load(model), pd.read_parquet(rows)
    pred = fitted.predict(table)
    table = table[~np.isnan(testable_truth(pred, table, 0)).all(1)]
    region: Region = fitted.predict(table)  # type: ignore[assignment]
    level, tested = region.conformal.level, ~np.isnan(region.align(table)) & ~region.constant
    inside, each = region.contains(table), region.covers(table)
    covered = {"all rows": inside}
    if group := fitted.region_group:
        covered |= {
            f"{group} = {label}": inside[rows] for label, rows in table.groupby(group).indices.items()
        }
    if len(region.names) > 1:
        covered |= {
            f"{name} alone": each[tested[:, d], d]
            for d, name in enumerate(region.names)
            if tested[:, d].any()
        }
    save_png(region_coverages(covered, level), folder / "conformal.png")
    found = {
        "conformal_coverage": inside.mean(),
        "conformal_target_coverage": each[tested].mean(),
        "conformal_width": np.median((region.upper - region.lower)[tested]),
        "conformal_unbounded": np.isinf(region.reach).any(1).mean(),
    }
    note = f"The {100 * level:g}% conformal regions hold all truths of {inside.mean():.1%} of the test rows."
    if unbounded := found["conformal_unbounded"]:
        note += f" {unbounded:.1%} are unbounded for lack of rows; raise `rows` under [calibration]."
    _write(folder, found, note)


def novelty(folder: Path, model: Path, rows: Path) -> None:
    fitted, table = load(model), pd.read_parquet(rows)
    found, thresholds = fitted.novelty(table, table), fitted.ordinary.thresholds
    save_png(score_histograms(found, thresholds), folder / "novelty.png")
    passed = {f"unusual_by_{name}": (found[name] > limit).mean() for name, limit in thresholds.items()}
    outside, flags = fitted.predict(table).outside.mean(), ", ".join(["range", *fitted.ordinary.flags])
    note = f"Flagging by {flags} puts {outside:.2%} of the test rows outside."
    _write(folder, passed | {"outside": outside}, note)


def _write(folder: Path, metrics: dict[str, float], note: str) -> None:
    (folder / "metrics.json").write_text(json.dumps(metrics))
    (folder / "about.json").write_text(json.dumps({"notes": [note]}))
