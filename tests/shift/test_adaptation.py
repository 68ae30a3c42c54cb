import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import Ridge

import probot_lib as pb
from probot_lib.predictive.covariance import Diagonal, Full
from probot_lib.predictive.mixture import Mixture
from probot_lib.shift.moved import Doubted
from probot_lib.shift.regression import Regression

SHIFTS = {
    "offset": lambda x, y: y + 2,
    "gain": lambda x, y: 1.4 * y - 1,
    "trend": lambda x, y: y + 0.6 * x.u + 1,
    "noisier": lambda x, y: y + 1 + np.random.default_rng(int(1e6 * abs(y[0]))).normal(0, 0.6, len(y)),
}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 12), st.integers(1, 8), st.floats(0.1, 3), st.floats(0.1, 3))
def test_the_regression_is_ridge_with_the_normal_evidence(rows, width, noise, size):
    rng = np.random.default_rng(rows * width)
    design, y = rng.normal(size=(rows, width)), rng.normal(size=rows)
    fit, grid = Regression(design, y), (np.array([noise]), np.array([size]))
    mean, covariance = fit.posterior(*grid, np.ones(1))
    np.testing.assert_allclose(mean, Ridge((noise / size) ** 2, fit_intercept=False).fit(design, y).coef_)
    precision = np.eye(width) / size**2 + design.T @ design / noise**2
    np.testing.assert_allclose(covariance @ precision, np.eye(width), atol=1e-8)
    marginal = stats.multivariate_normal(cov=size**2 * design @ design.T + noise**2 * np.eye(rows))
    assert fit.log_evidence(*grid)[0] - rows * np.log(2 * np.pi) / 2 == pytest.approx(marginal.logpdf(y))


def test_doubt_widens_narrow_modes_and_leaves_them_in_place():
    modes = torch.tensor([-1.0, 1.0], dtype=torch.float64).view(2, 1, 1)
    old = Mixture((0 * modes[:, 0] + 0.5).log(), modes, Diagonal((0 * modes + 0.05).log()))
    new = Doubted.of(old, *(torch.tensor([[value]], dtype=torch.float64) for value in (3, 1, 0, 0.2)))
    y = np.linspace(1, 5, 9)
    expected = stats.norm([[2], [4]], np.hypot(0.05, 0.2)).pdf(y).mean(0)
    np.testing.assert_allclose(np.exp(pb.Prediction.of(new, ["y"]).log_prob(y)), expected, rtol=1e-6)


def test_doubt_adds_to_the_diagonal_of_a_full_covariance():
    covariance = torch.tensor([[1.0, 0.8], [0.8, 2.0]], dtype=torch.float64)
    zero, doubt = torch.zeros(1, 2).double(), torch.tensor([[0.3, 0.5]], dtype=torch.float64)
    old = Mixture(zero[:, :1], zero[..., None], Full.of(covariance[None]))
    new = pb.Prediction.of(Doubted.of(old, zero + 1, zero + 4, zero, doubt), ["a", "b"])
    expected = stats.multivariate_normal([1, 1], 4 * covariance + doubt[0].square().diag())
    assert new.log_prob([2.0, -1.0])[0] == pytest.approx(expected.logpdf([2, -1]))


@pytest.mark.parametrize("rows", [10, 50])
@pytest.mark.parametrize("shift", SHIFTS)
def test_a_few_rows_remove_a_shift_with_honest_intervals(source_model, old_source, shift, rows):
    x, y = old_source(500, 1)
    y = SHIFTS[shift](x, y)
    preds = []
    for seed in range(12):
        x_few, y_few = old_source(rows, 10 + seed)
        preds.append(source_model.adapt(x_few, SHIFTS[shift](x_few, y_few)).predict(x))

    def coverage(pred):
        return (np.abs(pred.cdf(y) - 0.5) < 0.45).mean()

    assert coverage(source_model.predict(x)) < 0.5
    assert np.mean([coverage(pred) for pred in preds]) == pytest.approx(0.9, abs=0.06)
    assert abs(np.mean([pred.mean[:, 0] - y for pred in preds])) < 0.15
    noise = {"gain": 0.28, "noisier": 0.63}.get(shift, 0.2)
    assert np.mean([pred.sd for pred in preds]) < noise * (1.7 if rows == 10 else 1.25)


