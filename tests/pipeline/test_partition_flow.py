import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import probot_lib as pb

pytestmark = pytest.mark.slow
FROM_PYTHON = """
import json
from probot_lib.flows.partitions import predict_partitions

print(json.dumps(predict_partitions("model.probot", "survey", "out", keep=["id"], workers=1)))
"""


@pytest.fixture
def survey(served_lab, first_runs):
    """Two partitions and a model in the lab's folder."""
    shutil.copy(
        first_runs.root / first_runs.results[0]["models"]["forward"], served_lab.root / "model.probot"
    )
    (served_lab.root / "survey/tile=2").mkdir(parents=True)
    table = pd.DataFrame({"id": 2**60 + np.arange(20), "slope": np.linspace(0.1, 0.9, 20)})
    table[:10].to_csv(served_lab.root / "survey/a.csv", index=False)
    table[10:].to_parquet(served_lab.root / "survey/tile=2/b.parquet")
    return table


def predict(lab, *options):
    return lab.start("predict", "model.probot", "survey", "-o", "out", "--keep", "id", "--json", *options)


def check_output(lab, table):
    result = pd.concat(map(pd.read_parquet, sorted((lab.root / "out").rglob("*.parquet"))), ignore_index=True)
    expected = pb.load(lab.root / "model.probot").predict(table).summary()
    assert_frame_equal(result[expected.columns], expected, atol=1e-5)
    assert result["id"].tolist() == table["id"].tolist()


def test_a_failure_publishes_nothing_and_only_what_changed_runs_again(served_lab, survey):
    root = served_lab.root
    assert predict(served_lab, "--workers", "1").json()["partitions"] == {
        "a.csv": "ran",
        "tile=2/b.parquet": "ran",
    }
    check_output(served_lab, survey)

    shutil.rmtree(root / "out")
    (root / "survey/a.csv").write_text("id,slope\n1,steep\n")
    assert "a.csv: Line 2 has 'steep'" in predict(served_lab).wait(code=1).err
    assert not (root / "out").exists()

    survey.loc[0, "slope"] = 0.5
    survey[:10].to_csv(root / "survey/a.csv", index=False)
    result = served_lab.spawn(sys.executable, "-c", FROM_PYTHON).json()
    assert (result["rows"], result["partitions"]) == (20, {"a.csv": "ran", "tile=2/b.parquet": "cached"})
    check_output(served_lab, survey)


def test_on_dask(served_lab, survey):
    pytest.importorskip("prefect_dask")
    contact, dask = served_lab.root / "scheduler.json", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    served_lab.spawn(*dask, "scheduler", "--port", 0, "--scheduler-file", contact, *local)
    worker = served_lab.spawn(
        *dask, "worker", "--scheduler-file", contact, "--no-nanny", "--nthreads", 1, *local
    )
    worker.until(lambda: "Registered to" in worker.err)
    result = predict(served_lab, "--dask-address", json.loads(contact.read_text())["address"]).json()
    assert set(result["partitions"].values()) == {"ran"}
    builders = worker.process.children()  # a Dask worker builds stages in a child process
    assert any("torch" in region.path for child in builders for region in child.memory_maps())
    check_output(served_lab, survey)
