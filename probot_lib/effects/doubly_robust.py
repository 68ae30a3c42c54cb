"""Cross-fitted doubly robust treatment effects (Chernozhukov et al., 2018; Kennedy, 2023)."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from probot_lib.arguments import check_level
from probot_lib.columns.matching import Array, Table
from probot_lib.effects.cohort import Cohort
from probot_lib.effects.cross_fitting import Learner, deal_folds
from probot_lib.effects.learners import Encoder, Estimator, classifiers, regressors
from probot_lib.effects.overlap import Overlap, OverlapWarning, propensity_bounds
from probot_lib.effects.results import AverageEffect, ConditionalEffect
from probot_lib.errors import ProBotError


def dr_ate(
    x: Table,
    treated: Any,
    y: Any,
    *,
    outcome_model: Estimator | None = None,
    propensity_model: Estimator | None = None,
    folds: int = 5,
    level: float = 0.95,
    clip: float | None = None,
    seed: int = 0,
) -> AverageEffect:
    """The average effect of a binary treatment, if `x` holds all that bears on both it and the outcome.

    It is the mean of μ1 - μ0 + t(y - μ1)/e - (1 - t)(y - μ0)/(1 - e), and is right if either the
    outcome models μ or the propensity e is.

    Args:
        treated, y: One value a row, or the name of a column of `x`.
        outcome_model, propensity_model: Unfitted scikit-learn-style estimators. They get `x` as it is.
        clip: Keeps propensities this far from 0 and 1. By default it shrinks as the rows grow in number.
    """
    return _average(Cohort.of(x, treated, y), outcome_model, propensity_model, folds, level, clip, seed)


def dr_cate(
    x: Table,
    treated: Any,
    y: Any,
    *,
    effect_model: Estimator | None = None,
    outcome_model: Estimator | None = None,
    propensity_model: Estimator | None = None,
    folds: int = 5,
    level: float = 0.95,
    clip: float | None = None,
    seed: int = 0,
) -> ConditionalEffect:
    """The effect as a function of `x`: `effect_model` is fitted to the scores of `dr_ate`."""
    cohort = Cohort.of(x, treated, y)
    average = _average(cohort, outcome_model, propensity_model, folds, level, clip, seed)
    if effect_model is None:
        model, predict = _default_effect_model(cohort, average, seed)
    else:
        learner = Learner("effect_model", [effect_model], cohort.as_given(cohort.x))
        model = learner.fit(effect_model, average.scores, np.ones(len(cohort.y), bool))
        predict = partial(_predict_as_given, model, cohort)
    return ConditionalEffect(
        average.rows.assign(effect=predict(cohort.x)), average.overlap, level, model, predict
    )


def _average(
    cohort: Cohort,
    outcome: Estimator,
    propensity: Estimator,
    folds: int,
    level: float,
    clip: float | None,
    seed: int,
) -> AverageEffect:
    check_level(level)
    t, y, fold = cohort.treated, cohort.y, deal_folds(cohort.treated, folds, seed)
    bounds = _clipping(t, clip)
    chooser = _learner("propensity_model", propensity, classifiers(len(y), seed), cohort)
    chance = chooser.cross_fit(t.astype(int), fold, np.ones_like(t))[0].clip(0, 1)
    without, with_ = (
        _learner("outcome_model", outcome, regressors(arm.sum(), seed), cohort).cross_fit(y, fold, arm)[0]
        for arm in (~t, t)
    )
    weights = 1 / np.where(t, chance.clip(*bounds), 1 - chance.clip(*bounds))
    scores = with_ - without + weights * np.where(t, y - with_, without - y)
    if (overlap := Overlap.of(t, chance, weights)).poor:
        warnings.warn(overlap.verdict, OverlapWarning, stacklevel=3)
    columns = {"treated": t, "y": y, "fold": fold, "propensity": chance}
    columns |= {"y_untreated": without, "y_treated": with_, "score": scores}
    return AverageEffect(pd.DataFrame(columns, index=cohort.x.index), overlap, level)


def _clipping(treated: np.ndarray, clip: float | None) -> tuple[float, float]:
    """By default 5 / (√n ln n), after Gruber et al. (2022)."""
    if clip is None:
        return propensity_bounds(treated, min(5 / (np.sqrt(len(treated)) * np.log(len(treated))), 0.1))
    if not 0 < clip < 0.5:
        raise ProBotError(f"clip lies between 0 and 0.5, such as 0.01, but got {clip!r}.")
    return clip, 1 - clip


def _learner(role: str, own: Estimator | None, defaults: list[Estimator], cohort: Cohort) -> Learner:
    if own is None:
        return Learner(role, defaults, Encoder.fit(cohort.x)(cohort.x))
    return Learner(role, [own], cohort.as_given(cohort.x))


def _default_effect_model(
    cohort: Cohort, average: AverageEffect, seed: int
) -> tuple[Estimator, Callable[[Table], Array]]:
    """The scores are noisy, so a constant effect competes with the usual candidates."""
    encoder, every = Encoder.fit(cohort.x), np.ones(len(cohort.y), bool)
    learner = Learner("effect_model", [DummyRegressor(), *regressors(len(every), seed)], encoder(cohort.x))
    weights = learner.cross_fit(average.scores, average.rows["fold"].to_numpy(), every)[1]
    named = list(zip(("constant", "linear", "smooth", "trees"), learner.candidates, strict=True))
    model = make_pipeline(FunctionTransformer(encoder), VotingRegressor(named, weights=weights))
    return model.fit(cohort.x, average.scores), partial(_predict_answerable, model, encoder)


def _predict_answerable(model: Estimator, encoder: Encoder, x: Table) -> Array:
    answered = encoder.answers(x)
    return np.where(answered, model.predict(x), np.nan) if len(answered) else np.empty(0)


def _predict_as_given(model: Estimator, cohort: Cohort, x: Table) -> Array:
    return np.ravel(model.predict(cohort.as_given(x))).astype(np.float64)