def test_rows_from_the_old_source_change_little(source_model, old_source):
    x, _ = old_source(200, 1)
    old, new = source_model.predict(x), source_model.adapt(*old_source(30, 2)).predict(x)
    assert np.abs((new.mean - old.mean) / old.sd).mean() < 0.25
    assert np.mean(new.sd / old.sd) == pytest.approx(1, abs=0.15)
    assert source_model.adapt(*old_source(0, 2)) is source_model


def test_epistemic_variance_falls_with_rows_and_grows_away_from_them(source_model, old_source):
    x, y = old_source(200, 2)
    y, new = SHIFTS["trend"](x, y), pd.DataFrame({"u": [0, 3], "v": [0, -3]})
    few, many = (source_model.adapt(x[:rows], y[:rows]).predict(new) for rows in (10, 200))
    aleatoric, epistemic = few.variance_split()
    np.testing.assert_allclose(aleatoric + epistemic, few.sd**2)
    assert epistemic[1] > 5 * epistemic[0]
    assert (many.variance_split()[1] < epistemic / 3).all()


def test_batches_add_up_across_a_save(warped_model, warped_targets, old_source, tmp_path):
    x, y = old_source(40, 3)
    y = warped_targets(y + 1)
    y.loc[::3, "share"] = np.nan
    (half := warped_model.adapt(x[:20], y[:20])).save(tmp_path / "half.probot")
    loaded = pb.load(tmp_path / "half.probot")
    pd.testing.assert_frame_equal(loaded.predict(x).summary(), half.predict(x).summary(), check_exact=True)
    both, whole = loaded.adapt(x[20:], y[20:]), warped_model.adapt(x, y)
    pd.testing.assert_frame_equal(both.predict(x).summary(), whole.predict(x).summary(), rtol=1e-4)
    assert "40 rows (labels: amount 40, share 26)" in both.notes["adaptation"]


def test_bounds_and_logs_hold_and_a_target_with_no_labels_stays(warped_model, warped_targets, old_source):
    x, y = old_source(200, 4)
    y = warped_targets(y)
    draws = warped_model.adapt(x[:15], y[:15] ** [2, 0.1]).predict(x).sample(200)
    assert (draws > 0).all() and (draws[..., 1] <= 1).all()
    old, new = warped_model.predict(x), warped_model.adapt(x, (10 * y).assign(share=np.nan)).predict(x)
    assert np.median(new.quantile(0.5)[:, 0] / old.quantile(0.5)[:, 0]) == pytest.approx(10, rel=0.05)
    np.testing.assert_allclose(new.quantile(0.9)[:, 1], old.quantile(0.9)[:, 1], rtol=1e-5)


def test_regions_made_for_the_old_source_are_dropped(source_model, old_source):
    assert source_model.conformalize(*old_source(50, 5)).adapt(*old_source(10, 6)).regions is None


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ({"amount": [1, 2], "share": [0.5, 1.2]}, "'share', such as 1.2"),
        ({"amount": [1, 0], "share": [0.5, 0.2]}, "log scale"),
        ({"amount": [np.nan] * 2, "share": [np.nan] * 2}, "None of the 2 rows"),
        ({"amount": [1], "share": [0.5]}, "2 predictions but 1 rows"),
    ],
)
def test_bad_labels_are_refused(warped_model, y, message):
    with pytest.raises(pb.ProBotError, match=message):
        warped_model.adapt({"u": [0, 1], "v": [1, 0]}, y)
