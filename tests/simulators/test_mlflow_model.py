import io
import json
import socket
import subprocess
import sys
import time
import zipfile

import httpx
import numpy as np
import pandas as pd
import pytest

import probot_lib as pb
from probot_lib.pipeline.environment import no_telemetry
from probot_lib.pipeline.mlflow_model import save_mlflow_model
from probot_lib.system.children import stop_child

pytestmark = pytest.mark.slow

QUERY = pd.DataFrame(
    {"site": ["north", "south", None], "count": [3, 7, 500], "depth [µm]": [0.5, np.nan, 0.1]},
    index=[7, 8, 9],
)


@pytest.fixture(scope="module")
def mlflow():
    with no_telemetry():
        import mlflow

        yield mlflow


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"depth [µm]": rng.random(300), "count": rng.integers(0, 10, 300)})
    y = pd.DataFrame({"y": x.sum(axis=1) + rng.normal(size=300)})
    x["site"] = rng.choice(["north", "south", None], 300)
    x.loc[::10, "depth [µm]"] = np.nan
    return pb.fit(x, y, seed=0, epochs=2, hidden=[8], members=1)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    root = tmp_path_factory.mktemp("mlflow-model")
    model.save(root / "model.probot")
    save_mlflow_model(root / "model.probot", root / "pyfunc")
    return root / "pyfunc"


def test_loaded_model_gives_the_summary_for_integers_text_and_gaps(mlflow, model, folder):
    answer = mlflow.pyfunc.load_model(str(folder)).predict(QUERY)
    pd.testing.assert_frame_equal(answer, model.predict(QUERY).summary().set_axis(QUERY.index))
    assert np.isfinite(answer).all(axis=None)


def test_rows_outside_the_training_data_are_flagged_on_request(mlflow, folder):
    answer = mlflow.pyfunc.load_model(str(folder)).predict(QUERY, params={"outside": True})
    assert answer.outside.tolist() == [False, False, True]


def test_signature_names_the_columns_and_is_enforced(mlflow, model, folder):
    loaded = mlflow.pyfunc.load_model(str(folder))
    assert loaded.metadata.signature.inputs.input_names() == model.inputs
    assert loaded.metadata.signature.outputs.required_input_names() == list(loaded.predict(QUERY))
    with pytest.raises(mlflow.MlflowException, match="count"):
        loaded.predict(QUERY.drop(columns="count"))


def test_requirements_are_pinned_to_public_versions_and_nothing_is_pickled(folder):
    *libraries, wheel = (folder / "requirements.txt").read_text().split()
    assert {"mlflow", "torch", "safetensors"} <= {line.partition("==")[0] for line in libraries}
    assert all("==" in line and "+" not in line and "probot" not in line for line in libraries)
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    assert files == {"MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "model.probot", wheel}


def test_the_packed_wheel_alone_can_predict(model, folder, tmp_path):
    [wheel] = folder.glob("wheels/*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    # With the installed copy's finder gone, a module that the wheel lacks cannot be found.
    script = f"""
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in str(finder).lower()]
import pandas
from probot_lib.pipeline import mlflow_model
assert mlflow_model.__file__.startswith({str(tmp_path.resolve())!r})
loaded = mlflow_model._load_pyfunc({str(folder / "model.probot")!r})
print(loaded.predict(pandas.read_json(sys.stdin)).to_csv())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, input=QUERY.to_json(), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    answer = pd.read_csv(io.StringIO(done.stdout), index_col=0)
    np.testing.assert_allclose(answer, model.predict(QUERY).summary())


def test_mlflow_serves_it(mlflow, model, folder, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PATH", sys.executable.rpartition("/")[0], prepend=":"
    )  # MLflow starts uvicorn by name
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"mlflow models serve --env-manager local --host 127.0.0.1 --port {port} -m".split()
    server = subprocess.Popen([*command, folder], cwd=tmp_path, start_new_session=True)
    try:
        request = {"dataframe_split": json.loads(QUERY.to_json(orient="split", index=False))}
        reply = post_when_up(server, f"http://127.0.0.1:{port}/invocations", request)
    finally:
        stop_child(server)
    expected = model.predict(QUERY).summary()
    pd.testing.assert_frame_equal(pd.DataFrame(reply.raise_for_status().json()["predictions"]), expected)


def post_when_up(server, url, request):
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return httpx.post(url, json=request, timeout=120, trust_env=False)
        except httpx.ConnectError:
            time.sleep(0.2)
    pytest.fail("The server did not come up.")
