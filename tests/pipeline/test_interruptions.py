"""Whatever ends a run, it leaves nothing half done, and the next run gives the numbers of an unbroken one."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from probot_lib.system.locks import is_locked, locked

pytestmark = pytest.mark.slow

LONG = [
    "study.toml",
    "--set",
    "directions=forward",
    "--set",
    "model.epochs=300",
    "--set",
    "model.early_stop=never",
]


def epochs_seen(lab):
    lines = [
        line for file in lab.workdir.live.glob("*/*.jsonl") for line in file.read_text().split("\n")[:-1]
    ]
    return [news["history"]["epoch"] for news in map(json.loads, lines) if "history" in news]


def statuses(lab):
    return [status for (status,) in lab.query("mlflow", "SELECT status FROM runs ORDER BY start_time")][2:]


def test_kill_9_and_ctrl_c_lose_no_finished_work(lab):
    starting = lab.start("run", *LONG)
    starting.until(lambda: starting.children)
    starting.process.kill()
    lab.wait_for(lambda: not lab.unfinished(), 30)

    training = lab.start("run", *LONG)
    training.until(lambda: epochs_seen(lab))
    [worker] = [one for one in training.survivors() if "probot_lib.pipeline.stages.train" in one.cmdline()]
    worker.suspend()
    time.sleep(2.1)  # makes a checkpoint due, however fast the machine
    worker.resume()
    training.until(lambda: list(lab.workdir.stages.glob(".work/*/*/checkpoint")))
    training.process.kill()
    lab.wait_for(lambda: not lab.unfinished(), 60)
    assert statuses(lab) == ["KILLED"]

    resumed = lab.start("run", *LONG)
    resumed.until(lambda: epochs_seen(lab))
    os.killpg(resumed.process.pid, signal.SIGINT)
    assert resumed.wait(code=130).err.startswith("Interrupted.")
    assert lab.unfinished() == []
    assert statuses(lab) == ["KILLED", "KILLED"]
    assert lab.query("prefect", "SELECT count(*) FROM flow_run WHERE state_type = 'CRASHED'") == [(2,)]

    finished = lab.run(*LONG)
    assert finished["reasons"]["train_forward"] == "resumed from its checkpoint"
    assert finished["stages"]["simulate"] == "cached"
    unbroken = lab.run(*LONG, "--refresh", "train")
    assert unbroken["reasons"] == {"train_forward": "refresh asked"}  # the same bytes, so all else is cached
    assert unbroken["metrics"] == finished["metrics"]


def test_the_next_run_closes_a_run_that_died_along_with_its_server(lab, first_runs):
    shutil.rmtree(lab.workdir.stages / "train_inverse")
    doomed = lab.start("run", "study.toml")
    doomed.until(lambda: list(lab.workdir.stages.glob(".work/train_inverse/*/partial-*")))
    for process in [*doomed.survivors(), doomed.process]:
        process.kill()
    doomed.wait(code=-signal.SIGKILL)
    assert statuses(lab) == ["RUNNING"]

    assert lab.run("study.toml")["metrics"] == first_runs.results[0]["metrics"]
    assert statuses(lab) == ["KILLED", "FINISHED"]
    assert lab.unfinished() == []


def test_ctrl_c_ends_a_run_that_waits_for_another(served_lab):
    [stage] = served_lab.workdir.stages.glob("split/*/")
    shutil.rmtree(stage)
    with locked(lock := served_lab.workdir.stages / ".locks" / stage.name):
        waiting = served_lab.start("run", "study.toml")
        waiting.until(lambda: str(lock) in [file.path for file in waiting.process.open_files()])
        waiting.process.send_signal(signal.SIGINT)
        waiting.wait(code=130)
    assert not is_locked(lock)
    assert statuses(served_lab) == ["KILLED"]


def test_ctrl_c_that_lands_in_a_finaliser_still_ends_the_command():
    program = """
import signal, time, weakref
from probot_lib.cli.app import app, main

@app.command
def wait():
    weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
    time.sleep(20)

main()
"""
    done = subprocess.run([sys.executable, "-c", program, "wait"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.split()[0]) == (130, "Interrupted.")


def test_a_disk_that_fills_up_leaves_no_half_written_stage(served_lab, first_runs):
    # Writes past this size fail as on a full disk. The databases and the shards are smaller.
    arguments = ["--set", "simulator.n_train=400000", "--set", "simulator.batch_size=50000"]
    command = served_lab.start("run", "study.toml", *arguments, largest_file=3_000_000).wait(code=1)
    assert command.err.splitlines()[-1].startswith("Error: The disk is full.")
    assert len(list(served_lab.workdir.stages.glob("simulate/*/"))) == 1
    assert served_lab.unfinished() == []
    assert served_lab.run("study.toml")["metrics"] == first_runs.results[0]["metrics"]
    assert statuses(served_lab) == ["FAILED", "FINISHED"]
