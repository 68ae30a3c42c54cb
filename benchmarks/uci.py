"""Test NLL of `pb.fit(x, y)` on the standard UCI splits, beside NGBoost.

    python benchmarks/uci.py DATA/uci                              # NAME.csv and NAME.test_rows.txt
    python benchmarks/uci.py DATA/uci --methods probot ngboost     # needs `pip install ngboost`

NGBoost has its default trees and rate, and stops early on a tenth of the training rows.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import probot_lib as pb


def probot_nll(x, y, new_x, new_y):
    return -pb.fit(x, y).predict(new_x).log_prob(new_y).mean()


def ngboost_nll(x, y, new_x, new_y):
    from ngboost import NGBRegressor

    x, held_x, y, held_y = train_test_split(x.to_numpy(), y.to_numpy(), test_size=0.1, random_state=0)
    booster = NGBRegressor(n_estimators=2000, random_state=0, verbose=False)
    booster.fit(x, y, X_val=held_x, Y_val=held_y, early_stopping_rounds=50)
    pred = booster.pred_dist(new_x.to_numpy(), max_iter=booster.best_val_loss_itr + 1)
    return -pred.logpdf(new_y.to_numpy()).mean()


METHODS = {"probot": probot_nll, "ngboost": ngboost_nll}


def score(folder, name, method):
    table, losses, seconds = pd.read_csv(folder / f"{name}.csv"), [], []
    x, y = table.drop(columns="y"), table["y"]
    for line in (folder / f"{name}.test_rows.txt").read_text().splitlines():
        test, started = table.index.isin(np.array(line.replace(",", " ").split(), int)), time.perf_counter()
        losses.append(METHODS[method](x[~test], y[~test], x[test], y[test]))
        seconds.append(time.perf_counter() - started)
    error = np.std(losses, ddof=1) / np.sqrt(len(losses))
    return (
        f"{name:10} {method:8} NLL {np.mean(losses):6.3f} ± {error:.3f}   slowest split {max(seconds):5.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="all in the folder by default")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["probot"])
    options = parser.parse_args()
    names = options.sets or sorted(path.stem for path in options.data.glob("*.csv"))
    for name, method in product(names, options.methods):
        print(score(options.data, name, method), flush=True)


if __name__ == "__main__":
    main()
