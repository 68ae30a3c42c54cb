"""A tiny fit of each kind that can be saved, and the questions that its file must keep answering."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import probot_lib as pb
from probot_lib.inference.prior import Prior
from probot_lib.simulators.priors import PriorEntry

SAVED = Path(__file__).with_name("saved")

_TINY = {"hidden": [4], "members": 1, "epochs": 8, "mean_first": False, "recalibrate": "never"}
_PROFILE = {"hidden": [3], "members": 2, "epochs": 20}
_PRIOR = {"u": stats.uniform(0, 1), "v": stats.norm(0.5, 0.3)}

# The last rows lie outside the training data, and the very last has a category that it never had.
_X = pd.DataFrame({"u": [0.2, 0.7, 4.0, 0.5], "v": [0.4, 1.0, -3.0, 0.5], "site": ["n", "s", "n", "w"]})
_Y = pd.DataFrame({"a": [0.5, 1.5, 1.0, 1.0], "b": [1.2, 0.9, 2.0, 1.0], "c": [0.1, 0.6, 0.5, 0.3], "k": 7.0})
_DEPTHS = pd.DataFrame({"pit": ["A", "B", "A"], "cm": [10.0, 45.0, 150.0], "carbon": [21.0, 8.0, 5.0]})


def _rows(count=120, seed=0):
    rng = np.random.default_rng(seed)
    u, v, (first, second, third) = rng.random(count), rng.random(count), rng.normal(0, 0.2, (3, count))
    y = {"a": u + v + first, "b": np.exp(u - v + first + second), "c": (u * v + third).clip(0, 1)}
    return pd.DataFrame({"u": u, "v": v, "site": rng.choice(["n", "s"], count)}), pd.DataFrame(y)


def _model(targets="ab", **settings):
    x, y = _rows()
    return _short(pb.fit(x, y[list(targets)], **_TINY | settings))


def _short(model):
    """The history would be most of the file."""
    return replace(model, history=model.history.tail(2))


def _mixture(targets="ab", **settings):
    return _model(targets, **{"components": 2, "covariance": "full"} | settings)


def _drawn(method, **settings):
    return _model(epistemic=method, components=1, draws=2, **settings)


def _widened():
    model = _mixture(hidden=[8], epochs=150, early_stop="never", restore_best=False, learning_rate=0.03)
    assert model.notes["widening"] > 1
    return model


def _every_column_rule():
    x, y = _rows()
    x.loc[::9, "u"], x.loc[::11, "v"], y["a"] = np.nan, -999, (5 * y["a"]).round()
    columns = {"log": ["b"], "bounds": {"c": (0, 1)}, "missing": {"v": -999}}
    return _short(pb.fit(x, y, components=2, covariance="diagonal", **_TINY, **columns))


def _after(method, /, rows=30, targets="ab", **options):
    """A mixture, and then one of its methods on fresh rows."""
    return getattr(_mixture(targets), method)(*_rows(rows, seed=1), **options)


def _transported():
    model, (x, y) = _mixture("a", epochs=40), _rows(600, seed=1)
    moved = model.transport(x[y["a"] > 1.1], model.predict(x))
    assert "Transported" in moved.notes["transport"]
    return moved


def _pair():
    """With a constant output, a region where the simulator fails, and a correction."""
    rng = np.random.default_rng(0)
    theta = pd.DataFrame({name: prior.rvs(600, random_state=rng) for name, prior in _PRIOR.items()})
    data = pd.DataFrame({"a": theta.u + theta.v, "b": 1 + theta.u - theta.v}) + rng.normal(0, 0.2, (600, 2))
    data = data.assign(k=7.0).mask(theta.v > 0.95)
    pair = pb.fit_pair(theta, data, prior=_PRIOR, components=2, covariance="full", **_TINY)
    assert pair.correction.strength and pair.forward.excluded
    return replace(pair, forward=_short(pair.forward), inverse=_short(pair.inverse))


def _pair_of_a_study():
    """A study's prior is stored as the study file gives it."""
    prior = {"u": PriorEntry({"uniform": [0, 1]}), "v": PriorEntry({"normal": [0.5, 0.3]})}
    return replace(_pair(), prior=prior)


