"""Cross-validated coverage and CRPS on two real tables, beside NGBoost on the same folds.

    python benchmarks/field.py DATA/field        # needs `pip install ngboost`, or --no-peer

ProBot gets each table as it is, with default settings and no sentinel declared. NGBoost gets the same input
columns with sentinels turned into gaps, one model for each target, early stopping, and the best of two
families and two tree depths on validation rows.
"""

import argparse
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.model_selection import KFold, train_test_split
from sklearn.tree import DecisionTreeRegressor

import probot_lib as pb
from probot_lib.columns.selection import default_inputs

LEVELS = (0.05, 0.95)
TABLES = {"dc2_photometry.parquet": ["redshift"], "ocean_chlorophyll.csv": ["Chla.1", "Chla.2"]}
NOT_DETECTED = {f"mag_{band}_lsst": 99.0 for band in "ugrizy"}


def probot_scores(x, y, new_x, new_y, options):
    """Return whether each 90% interval covers, and each CRPS, both (N, D)."""
    prediction = pb.fit(x, y, seed=options.seed, epochs=options.epochs).predict(new_x)
    low, high = prediction.quantile(LEVELS)
    return (low <= new_y.to_numpy()) & (new_y.to_numpy() <= high), pb.crps(prediction, new_y)


@dataclass
class Boosted:
    """NGBoost's normal distribution for a target, or for its log."""

    booster: object
    log: bool

    def scores(self, x, y):
        fitted = self.booster.pred_dist(x, max_iter=self.booster.best_val_loss_itr + 1).params
        mean, sd = fitted["loc"], fitted["scale"]
        z = ((np.log(y) if self.log else y) - mean) / sd
        if self.log:  # Baran and Lerch (2015)
            spread = norm.cdf(z - sd) + norm.cdf(sd / np.sqrt(2)) - 1
            crps = y * (2 * norm.cdf(z) - 1) - 2 * np.exp(mean + sd**2 / 2) * spread
        else:
            crps = sd * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi))
        return np.abs(z) <= norm.ppf(LEVELS[1]), crps


def best_booster(x, y, options):
    from ngboost import NGBRegressor

    x, held_x, y, held_y = train_test_split(x, y, test_size=0.1, random_state=options.seed)
    candidates = []
    for log, depth in product([False, True] if min(y.min(), held_y.min()) > 0 else [False], [3, 6]):
        scale = np.log if log else np.asarray
        booster = NGBRegressor(
            Base=DecisionTreeRegressor(max_depth=depth, min_samples_leaf=10, random_state=options.seed),
            n_estimators=options.trees,
            learning_rate=0.02,
            minibatch_frac=0.5,
            random_state=options.seed,
            verbose=False,
        )
        booster.fit(x, scale(y), X_val=held_x, Y_val=scale(held_y), early_stopping_rounds=50)
        candidates.append(Boosted(booster, log))
    return min(candidates, key=lambda candidate: candidate.scores(held_x, held_y)[1].mean())


def ngboost_scores(x, y, new_x, new_y, options):
    x, new_x = (table.replace(NOT_DETECTED, np.nan).to_numpy(float) for table in (x, new_x))
    scores = []
    for target, values in y.items():
        known = values.notna().to_numpy()
        booster = best_booster(x[known], values.to_numpy()[known], options)
        scores.append(booster.scores(new_x, new_y[target].to_numpy()))
    return np.stack(scores, axis=-1)


def cross_validate(method, x, y, options):
    scores = np.empty((2, *y.shape))
    for train, test in KFold(options.folds, shuffle=True, random_state=options.seed).split(x):
        scores[:, test] = method(x.iloc[train], y.iloc[train], x.iloc[test], y.iloc[test], options)
    return scores


def compare(path, targets, options):
    table = pb.read_table(path).dropna(subset=targets, how="all").iloc[: options.rows]
    x, y = table[default_inputs(table, targets)[0]], table[targets]
    flawed = table.replace(NOT_DETECTED, np.nan)[[*x, *y]].isna().any(axis=1).to_numpy()
    methods = {"ProBot": probot_scores} | ({} if options.no_peer else {"NGBoost": ngboost_scores})
    for name, method in methods.items():
        started = time.perf_counter()
        covered, crps = cross_validate(method, x, y, options)
        seconds = time.perf_counter() - started
        for column, target in enumerate(targets):
            known = y[target].notna().to_numpy()
            yield {
                "target": target,
                "method": name,
                "rows": known.sum(),
                "cover %": 100 * covered[known, column].mean(),
                "rows with gap": (known & flawed).sum(),
                "their cover %": 100 * covered[known & flawed, column].mean(),
                "CRPS": crps[known, column].mean(),  # NaN if any row went unanswered
                "its error": crps[known, column].std() / np.sqrt(known.sum()),
                "seconds": seconds,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help=f"the folder that holds {' and '.join(TABLES)}")
    parser.add_argument("--only", choices=TABLES)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true", help="leave out NGBoost")
    parser.add_argument("--rows", type=int, help="for a quick trial: use only the first rows")
    parser.add_argument("--epochs", type=int, help="for a quick trial: ProBot's epochs")
    parser.add_argument("--trees", type=int, default=2000, help="the most trees that NGBoost may grow")
    options = parser.parse_args()
    for name in [options.only] if options.only else TABLES:
        results = pd.DataFrame(compare(options.data / name, TABLES[name], options))
        print(name, results.to_string(index=False, float_format="{:.4g}".format), "", sep="\n", flush=True)
    print("A row has a gap if an input or another target is missing or holds a sentinel.")
    print("Targets: both covers from 87 to 93%, and a lower CRPS than NGBoost's.")


if __name__ == "__main__":
    main()
