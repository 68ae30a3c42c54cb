"""The library: fitting, predicting, checking, repairing, posteriors and tables."""

from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.stats
import torch
from sklearn.neighbors import NearestNeighbors

import probot_lib as pb
from speed_cases import floors
from speed_cases.case import Race, case
from speed_cases.floors import PRODUCTS
from speed_cases.inputs import INPUTS, made, model_file, problem, table_file, trial

for _module in ("fitting", "models.file", "report", "predicting"):
    import_module(f"probot_lib.{_module}")  # once, instead of inside the time of each case

_NOISE = "drawing as many normals"
_ONE_FULL = {"components": 3, "covariance": "full", "mean_first": False}  # no trials of other candidates
_ONE_LOW_RANK = _ONE_FULL | {"covariance": "low-rank", "members": 1}


@case("fit: defaults", PRODUCTS, [200, 5000], targets=1)
@case("fit: 1 epoch", PRODUCTS, [100_000, 1_000_000], targets=1, epochs=1, mean_first=False)
@case("fit: 20 targets, 10 epochs", PRODUCTS, [5000], targets=20, epochs=10, **_ONE_FULL)
@case("fit: 200 targets, 2 epochs", PRODUCTS, [4000], targets=200, epochs=2, **_ONE_LOW_RANK)
@case("fit: autoregressive, 10 epochs", PRODUCTS, [5000], targets=2, epochs=10, head="autoregressive")
@case("fit: flow, 3 epochs", PRODUCTS, [5000], targets=2, epochs=3, head="flow")
def fit(rows: int, targets: int, **settings: object) -> Race:
    (x, y), models = problem(rows, targets), []
    passes = targets if settings.get("head") in ("autoregressive", "flow") else 1
    return (
        lambda: models.append(pb.fit(x, y, **settings)),
        lambda: [floors.training_products(models[0]) for _ in range(passes)],
    )


@case("load: ensemble", "reading its bytes")
def load() -> Race:
    path = model_file("ensemble")
    return partial(pb.load, path), path.read_bytes


@case("mean and sd: one member, DataFrame", PRODUCTS, [1], kind="one member", limits={"milliseconds": 1})
@case(
    "mean and sd: one member, array", PRODUCTS, [1], kind="one member", array=True, limits={"milliseconds": 1}
)
@case("mean and sd: ensemble", PRODUCTS, [1, 100_000], kind="ensemble")
@case("mean and sd: bounded", PRODUCTS, [1, 10_000], kind="bounded")
@case("mean and sd: recalibrated", PRODUCTS, [1, 100_000], kind="recalibrated")
def moments(kind: str, rows: int, array: bool = False) -> Race:
    model, x, _ = trial(kind, rows)
    table = x.to_numpy() if array else x

    def read() -> tuple[np.ndarray, np.ndarray]:
        pred = model.predict(table)
        return pred.mean, pred.sd

    return read, partial(floors.products, model.network, rows)


@case("summary: one member", PRODUCTS, [1, 100_000, 1_000_000], kind="one member")
@case("summary: ensemble", PRODUCTS, [3000, 30_000], kind="ensemble")
@case("summary: bounded", PRODUCTS, [10_000], kind="bounded")
@case("summary: recalibrated", PRODUCTS, [100_000], kind="recalibrated")
@case("summary: quantile head", PRODUCTS, [100_000], kind="quantile")
@case("summary: 200 targets", PRODUCTS, [1, 5000], kind="200 targets")
@case("summary: autoregressive", PRODUCTS, [1, 500], kind="autoregressive", passes=2 * 1024 / 3)
@case("summary: flow", PRODUCTS, [100], kind="flow", passes=2 * 1024 / 3)
def summary(kind: str, rows: int, passes: float = 1) -> Race:
    """A head that is known through 1,024 draws runs one of three members once for each draw and target."""
    model, x, _ = trial(kind, rows)
    return lambda: model.predict(x).summary(), partial(floors.products, model.network, rows * passes)


def _normals(rows: int, targets: int, draws: int = 1000) -> None:
    for _ in range(0, rows, 100):
        torch.randn(targets, min(rows, 100), draws)


@case("1,000 draws: ensemble", _NOISE, [5000], kind="ensemble")
@case("1,000 draws: bounded", _NOISE, [1, 5000], kind="bounded")
@case("1,000 draws: recalibrated", _NOISE, [5000], kind="recalibrated")
@case("1,000 draws: 200 targets", _NOISE, [50], kind="200 targets")
def sample(kind: str, rows: int) -> Race:
    model, x, y = trial(kind, rows)
    return lambda: model.predict(x).sample(1000), partial(_normals, *y.shape)


@case("PIT and both TARPs: ensemble", _NOISE, [10_000], kind="ensemble")
@case("PIT and both TARPs: bounded", _NOISE, [1000, 10_000], kind="bounded")
def ranks(kind: str, rows: int) -> Race:
    model, x, y = trial(kind, rows)

    def rank() -> list[np.ndarray]:
        pred = model.predict(x)
        return [test(pred, y) for test in (pb.pit, pb.tarp_projection, pb.tarp_distance)]

    return rank, partial(_normals, *y.shape)


