import math
import subprocess
import sys
import time

import psutil
import pytest

from probot_lib.errors import ProBotError
from probot_lib.simulators.shards import read_shards

pytestmark = pytest.mark.slow

# A user's script, with no __main__ guard.
SCRIPT = """
from pathlib import Path
from probot_lib.pipeline.simulation import Simulation
from probot_lib.pipeline.store import Store
from probot_lib.pipeline.study import load_study

store = Store(Path("stages").absolute())
study = load_study("study.toml", {"simulator.vectorized": False})
store.run(Simulation.of(study, store).stage(workers=2))
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_call_that_raises_hangs_or_exits_costs_only_its_row(bench):
    bench.define("""
        call = count(theta)
        if call == 1: raise ValueError("bad luck")
        if call in (2, 3): raise OSError(f"licence {call}: busy")
        if call == 60: time.sleep(1000)
        if call == 120: os._exit(3)
        if call == 150: sys.exit(4)
        if call == 170: os.kill(os.getpid(), 9)
        if call == 180: return theta[:1]
        if call == 300: return None
        return theta
    """)
    bench.run(vectorized=False, timeout=2)
    failures = bench.table("failures")
    assert (len(bench.table("train")), len(bench.table("test")), bench.rows_called) == (192, 99, 300)
    assert failures.failure_row.tolist() == [0, 1, 2, 59, 119, 149, 169, 179, 99]
    told = (failures.failure_kind + ": " + failures.failure_detail).tolist()
    patterns = [
        "raised:   sim.py, line 13",
        "licence 2",
        "licence 3",
        "timed out",
        "status 3",
        "SystemExit: 4",
        "Killed",
        "shape",
        "NaN",
    ]
    assert all(pattern in text for pattern, text in zip(patterns, told, strict=True)), told
    summary = bench.summary()
    assert (summary["failed"], summary["calls"], summary["regions"]) == (9, 300, [])
    assert sum(kind["rows"] for kind in summary["kinds"]) == 9
    raised = [kind for kind in summary["kinds"] if kind["the simulator"] == "raised"]
    assert [(kind["rows"], kind["for example"][-4:]) for kind in raised] == [(2, "busy"), (1, "luck")]

    bench.run(vectorized=False, timeout=60)
    assert (len(bench.table("failures")), bench.rows_called) == (8, 301)


def test_a_vectorised_call_that_raises_costs_its_batch(bench):
    bench.define("assert count(theta) != 100; return theta")
    bench.run(batch_size=50)
    assert bench.table("failures").failure_row.tolist() == list(range(50, 100))


def test_nan_in_a_region_is_counted_and_located(bench):
    bench.define("return np.column_stack([theta[:, 1], np.where(theta[:, 0] > 0.8, np.nan, 1)])")
    bench.run(n_train=2000)
    summary, failures = bench.summary(), bench.table("failures")
    assert bench.table().u.max() <= 0.8 < failures.u.min()
    assert summary["failed"] == len(failures) == 2100 - len(bench.table()) - len(bench.table("test"))
    assert summary["boxes"] == [{"u": [pytest.approx(0.8, abs=0.005), math.inf]}]
    assert set(failures.failure_detail) == {"in x2"}


def test_most_calls_may_fail_even_if_failures_answer_first(bench):
    bench.define("assert theta[0] < 0.2; time.sleep(0.005); return theta")
    bench.run(vectorized=False, workers=2)
    assert 20 < len(bench.table()) < 60


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        ("return theta[:, 7]", {}, r"(?s)30 calls in a row.*sim.py, line 12: .*theta\[:, 7\]\nIndexError"),
        ("a, b = theta", {}, "(?s)too many values.*vectorized = false"),
        ("return theta * np.nan", {"vectorized": False}, r"NaN or infinity, given theta = \[0\."),
        ("pass", {"n_train": 10}, "No call of the simulator worked"),
        ("os._exit(7)", {"give_up_after": 2}, "exited with status 7"),
        ("time.sleep(1000)", {"give_up_after": 10, "timeout": 0.1}, "(?s)2 calls.*timeout of 0.1 s"),
        ("return theta.T", {}, r"shape is \(2, 100\).*Transpose"),
        ("return np.outer(np.arange(100), theta[:, 0])", {}, "Transpose"),
        ("return np.ones(rng.integers(1, 50))", {"vectorized": False}, "differ from call to call"),
        ("return {'u': theta[:, 0]}", {}, "'u' names both"),
        ("return theta", {"outputs": ["a"]}, "1 names, but the simulator gives 2"),
        ("return theta +", {}, r"(?s)could not be imported.*line 12.*SyntaxError"),
        ("return theta", {"function": "sim.py:simulte"}, "Did you mean 'simulate'"),
        ("return theta", {"function": "sim.py:count"}, r"count\(theta, rng\)"),
        ("return theta", {"function": "simm.py:simulate"}, "Did you mean 'sim.py'"),
        ("return theta", {"function": "nowhere:simulate"}, "no Python module 'nowhere'"),
        ("return theta", {"n_train": 10**13}, "Lower n_train"),
    ],
)
def test_a_broken_simulator_gets_a_short_error_after_few_calls(bench, body, settings, message):
    bench.define(f"count(theta); {body}")
    with pytest.raises(ProBotError, match=message) as error:
        bench.run(**{"n_train": 100_000} | settings)
    assert len(str(error.value).splitlines()) < 10 and "probot_lib" not in str(error.value)
    assert bench.rows_called <= 100 * (30 + 32)  # give_up_after, and the most that a worker holds


@pytest.mark.parametrize("working_calls", [0, 100])
def test_failures_of_a_broken_set_up_are_forgotten_once_it_is_mended(bench, working_calls):
    bench.define(f"if count(theta) > {working_calls}: open('licence').close()\nreturn theta")
    with pytest.raises(ProBotError, match="FileNotFoundError"):
        bench.run(vectorized=False)
    bench.write("licence", "")
    before = bench.rows_called
    bench.run(vectorized=False)
    assert (len(bench.table("failures")), bench.rows_called - before) == (0, 300 - working_calls)


def test_kill_9_leaves_no_process_and_keeps_finished_calls(new_bench):
    killed, unbroken = new_bench("killed"), new_bench("unbroken")
    for bench in (killed, unbroken):
        bench.define("""
            if count(theta) > 100 and os.path.exists("hang"):
                os.system("sleep 1000 &")
                open(f"hung-{os.getpid()}", "w").close()
                sum(range(10**15))  # never lets another thread run
            return theta + rng.normal(size=2)
        """)
    killed.write("hang", "")
    killed.write("script.py", SCRIPT)
    shards = killed.simulation(vectorized=False).shards
    with subprocess.Popen([sys.executable, "script.py"], cwd=killed.folder) as parent:
        try:
            wait_until(lambda: len(list(killed.folder.glob("hung-*"))) == 2)
            wait_until(lambda: len(read_shards(shards)) == killed.rows_called - 2)
            folder = str(killed.folder.resolve())
            workers = psutil.Process(parent.pid).children(recursive=True)
            sleepers = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == folder]
        finally:
            parent.kill()
    assert len(workers) >= 2
    wait_until(lambda: all(map(is_gone, workers + sleepers)))

    (killed.folder / "hang").unlink()
    assert killed.run(vectorized=False).files == unbroken.run(vectorized=False).files
    assert killed.rows_called == 302
