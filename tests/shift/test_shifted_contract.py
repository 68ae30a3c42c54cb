"""The contract of every prediction, on adapted and transported ones."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import probot_lib as pb
from probot_lib.predictive.covariance import Diagonal
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped
from probot_lib.shift.label_shift import LabelShift

CONTRACT = runpy.run_path(str(Path(__file__).parents[1] / "predictive" / "test_contract.py"))
ON_ANY_TARGETS = {
    "test_cdf_undoes_quantile": [[1e-6], [0.05], [0.5], [0.99]],
    "test_draws_follow_the_quantiles": [[]],
    "test_moments_are_those_of_the_draws": [[]],
    "test_crps_is_the_integral_that_defines_it": [[]],
    "test_slicing_keeps_each_row": [[slice(1, 3)], [[2, 0]]],
    "test_a_seed_fixes_the_draws_and_nothing_global": [[]],
}
ON_TWO_TARGETS = [
    "test_density_integrates_to_the_share_of_draws_in_a_box",
    "test_a_missing_target_leaves_the_marginal_density",
    "test_no_rows_give_empty_results",
]
ADAPTED, TRANSPORTED = ["adapted", "recalibrated-adapted"], ["transported", "transported-bounded"]


@pytest.fixture(scope="module")
def kinds(warped_model, warped_targets, old_source):
    x, y = old_source(100, 7)
    mended, labels = warped_model.recalibrate(x, warped_targets(y), method="global"), warped_targets(y + 0.5)
    means = torch.tensor([[[0.0, 0.4, 1.5]], [[1.0, 1.2, 0.9]]], dtype=torch.float64)
    modes = Mixture((0 * means[:, 0] + 0.5).log(), means, Diagonal(0 * means - 1.2))
    shift = LabelShift(np.linspace(0.05, 1.9, 40), np.exp(np.linspace(-2, 2, 41)))
    return {
        "adapted": warped_model.adapt(x[:12], labels[:12]).predict(x[:3]),
        "recalibrated-adapted": mended.adapt(x[:12], labels[:12]).predict(x[:3]),
        "transported": pb.Prediction.of(shift.reweight(modes), ["y"]),
        "transported-bounded": pb.Prediction.of(
            shift.reweight(Warped(modes, [Warp(False, 0, 2, 0.3)])), ["y"]
        ),
    }


@pytest.mark.parametrize("kind", ADAPTED + TRANSPORTED)
@pytest.mark.parametrize("name", ON_ANY_TARGETS)
def test_the_contract(kinds, kind, name):
    for arguments in ON_ANY_TARGETS[name]:
        CONTRACT[name](kinds[kind], *arguments)


@pytest.mark.parametrize("kind", ADAPTED)
@pytest.mark.parametrize("name", ON_TWO_TARGETS)
def test_the_contract_on_two_targets(kinds, kind, name):
    CONTRACT[name](kinds[kind])


@pytest.mark.parametrize("kind", TRANSPORTED)
def test_one_targets_density_is_the_slope_of_its_cdf(kinds, kind):
    pred = kinds[kind]
    for y in pred.quantile([0.02, 0.31, 0.9]):
        slope = (pred.cdf(y + 1e-7) - pred.cdf(y - 1e-7)) / 2e-7
        np.testing.assert_allclose(np.exp(pred.log_prob(y)), slope[:, 0], rtol=1e-5)
    assert pred[:0].summary().shape == (0, 5)
    assert pred[:0].sample(3).shape == (3, 0, 1)
