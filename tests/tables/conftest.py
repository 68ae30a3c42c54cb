import numpy as np
import pandas as pd
import pytest

import probot_lib as pb


@pytest.fixture(scope="session")
def catalogue():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": 2**60 + rng.permutation(300), "u": rng.normal(size=300), "v": rng.normal(size=300)}
    )
    table["kind"] = rng.choice(["star", "galaxy", "007"], 300)
    table["a"] = table["u"] + (table["kind"] == "star") + rng.normal(0, 0.1, 300)
    table["b"] = table["v"] + rng.normal(0, 0.5, 300)
    table.loc[::7, "v"] = np.nan
    return table


@pytest.fixture(scope="session")
def table_model(catalogue):
    x, y = catalogue[["u", "v", "kind"]], catalogue[["a", "b"]]
    return pb.fit(x, y, epochs=3, hidden=[16], members=1, components=2)


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
