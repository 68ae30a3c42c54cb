import numpy as np
import pytest
import torch

import probot_lib as pb
from probot_lib.predictive.covariance import Full
from probot_lib.predictive.mixture import Mixture


@pytest.fixture
def normal_case():
    """Normal predictions and truths; the first target, or pair, has the given fault."""

    def make(rows=5000, targets=2, *, width=1.0, bias=0.0, rho=0.0, seed=0, names=None):
        rng = np.random.default_rng(seed)
        mean, sd = rng.normal(size=(rows, targets)), rng.uniform(0.3, 1, (rows, targets))
        errors = rng.normal(size=(rows, targets))
        if rho:
            errors[:, 1] = rho * errors[:, 0] + np.sqrt(1 - rho**2) * errors[:, 1]
        errors[:, 0] = errors[:, 0] / width - bias
        return pb.from_normal(mean, sd, names=names), mean + sd * errors

    return make


@pytest.fixture
def random_mixture():
    """Three full-covariance components over three targets."""

    def make(rows):
        rng = np.random.default_rng(1)
        weights, means, log_sd, slopes = torch.tensor(rng.normal(size=(4, 3, 3, rows)))
        return Mixture(weights[0].log_softmax(0), means, Full(0.3 * log_sd - 1, slopes))

    return make
