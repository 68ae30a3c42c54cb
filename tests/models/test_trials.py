"""Which candidate wins, given the losses of their trials."""

import pytest
import torch

from probot_lib.settings import ModelSettings
from probot_lib.training.defaults import density_plans
from probot_lib.training.session import Trained
from probot_lib.training.trials import Trials


@pytest.mark.parametrize(
    ("rows", "targets", "gain", "is_single"),
    [(9000, 8, 0.1, True), (9000, 8, 0.3, False), (9000, 2, 0.01, False), (90_000, 8, 0.1, False)],
)
def test_among_several_targets_and_few_rows_a_near_tie_goes_to_one_component(rows, targets, gain, is_single):
    plans = density_plans(
        ModelSettings().with_head_and_loss(), rows, 5, torch.ones(targets), noise_free=False
    )
    trials = Trials(lambda plan: Trained(None, 10 - gain * (plan.settings.components > 1), 1, 0), 0)
    assert (trials.best(plans).settings.components == 1) == is_single
