import numpy as np
import pandas as pd
import pytest

import probot_lib as pb


@pytest.fixture(scope="session")
def old_source():
    def rows(count, seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.normal(size=(count, 2)), columns=["u", "v"])
        return x, (np.sin(x.u) + x.v + 0.2 * rng.normal(size=count)).rename("y")

    return rows


@pytest.fixture(scope="session")
def source_model(old_source):
    return pb.fit(*old_source(1000, 0), components=1, hidden=[32, 32], members=1, epochs=40)


@pytest.fixture(scope="session")
def warped_targets():
    def targets(y):
        return pd.DataFrame({"amount": np.exp(y / 2), "share": 1 / (1 + np.exp(-y - np.sin(50 * y)))})

    return targets


@pytest.fixture(scope="session")
def warped_model(old_source, warped_targets):
    x, y = old_source(600, 0)
    options = {"log": ["amount"], "bounds": {"share": (0, 1)}, "components": 2, "members": 2}
    return pb.fit(x, warped_targets(y), hidden=[16], epochs=20, **options)
