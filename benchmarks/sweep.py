"""A sweep of 8 points should simulate once and start one server. Also times it against 8 separate commands.

python benchmarks/sweep.py
"""

import argparse
import shutil
import threading
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from polynomial import check, probot

GRID = {"model.components": [4, 8, 12, 16], "model.activation": ["silu", "gelu"]}


def watch_servers(seen: set[int], done: threading.Event) -> None:
    while not done.wait(0.5):  # a server takes seconds to start, so none is missed
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                seen |= {child.pid} if "probot_lib.pipeline.server_process" in child.cmdline() else set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    study = ["two-moons", f"--set=simulator.n_train={options.rows}", f"--set=model.epochs={options.epochs}"]
    grid = [f"--grid={key}={','.join(map(str, values))}" for key, values in GRID.items()]

    with TemporaryDirectory() as folder:
        workdir, servers, done = Path(folder), set[int](), threading.Event()
        separate = 0.0
        probot(workdir, "run", *study, "--set=seed=1")  # makes the databases
        for values in product(*GRID.values()):
            point = [f"--set={key}={value}" for key, value in zip(GRID, values, strict=True)]
            separate += probot(workdir, "run", *study, *point)[1]
        shutil.rmtree(workdir / "data" / "stages")
        threading.Thread(target=watch_servers, args=(servers, done), daemon=True).start()
        sweep, seconds = probot(workdir, "sweep", *study, *grid)
        done.set()

    points = sweep["points"]
    print(f"Sweep of {len(points)} points: {seconds:.1f} s. As separate commands: {separate:.1f} s.\n")
    simulated = sum(point["stages"]["simulate"] == "ran" for point in points)
    check("Points that simulated", simulated, "1", simulated == 1)
    check("Prefect servers started", len(servers), "1", len(servers) == 1)


if __name__ == "__main__":
    main()
