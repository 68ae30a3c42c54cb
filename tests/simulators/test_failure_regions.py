import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probot_lib.simulators.failures import failing_boxes, failure_regions


def prior_draws(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((rows, 3)), columns=["u", "v", "w"])


def inside(boxes, theta):
    hits = [np.all([theta[name].between(*ends) for name, ends in box.items()], axis=0) for box in boxes]
    return np.any(hits, axis=0)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.floats(0.05, 0.95), st.sampled_from([(0, 1), (1e9, 1), (0, 1e-30)]))
def test_a_threshold_is_found_in_any_units(cut, units):
    shift, scale = units
    theta = prior_draws(2000)
    [region] = failure_regions(shift + scale * theta, theta.v > cut)
    [(name, (low, high))] = region.box.items()
    assert (name, high, region.failed, region.rows) == ("v", math.inf, *[(theta.v > cut).sum()] * 2)
    assert (low - shift) / scale == pytest.approx(cut, abs=0.005)


@pytest.mark.parametrize(
    ("fails", "agreement"),
    [
        ("u > 0.8 or v < 0.1", 0.995),
        ("0.4 < u < 0.6 and 0.3 < w < 0.5", 0.995),
        ("(u > 0.5) != (v > 0.5)", 0.99),
        ("u + v > 1.4", 0.98),
    ],
)
def test_boxes_tell_which_fresh_rows_fail(fails, agreement):
    theta, fresh = prior_draws(5000), prior_draws(5000, seed=1)
    boxes = failing_boxes(failure_regions(theta, theta.eval(fails)))
    assert np.mean(inside(boxes, fresh) == fresh.eval(fails)) > agreement


@pytest.mark.parametrize("rate", [0, 0.015, 0.3, 0.9, 1])
def test_failures_at_random_give_no_region(rate):
    for seed in range(20):
        failed = np.random.default_rng(100 + seed).random(500) < rate
        assert failure_regions(prior_draws(500, seed), failed) == []


def test_a_region_in_which_most_rows_work_is_reported_but_not_excluded():
    theta = prior_draws(5000)
    regions = failure_regions(theta[["u", "v"]], (theta.u < 0.3) & (theta.w < 0.2))
    assert [(str(region)[:4], region.box["u"][1]) for region in regions] == [
        ("u < ", pytest.approx(0.3, abs=0.01))
    ]
    assert failing_boxes(regions) == []
