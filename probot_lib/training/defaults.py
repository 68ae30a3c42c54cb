"""Defaults that follow from the size of a problem, and the candidates that validation decides between."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

from probot_lib.settings import ModelSettings
from probot_lib.training.plan import Plan

_FEW_ROWS, _MANY_ROWS = 3000, 30_000
_MANY_TARGETS, _MOST_TARGETS_FULL = 8, 20
_NOISE_FREE_JITTER, _JITTER = 0.015, 1e-3
_OPTIMISER = {"optimiser": "soap", "learning_rate": 0.01}
_CLEAR_WIN, _NEAR_TIE = 0.05, 0.02  # nats a target
_L1, _FEWEST_REFIT_STEPS = (0.1, 0.3), 1100


def fill(settings: ModelSettings, **defaults: Any) -> ModelSettings:
    """Use the defaults where the user chose nothing."""
    return settings.model_copy(update={k: v for k, v in defaults.items() if getattr(settings, k) is None})


def mean_plan(settings: ModelSettings, rows: int, scale: Tensor) -> Plan:
    """For the network that fits the mean of nearly noise-free targets."""
    filled = fill(settings, hidden=[64] * 3, batch_size=_clip(rows // 8, 32, 256), steps=1600, **_OPTIMISER)
    plain = {
        "head": "point",
        "loss": "mse",
        "members": 1,
        "balance": 0.0,
        "weight_decay": 0.0,
        "l1": 0.0,
        "dropout": 0.0,
        "early_stop": "never",
    }
    return Plan("mean", filled.model_copy(update=plain), rows, scale)


def density_plans(
    settings: ModelSettings, rows: int, features: int, scale: Tensor, *, noise_free: bool
) -> list[Plan]:
    """The candidates, the most flexible first. They differ only in what the user left open."""
    targets = len(scale)
    if settings.head == "auto":
        return _plans_of_both_heads(settings, rows, features, scale, noise_free=noise_free)
    if noise_free:
        # A larger network would learn the size of each error but not its sign, which no repair can undo.
        settings = fill(
            settings,
            hidden=[16, 16],
            components=5,
            members=1,
            batch_size=min(rows, 512),
            steps=800,
            outlier_share=0.0,
            weight_decay=0.0,
        )
    settings = fill(settings, batch_size=_clip(rows // 6, 16, 512 if rows > _MANY_ROWS else 256))
    batches = math.ceil(rows / (settings.batch_size or rows))
    if targets > _MANY_TARGETS and rows < _MANY_ROWS and max(features, targets) <= 32:
        # With many functions to fit, the time is better spent on depth and steps than on more members.
        if rows < _FEW_ROWS:
            settings = fill(settings, members=3, learning_rate=0.025, weight_decay=0.04)
        settings = fill(settings, hidden=[64] * 6, members=2, steps=min(400 * batches, 3600))
    settings = fill(
        settings,
        hidden=[128 if max(features, targets) > 64 else 96 if features > 32 or rows > _MANY_ROWS else 64] * 4,
        members=5 if rows < _FEW_ROWS else 3 if rows < _MANY_ROWS else 2,
        steps=min(200 * batches, 2000 + rows // 20),
        weight_decay=min(0.1, 2 / batches),  # at that rate, a weight fades over 50 epochs or more
        outlier_share=3e-4,
        widen=rows < (_MANY_ROWS if targets == 1 else _FEW_ROWS),
        balance=0.5 * (settings.head == "mixture" and settings.loss == "nll"),
        **_OPTIMISER,
    )
    widest = "full" if targets <= _MOST_TARGETS_FULL else "low-rank"
    many = _clip(400 // (1 + targets * (targets + 3) // 2), 3, 16 if targets > 1 else 5)
    forms = [(many, widest)]
    if settings.head == "mixture" and settings.loss == "nll" and not noise_free and targets > 1:
        # With few targets a diagonal saves little, and short trials flatter it.
        others = [(1, "diagonal"), (5, "diagonal")] if targets > 3 else [(2, widest)] * (rows < _FEW_ROWS)
        forms += [(1, widest), *others]
    candidates = [fill(settings, components=components, covariance=form) for components, form in forms]
    jitter = (_NOISE_FREE_JITTER if noise_free else _JITTER) * (targets > 1)
    seen = max(1, round(rows * settings.bagging))
    plans = [
        Plan("density", candidate, seen, scale, jitter * (candidate.covariance != "diagonal"))
        for place, candidate in enumerate(candidates)
        if candidate not in candidates[:place]
    ]
    # Among several targets, spare components share out the rows and overfit, which a short trial hides.
    lead = _NEAR_TIE * targets * (targets > 3 and rows < _MANY_ROWS)
    return [replace(plan, handicap=-lead) if plan.settings.components == 1 else plan for plan in plans]


def _plans_of_both_heads(
    settings: ModelSettings, rows: int, features: int, scale: Tensor, *, noise_free: bool
) -> list[Plan]:
    """The autoregressive head is far slower to train and to summarise, so it must win clearly."""
    plans_of = partial(density_plans, rows=rows, features=features, scale=scale, noise_free=noise_free)
    mixtures = plans_of(settings.model_copy(update={"head": "mixture"}))
    if noise_free or not 1 < len(scale) <= _MOST_TARGETS_FULL:
        return mixtures
    chain = settings.model_copy(update={"head": "autoregressive"})
    (plan,) = plans_of(fill(chain, components=8, members=3 if rows < _FEW_ROWS else 1))
    return [*mixtures, replace(plan, handicap=_CLEAR_WIN * len(scale))]


def refit_plans(chosen: ModelSettings, plan: Plan, best_epoch: int) -> list[Plan]:
    """The remedies for a run that overfitted early, as far as the user's `chosen` settings allow them.

    Stronger weight decay suits a smooth function of all the inputs. Sparse weights suit one in which few
    inputs matter to each output; they need Adam, since SOAP's rotations hide which weights are idle.
    """
    fixed = any(getattr(chosen, key) is not None for key in ("weight_decay", "l1", "epochs", "steps"))
    if fixed or not plan.settings.weight_decay or best_epoch > plan.epochs / 3:
        return []
    remedies: list[dict[str, Any]] = [{"weight_decay": 10 * plan.settings.weight_decay}]
    if chosen.optimiser != "soap" and not chosen.draws:
        rate = chosen.learning_rate or 0.02
        remedies += [
            {"l1": l1, "optimiser": "adam", "learning_rate": rate, "weight_decay": 0.0} for l1 in _L1
        ]
    epochs = min(plan.epochs, max(2 * best_epoch, math.ceil(_FEWEST_REFIT_STEPS / plan.batches)))
    schedule = {"epochs": epochs, "patience": chosen.patience or epochs}
    return [
        replace(plan, phase="refit", settings=plan.settings.model_copy(update=schedule | remedy))
        for remedy in remedies
    ]


def _clip(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
