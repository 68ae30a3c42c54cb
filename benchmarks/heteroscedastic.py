"""Coverage of 90% intervals on the heteroscedastic example, where the noise is least and where it is most.

    python benchmarks/heteroscedastic.py [--seeds 5] [--test-rows 20000]

Each seed has 6,000 rows to fit and 2,000 to recalibrate. Many test rows keep sampling noise small.
"""

import argparse

import numpy as np
import pandas as pd

import probot_lib as pb
from probot_lib.simulators.examples.heteroscedastic import simulate


def rows(count: int, rng: np.random.Generator) -> pd.DataFrame:
    theta = rng.uniform([-3, -5], [3, 5], (count, 2))
    return pd.DataFrame(np.hstack([theta, simulate(theta, rng)]), columns=["x1", "x2", "y"])


def measure(model: pb.Model, test: pd.DataFrame) -> dict[str, float]:
    pred, distance = model.predict(test), test["x2"].abs()
    hits = 100 * (np.abs(pb.pit(pred, test)[:, 0] - 0.5) <= 0.45)
    coverages = {
        "all": hits.mean(),
        "|x2| < 1": hits[distance < 1].mean(),
        "|x2| > 4": hits[distance > 4].mean(),
    }
    return coverages | {"NLL": pb.nll(pred, test).mean()}


def trial(seed: int, test_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    training, held_out, test = (rows(count, rng) for count in (6000, 2000, test_rows))
    x, y = training[["x1", "x2"]], training["y"]
    point = pb.fit(x, y, head="point", loss="mse", recalibrate="never", seed=seed)
    models = {
        "squared error": point,
        "  global": point.recalibrate(held_out, held_out, method="global"),
        "  local, 8% of rows": point.recalibrate(held_out, held_out, neighbours=0.08),
        "  local, share chosen": point.recalibrate(held_out, held_out),
        "  local, hidden layer": point.recalibrate(held_out, held_out, space="hidden"),
        "default MDN": pb.fit(x, y, seed=seed),
    }
    return pd.DataFrame({name: measure(model, test) for name, model in models.items()}).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--test-rows", type=int, default=20_000)
    options = parser.parse_args()
    trials = pd.concat(trial(seed, options.test_rows) for seed in range(options.seeds))
    print(trials.groupby(level=0, sort=False).agg(["mean", "min", "max"]).round(2).to_string())
    print("Targets: local, at most 98 where |x2| < 1 and at least 85 where |x2| > 4; MDN, 88 to 92 in both.")


if __name__ == "__main__":
    main()
