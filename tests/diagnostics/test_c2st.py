import numpy as np
import pandas as pd
import pytest
from scipy import stats

import probot_lib as pb


def normal(rows, seed):
    return np.random.default_rng(seed).normal(size=(rows, 2))


def test_equal_distributions_score_a_half_whatever_their_sizes():
    assert pb.c2st(normal(400, 0), normal(2000, 1)[:, None], folds=2) == pytest.approx(0.5, abs=0.05)


def test_a_shift_scores_the_best_possible_accuracy_in_any_units():
    reference = pd.DataFrame(1e9 + 1e3 * normal(1000, 0), columns=["a", "b"])
    draws = pd.DataFrame(1e9 + 1e3 * (normal(1000, 1) + [2, 0]), columns=["b", "a"])
    assert pb.c2st(reference, draws, folds=1) == pytest.approx(stats.norm.cdf(1), abs=0.04)


@pytest.mark.parametrize(
    ("draws", "folds", "message"),
    [
        (np.full((9, 2), np.nan), 5, "finite"),
        (np.ones((9, 3)), 5, "2 columns"),
        (np.ones((9, 2)), 0, "folds"),
    ],
)
def test_bad_samples_are_refused(draws, folds, message):
    with pytest.raises(pb.ProBotError, match=message):
        pb.c2st(normal(9, 0), draws, folds=folds)
