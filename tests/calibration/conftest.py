import numpy as np
import pandas as pd
import pytest

import probot_lib as pb
from probot_lib.simulators.examples.heteroscedastic import moments


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture(scope="session")
def uneven():
    """Inputs, truths, the true mean with one width for all, and the exact prediction."""

    def make(rows, seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame({"x1": rng.uniform(-3, 3, rows), "x2": rng.uniform(-5, 5, rows)})
        mean, sd = moments(x.to_numpy())
        return x, rng.normal(mean, sd), pb.from_normal(mean, 6.05), pb.from_normal(mean, sd)

    return make


@pytest.fixture(scope="session")
def line():
    """y = a + noise that grows with |b|; `kind` is no input."""

    def make(rows, seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.uniform(-1, 1, (rows, 2)), columns=["a", "b"])
        return x.assign(
            y=rng.normal(x["a"], 0.05 + x["b"].abs()), kind=np.where(x["b"].abs() > 0.5, "far", "near")
        )

    return make


@pytest.fixture(scope="session")
def point_model(line):
    rows = line(1500, 0)
    return pb.fit(rows[["a", "b"]], rows["y"], loss="mse", hidden=[16], members=1, steps=100)
