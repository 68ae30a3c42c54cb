import numpy as np
import pytest
import torch

from probot_lib.predictive.covariance import Diagonal, Full, LowRank
from probot_lib.predictive.mixture import Mixture


@pytest.fixture(scope="session")
def random_mixture():
    def make(form=Full, components=3, targets=3, rows=4, seed=0):
        rng = np.random.default_rng(seed)

        def normal(size, scale=1.0):
            return torch.tensor(rng.normal(0, scale, (components, size, rows)))

        extra = {Diagonal: [], Full: [targets * (targets - 1) // 2], LowRank: [2 * targets]}[form]
        covariance = form(normal(targets, 0.3) - 0.7, *(normal(size, 0.5) for size in extra))
        return Mixture(normal(1)[:, 0].log_softmax(0), normal(targets), covariance)

    return make
