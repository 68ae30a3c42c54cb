import numpy as np
import pandas as pd
import pytest

import probot_lib as pb


@pytest.fixture(scope="session")
def decay():
    return pb.fit_profile([5, 15, 30, 60, 100], [25, 18, 12, 8, 6.5], epochs=400, seed=1)


@pytest.fixture(scope="session")
def cores():
    """Profiles of unequal length in shuffled rows, with a repeat, a gap and one that is too short."""
    rng = np.random.default_rng(0)
    depths = {"a": [0, 10, 40], "b": [3, 8, 20, 20, 55, 90], "lone": [5], "c": [12, 30], "d": [2, 9, 33, 70]}
    table = pd.DataFrame([(site, z) for site, zs in depths.items() for z in zs], columns=["site", "cm"])
    table["carbon"] = 30 * np.exp(-table["cm"] / 25) + rng.normal(0, 1, len(table))
    table.loc[len(table)] = ["d", 50, np.nan]
    return table.sample(frac=1, random_state=0)


@pytest.fixture(scope="session")
def fits(cores):
    return pb.fit_profiles(cores, depth="cm", value="carbon", id="site", epochs=30, members=3)
