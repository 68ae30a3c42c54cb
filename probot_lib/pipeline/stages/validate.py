"""Score the final model on the validation rows, so that settings can be ranked without a test row."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from probot_lib.models.model import load


def validate(folder: Path, model: Path, rows: Path, weights: str | None, seed: int) -> None:
    table = pd.read_parquet(rows)
    pred = load(model).predict(table)
    truth = pred.dequantise(table, seed)
    errors = pd.DataFrame(np.abs(pred.mean - truth)[:, ~pred.constant]).mean(axis=1).to_numpy()
    scored = ~np.isnan(errors)
    counts = table[weights].to_numpy(float)[scored] if weights else None
    scores = {"validation_nll": -pred.log_prob(truth), "validation_mae": errors}
    means = {
        name: np.average(values[scored], weights=counts) for name, values in scores.items() if scored.any()
    }
    (folder / "metrics.json").write_text(json.dumps({k: v for k, v in means.items() if np.isfinite(v)}))
