import numpy as np
import pytest

import probot_lib as pb


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def quick_fit():
    """A small network, briefly trained."""
    small = {
        "hidden": [24, 24],
        "members": 1,
        "steps": 300,
        "components": 2,
        "covariance": "full",
        "mean_first": False,
    }
    return lambda x, y, **settings: pb.fit(x, y, **small | settings)