def _profiles():
    table = {
        "pit": list("AAAABBBC"),
        "cm": [5, 15, 30, 60, 0, 20, 50, 5],
        "carbon": [25, 18, 12, 8, 22, 12, 7, 9],
    }
    return pb.fit_profiles(pd.DataFrame(table), depth="cm", value="carbon", id="pit", **_PROFILE)


# By file name. Add to these, and run add_missing.py.
KINDS = {
    "diagonal.probot": partial(_mixture, covariance="diagonal"),
    "full.probot": partial(_mixture, "abc"),
    "low-rank.probot": partial(_mixture, "abc", covariance="low-rank"),
    "variance-floor.probot": partial(_mixture, variance_floor=0.01),
    "no-shortcuts.probot": partial(_mixture, hidden=[4, 4], shortcuts=False, activation="relu"),
    "ensemble.probot": partial(_mixture, hidden=[4, 4], epistemic="ensemble", members=2),
    "column-rules.probot": _every_column_rule,
    "autoregressive.probot": partial(_model, head="autoregressive", components=2),
    "flow.probot": partial(_model, head="flow"),
    "quantile.probot": partial(_model, head="quantile"),
    "point.probot": partial(_model, head="point"),
    "evidential.probot": partial(_model, head="evidential"),
    "mean-first.probot": partial(_mixture, mean_first=True),
    "dropout.probot": partial(_drawn, "dropout"),
    "bayesian.probot": partial(_drawn, "bayesian"),
    "swag.probot": partial(_drawn, "swag"),
    "multiswag.probot": partial(_drawn, "multiswag", members=2),
    "laplace.probot": partial(_drawn, "laplace"),
    "ivon.probot": partial(_drawn, "ivon"),
    "widened.probot": _widened,
    "robust.probot": partial(_model, loss="cauchy"),
    "adaptive.probot": partial(_model, loss="adaptive"),
    "recalibrated-global.probot": partial(_after, "recalibrate", method="global"),
    "recalibrated-local.probot": partial(_after, "recalibrate", neighbours=0.5),
    "recalibrated-hidden.probot": partial(_after, "recalibrate", neighbours=0.5, space="hidden"),
    "conformal.probot": partial(_after, "conformalize", level=0.8, group="site"),
    "flagging.probot": partial(_after, "flagging", by=["mahalanobis", "density"], false_alarms=0.1),
    "adapted.probot": partial(_after, "adapt", rows=8, targets="a"),
    "transported.probot": _transported,
    "pair.zip": _pair,
    "pair-of-a-study.zip": _pair_of_a_study,
    "profile.probot": partial(pb.fit_profile, [5, 15, 30, 60], [25, 18, 12, 8], y_surface=28, **_PROFILE),
    "profiles.probot": _profiles,
}


def answers(path):
    """Open a saved file, and return its predictions as JSON."""
    if path.suffix == ".zip":
        pair = pb.load_pair(path)
        return {
            "forward": _described(pair.forward.predict(_X), _Y),
            "inverse": _described(pair.inverse.predict(_Y), _X),
            "prior": _rounded(
                {"log_prob": Prior.of(pair.prior, list(_PRIOR)).log_density(_X[[*_PRIOR]][:2].values)}
            ),
            "correction": {"strength": [pair.correction.strength]},
        }
    if path.stem.startswith("profile"):
        asked = _DEPTHS if path.stem == "profiles" else _DEPTHS["cm"]
        return {"profile": _described(pb.load_profile(path).predict(asked), _DEPTHS["carbon"].to_numpy())}
    model = pb.load(path)
    novelty = model.novelty(_X).filter(["distance", "mahalanobis", "density"]).to_dict("list")
    novelty["thresholds"] = list(model.ordinary.thresholds.values())
    return {"model": _described(model.predict(_X), _Y), "novelty": _rounded(novelty)}


def _described(pred, truth):
    found = pred.summary().to_dict("list") | {"log_prob": pred.log_prob(truth), "outside": pred.outside}
    found["epistemic"] = pred.variance_split()[1]
    if isinstance(pred, pb.Region):
        found |= {"lower": pred.lower, "upper": pred.upper}
    return _rounded(found)


def _rounded(found):
    return {name: [float(f"{v:.7g}") for v in np.ravel(values)] for name, values in found.items()}
