import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import probot_lib as pb
from probot_lib.effects.cross_fitting import deal_folds
from probot_lib.effects.overlap import OverlapWarning

pytestmark = pytest.mark.filterwarnings("error")
LINEAR = {"outcome_model": LinearRegression(), "propensity_model": LogisticRegression()}


def confounded(rows, seed=0, effect=lambda x: 2, pull=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    treated = rng.random(rows) < expit(pull * x)
    return x, treated, effect(x) * treated + x + rng.normal(size=rows)


def clinic(rows, seed=0):
    """The effect is 2 in the north and 0 in the south. A gap in `dose` is itself a confounder."""
    rng = np.random.default_rng(seed)
    north, gap, age = rng.random(rows) < 0.5, rng.random(rows) < 0.3, rng.normal(size=rows)
    x = pd.DataFrame(
        {
            "site": np.where(north, "north", "south"),
            "born": pd.Timestamp("1980") + pd.to_timedelta(3650 * age, unit="D"),
            "dose": np.where(gap, np.nan, rng.normal(size=rows)),
        }
    )
    treated = rng.random(rows) < expit(gap + north + np.cos(2 * age) - 1)
    return x, treated, 2 * treated * north + 2 * gap + 2 * np.cos(2 * age) + rng.normal(0, 0.5, rows)


def test_the_scores_follow_the_formula():
    x, t, y = confounded(200)
    result = pb.dr_ate(x, t, y, folds=2, clip=1e-4, level=0.9, **LINEAR)
    held, scores = result.rows.fold.to_numpy() == 0, np.empty(200)
    for rows in (held, ~held):
        m0, m1 = (np.polyval(np.polyfit(x[~rows & arm], y[~rows & arm], 1), x) for arm in (~t, t))
        e = LogisticRegression().fit(x[~rows, None], t[~rows]).predict_proba(x[:, None])[:, 1]
        scores[rows] = (m1 - m0 + t * (y - m1) / e - ~t * (y - m0) / (1 - e))[rows]
    np.testing.assert_allclose(result.scores, scores)
    reach = 1.644854 * scores.std(ddof=1) / 200**0.5
    assert result.interval == pytest.approx((scores.mean() - reach, scores.mean() + reach))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ({"outcome_model": DummyRegressor()}, True),
        ({"propensity_model": DummyClassifier()}, True),
        ({"outcome_model": DummyRegressor(), "propensity_model": DummyClassifier()}, False),
    ],
)
def test_one_right_model_is_enough(wrong, right):
    result = pb.dr_ate(*confounded(10_000), **LINEAR | wrong)
    assert (abs(result.estimate - 2) < 0.08) == right
    assert result.naive > 2.7


def test_no_row_is_predicted_by_a_model_that_saw_it():
    result = pb.dr_ate(*confounded(300), **LINEAR | {"outcome_model": KNeighborsRegressor(1)})
    assert (result.rows.y != result.rows.y_treated).all() and (result.rows.y != result.rows.y_untreated).all()


def test_the_interval_covers_at_its_level():
    results = [pb.dr_ate(*confounded(300, seed), folds=2, level=0.8, **LINEAR) for seed in range(120)]
    assert np.mean([low < 2 < high for low, high in (r.interval for r in results)]) == pytest.approx(
        0.8, abs=0.08
    )


def test_the_defaults_cover_where_linear_models_do_not():
    errors = []
    for seed in range(12):
        result = pb.dr_ate(*clinic(300, seed), folds=3)
        errors.append((result.estimate - 1) / result.standard_error)
    assert abs(np.mean(errors)) < 0.9 and 0.5 < np.std(errors) < 1.5
    x, treated, y = clinic(300)
    numbers = x.assign(site=x.site == "north", born=x.born.dt.year, dose=x.dose.isna()).astype(float)
    assert pb.dr_ate(numbers - numbers.mean(), treated, y, **LINEAR).interval[0] > 1


def test_a_linear_effect_model_recovers_a_linear_effect():
    result = pb.dr_cate(
        *confounded(10_000, effect=lambda x: 1 + 2 * x), effect_model=LinearRegression(), **LINEAR
    )
    assert (result.model.intercept_, *result.model.coef_) == pytest.approx((1, 2), abs=0.08)
    assert result.predict([0, 1]) == pytest.approx([1, 3], abs=0.12)


def test_the_default_effect_model_takes_a_table_by_name():
    x, treated, y = clinic(1000)
    result = pb.dr_cate(x.assign(drug=treated, pain=y).set_axis(x.index + 7), "drug", "pain", folds=3)
    assert np.abs(result.effects - 2 * (x.site == "north")).mean() < 0.2
    assert result.rows.index[0] == 7
    np.testing.assert_allclose(result.predict(x[["dose", "site", "born"]]), result.effects)
    assert np.isnan(result.predict(x[:2].assign(site=["west", "north"]))).tolist() == [True, False]


def test_poor_overlap_is_reported_and_warned_of():
    assert "Overlap is adequate" in str(pb.dr_ate(*confounded(1000), **LINEAR))
    with pytest.warns(OverlapWarning, match="Overlap is poor"):
        result = pb.dr_ate(*confounded(5000, pull=4), **LINEAR)
    assert result.overlap.extreme == pytest.approx(0.46, abs=0.06)  # P(|4x| > logit 0.95)
    assert result.overlap.table["rows"].sum() == len(result.scores) == 5000


def test_a_rare_randomised_treatment_is_not_poor_overlap():
    x, _, y = confounded(3000)
    assert not pb.dr_ate(x, np.arange(3000) % 40 == 0, y, **LINEAR).overlap.poor


@settings(derandomize=True, max_examples=30)
@given(st.integers(10, 40), st.integers(10, 200), st.integers(2, 10))
def test_folds_share_out_each_arm(ones, zeros, folds):
    treated = np.random.default_rng(ones).permutation(np.arange(ones + zeros) < ones)
    fold = deal_folds(treated, folds, 0)
    assert all(np.ptp(np.bincount(fold[arm], minlength=folds)) <= 1 for arm in (treated, ~treated))


X, T, Y = confounded(60)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"treated": np.where(T, "drug", "none")}, "must be 0 or 1"),
        ({"treated": T + 1}, "holds 2"),
        ({"treated": np.arange(60) < 3}, "3 treated and 57 untreated"),
        ({"y": np.where(X > 1, np.nan, Y)}, "is missing in"),
        ({"y": Y[:50]}, "60 rows of covariates"),
        ({"y": "outcome"}, "no column 'outcome'"),
        ({"x": {"age": X, "arm": T * 1}}, "'arm' is the treatment itself"),
        ({"x": {"age": X, "who": [f"p{i}" for i in range(60)]}}, "'who' has 60 different labels"),
        ({"x": {"site": ["a", "b"] * 30}, **LINEAR}, "propensity_model could not be fitted"),
        ({"level": 95}, "level lies between"),
        ({"folds": 1}, "from 2 up"),
        ({"clip": 0}, "clip lies between"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(pb.ProBotError, match=message):
        pb.dr_ate(**{"x": X, "treated": T, "y": Y} | change)
