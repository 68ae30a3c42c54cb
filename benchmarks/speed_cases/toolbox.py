"""Robust losses, epistemic methods, profiles, shift and treatment effects."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import probot_lib as pb
from speed_cases import floors
from speed_cases.case import Race, case
from speed_cases.commands import lab, probot
from speed_cases.floors import PRODUCTS
from speed_cases.inputs import problem, trial

_SHORT = {"epochs": 10, "members": 1, "mean_first": False, "early_stop": "never"}


def fit_method(rows: int, plain: dict[str, str], **method: str) -> Race:
    rows_and_targets = problem(rows)
    return tuple(partial(pb.fit, *rows_and_targets, **_SHORT, **how) for how in (method, plain))


for _loss in ("tukey", "adaptive"):
    case(f"fit: loss {_loss}, 10 epochs", "loss mse", [5000], loss=_loss, plain={"loss": "mse"})(fit_method)
for _method in ("dropout", "bayesian", "swag", "laplace", "ivon"):
    case(f"fit: {_method}, 10 epochs", "a plain mixture", [5000], epistemic=_method, plain={})(fit_method)
case("fit: evidential, 10 epochs", "a plain mixture", [5000], head="evidential", plain={})(fit_method)


@case("summary and variance split: dropout", PRODUCTS, [5000], kind="dropout")
@case("summary and variance split: multiswag", PRODUCTS, [5000], kind="multiswag")
@case("summary and variance split: laplace", PRODUCTS, [5000], kind="laplace")
@case("summary and variance split: evidential", PRODUCTS, [50_000], kind="evidential")
def variance_split(kind: str, rows: int) -> Race:
    model, x, _ = trial(kind, rows)

    def read() -> tuple:
        pred = model.predict(x)
        return pred.summary(), pred.variance_split()

    return read, partial(floors.products, model.network, rows)


def _horizons(profiles: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    depths = np.sort(rng.uniform(0, 120, (profiles, 6)))
    values = rng.uniform(10, 30, (profiles, 1)) * np.exp(-depths / 50) + rng.normal(0, 0.5, depths.shape)
    return pd.DataFrame({"id": np.arange(profiles).repeat(6), "depth": depths.flat, "value": values.flat})


def _fit_profiles(profiles: int, members: int = 5) -> pb.Profiles:
    return pb.fit_profiles(
        _horizons(profiles), depth="depth", value="value", id="id", members=members, epochs=100
    )


@case("profile: 5 members, 100 epochs", "one member", limits={"ratio": 1.5})
def profile_members() -> Race:
    return partial(_fit_profiles, 1), partial(_fit_profiles, 1, members=1)


@case("profile: 139 profiles, 100 epochs", "one profile", limits={"ratio": 15})
def many_profiles() -> Race:
    return partial(_fit_profiles, 139), partial(_fit_profiles, 1)


@case("probot profile: 20 profiles, 100 epochs", "the library in a new process")
def profile_command() -> Race:
    _horizons(20).to_csv("horizons.csv", index=False)
    columns = ["--depth=depth", "--value=value", "--id=id", "--epochs=100", "--refits=0"]
    code = (
        "import probot_lib as pb\n"
        "pb.fit_profiles(pb.read_table('horizons.csv'), depth='depth', value='value', id='id', epochs=100)"
    )
    ours = partial(probot, "profile", "horizons.csv", *columns, "--refresh=all", f"--workdir={lab()}")
    return ours, partial(floors.python, code)


@case("adapt to 50 rows, then summary", "the plain summary", [50_000])
def adapt(rows: int) -> Race:
    model, x, y = trial("one member", rows)
    return lambda: model.adapt(x[:50], y[:50] + 0.2).predict(x).summary(), lambda: model.predict(x).summary()


@case("transport, then summary", "the plain summary", [2000, 20_000])
def transport(rows: int) -> Race:
    (model, x, _), (_, source) = trial("one member", rows), problem(10_000)
    x = x.assign(u=x["u"] + 0.5)
    return lambda: model.transport(x, source).predict(x).summary(), lambda: model.predict(x).summary()


@case("dr_ate", "scikit-learn boosting 15 times", [500, 20_000])
def effect(rows: int) -> Race:
    """Five folds need a model of each arm's outcome and one of the treatment."""
    x, y = problem(rows)
    treated = np.random.default_rng(1).logistic(size=rows) < x["g"]
    outcome = y["t0"] + treated

    def boost() -> None:
        for fold in range(5):
            kept = np.arange(rows) % 5 != fold
            HistGradientBoostingClassifier().fit(x[kept], treated[kept])
            for arm in (kept & treated, kept & ~treated):
                HistGradientBoostingRegressor().fit(x[arm], outcome[arm])

    return partial(pb.dr_ate, x, treated, outcome), boost
