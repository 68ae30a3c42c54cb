import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import probot_lib as pb

QUICK = pb.ProBotRegressor(epochs=20, hidden=[16], members=1, components=1, settings={"learning_rate": 0.05})


@parametrize_with_checks([QUICK])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_under_cross_validation_with_gaps(catalogue):
    x = catalogue[["u", "v"]]
    scores = cross_val_score(make_pipeline(StandardScaler(), QUICK), x, 3 * x["u"] + catalogue["a"], cv=2)
    assert scores.min() > 0.9


def test_it_is_the_library_under_another_name(catalogue):
    x, y = catalogue[["u", "v", "kind"]], catalogue[["a", "b"]].mask(np.eye(300, 2, dtype=bool))
    weights = np.linspace(0.5, 2, 300)
    estimator = clone(QUICK).set_params(random_state=3).fit(x, y, weights=weights)
    options = {"epochs": 20, "hidden": [16], "members": 1, "components": 1, "learning_rate": 0.05}
    expected = pb.fit(x, y, seed=3, weights=weights, **options).predict(x)
    mean, sd = estimator.predict(x, return_std=True)
    np.testing.assert_allclose([mean, sd], [expected.mean, expected.sd], atol=1e-5)
    pd.testing.assert_frame_equal(estimator.predict_distribution(x).summary(), expected.summary(), atol=1e-5)
    with pytest.raises(ValueError, match="feature names"):
        estimator.predict(x.rename(columns={"u": "w"}))


def test_names_of_a_series_reach_the_column_settings(catalogue):
    estimator = clone(QUICK).set_params(bounds={"a": (-5, 6)}).fit(catalogue[["u"]], catalogue["a"])
    mean, sd = estimator.predict(catalogue[["u"]], return_std=True)
    assert mean.shape == sd.shape == (300,)
    assert estimator.predict_distribution(catalogue[["u"]] * 100).quantile(1 - 1e-12).max() <= 6


def test_a_row_gets_the_same_answer_alone_from_a_network_of_the_default_size(catalogue):
    x = catalogue[["u", "v"]][:70]
    estimator = pb.ProBotRegressor(epochs=10).fit(x, 100 * catalogue["a"][:70])
    alone = [estimator.predict(x[row : row + 1])[0] for row in range(70)]
    np.testing.assert_allclose(alone, estimator.predict(x), rtol=1e-7, atol=1e-7)