@case("evaluate: one member", _NOISE, [200, 5000, 50_000], kind="one member")
@case("evaluate: bounded", _NOISE, [10_000], kind="bounded")
@case("evaluate: 200 targets", _NOISE, [500], kind="200 targets")
def evaluate(kind: str, rows: int) -> Race:
    model, x, y = trial(kind, rows)
    return lambda: pb.evaluate(model.predict(x), y, x=x).metrics, partial(_normals, *y.shape)


@case("evaluate: autoregressive", PRODUCTS, [500])
def evaluate_by_draws(rows: int) -> Race:
    model, x, y = trial("autoregressive", rows)
    floor = partial(floors.products, model.network, rows * 2 * 1000 / 3)
    return lambda: pb.evaluate(model.predict(x), y, x=x).metrics, floor


@case("all scores: ensemble", _NOISE, [2000])
def scores(rows: int) -> Race:
    model, x, y = trial("ensemble", rows)
    return lambda: pb.score_summary(model.predict(x), y), partial(_normals, *y.shape)


@case("report with plots: ensemble", "as many empty Matplotlib plots", [2000])
def plots(rows: int) -> Race:
    from matplotlib.figure import Figure

    model, x, y = trial("ensemble", rows)
    report = pb.evaluate(model.predict(x), y, x=x, history=model.history)

    def empty_plots() -> None:
        for _ in Path("report").glob("*.png"):
            Figure(dpi=110).add_subplot().figure.savefig("empty.png")

    return partial(report.save, "report"), empty_plots


@case("local recalibration: against 50,000 rows", "scikit-learn's neighbours", [500, 5000], held_out=50_000)
@case("local recalibration: against 2,000 rows", "scikit-learn's neighbours", [5000, 50_000], held_out=2000)
def recalibrate_locally(rows: int, held_out: int) -> Race:
    (model, x, _), (known, truth) = trial("one member", rows), problem(held_out, seed=3)
    repaired = model.recalibrate(known, truth, neighbours=0.08)
    index = NearestNeighbors(n_neighbors=int(0.08 * held_out), algorithm="brute").fit(known)
    return lambda: repaired.predict(x).quantile([0.05, 0.95]), partial(
        index.kneighbors, x, return_distance=False
    )


@case("conformal regions: one member", PRODUCTS, [10_000, 100_000])
def conformal(rows: int) -> Race:
    model, x, y = trial("one member", rows)
    floor = partial(floors.products, model.network, 2 * rows)
    return lambda: model.conformalize(x, y).predict(x).contains(y), floor


@case("novelty scores: one member", PRODUCTS, [20_000])
def novelty(rows: int) -> Race:
    model, x, y = trial("one member", rows)
    return partial(model.novelty, x, y), partial(floors.products, model.network, rows)


def _fit_pair(rows: int) -> object:
    prior = dict.fromkeys(INPUTS, scipy.stats.norm())
    settings = {"components": 4, "covariance": "full", "epochs": 10, "mean_first": False}
    return pb.fit_pair(*problem(rows, 3), prior=prior, **settings)


@case("fit_pair: 10 epochs", PRODUCTS, [10_000])
def fit_pair(rows: int) -> Race:
    pairs: list = []
    return (
        lambda: pairs.append(_fit_pair(rows)),
        lambda: [floors.training_products(model) for model in (pairs[0].forward, pairs[0].inverse)],
    )


@case("corrected posterior: 2,000 draws", PRODUCTS, [1, 20])
def posterior(rows: int) -> Race:
    """A new prior makes sure that every row is weighted."""
    pair = pb.load_pair(made("pair.zip", lambda path: _fit_pair(10_000).save(path)))
    observed, prior = problem(rows, 3, seed=1)[1], dict.fromkeys(INPUTS, scipy.stats.norm(0, 0.8))
    floor = partial(floors.products, pair.forward.network, rows * 2000)
    return lambda: pair.posterior(observed, prior=prior, draws=2000).summary(), floor


@case("read: CSV", "pandas", [200, 100_000, 1_000_000], suffix=".csv")
@case("read: Parquet", "pandas", [100_000, 1_000_000], suffix=".parquet")
@case("read: Excel", "pandas", [2000], suffix=".xlsx")
def read(suffix: str, rows: int) -> Race:
    path = table_file(rows, suffix)
    peer = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}[suffix]
    return partial(pb.read_table, path), partial(peer, path)


@case("predict_file: CSV to CSV", "pandas reading both", [200_000])
def predict_text(rows: int) -> Race:
    model, table = model_file("one member"), table_file(rows, ".csv")
    ours = partial(pb.predict_file, model, table, "out.csv", keep=["id"])
    return ours, lambda: [pd.read_csv(path) for path in (table, "out.csv")]
