"""A study and a sweep on a real Dask scheduler with two worker processes."""

import json
import shutil
import sys

import pytest

pytest.importorskip("prefect_dask")
pytestmark = pytest.mark.slow


def test_a_cluster_gives_the_same_numbers_although_a_worker_is_killed(served_lab, first_runs):
    lab, file = served_lab, served_lab.root.parent / "scheduler.json"
    shutil.rmtree(lab.workdir.stages)
    # Workers learn of the Prefect server from their tasks, and start in another folder.
    elsewhere = {"cwd": lab.root.parent, "env": {k: v for k, v in lab.env.items() if k != "PREFECT_API_URL"}}
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    lab.spawn(sys.executable, "-m", "dask", "scheduler", "--port", "0", *common, **elsewhere)
    workers = [
        lab.spawn(
            sys.executable, "-m", "dask", "worker", "--nthreads", "1", "--no-nanny", *common, **elsewhere
        )
        for _ in range(2)
    ]
    for worker in workers:
        worker.until(lambda: "Registered to" in worker.err)  # noqa: B023
    on_cluster = f"compute.dask_address={json.loads(file.read_text())['address']}"

    def training():
        locks = [
            str(lab.workdir.stages / ".locks" / work.name)
            for work in lab.workdir.stages.glob(".work/train*/*")
        ]
        return [
            worker for worker in workers if any(file.path in locks for file in worker.process.open_files())
        ]

    command = lab.start("sweep", "study.toml", "--grid", "model.epochs=3,4", "--set", on_cluster, "--json")
    command.until(training)[0].process.kill()
    points = {point["settings"]["model.epochs"]: point for point in command.json()["points"]}

    assert points[3]["metrics"] == first_runs.results[0]["metrics"]
    assert points[4]["metrics"] != points[3]["metrics"]
    assert command.children == set()  # it simulated and trained nothing itself
    for worker in workers:
        if worker.running():
            worker.process.kill()  # its children must go with it
    lab.wait_for(lambda: not lab.unfinished(), 30)
