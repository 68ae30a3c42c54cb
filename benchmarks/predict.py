"""Time `probot predict` from Parquet to Parquet, against pandas reading and writing the same output.

    python benchmarks/predict.py [--rows 1000000 10000000] [--folder SCRATCH]

The model has one member, six inputs and one target, and otherwise default settings. The time is that of the
whole command, imports included. Each step runs in a process of its own, so that peak memory is its alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def catalogue(rows, seed):
    import numpy as np
    import pandas as pd

    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 6)), columns=list("ugrizy"))
    return table.assign(id=2**60 + np.arange(rows))


def train(path, epochs):
    import numpy as np

    import probot_lib as pb

    x, rng = catalogue(10_000, seed=0).drop(columns="id"), np.random.default_rng(1)
    mode = np.where(rng.random(len(x)) < 0.2, x["i"], 0)
    y = np.sin(x["u"]) + x["g"] * x["r"] / 2 + mode + rng.normal(0, 0.1 + 0.1 * x["z"].abs())
    model = pb.fit(x, y.rename("redshift"), members=1, epochs=epochs)
    model.save(path)
    return f"{model.settings.components} components, hidden layers {model.settings.hidden}"


def write_catalogue(path, rows):
    catalogue(rows, seed=2).to_parquet(path)


def pandas_seconds(path):
    import numpy as np
    import pandas as pd

    started = time.perf_counter()
    table = pd.read_parquet(path)
    table.to_parquet(path.with_name("copy.parquet"))
    seconds = time.perf_counter() - started
    if not np.array_equal(table["id"], 2**60 + np.arange(len(table))) or table.isna().any(axis=None):
        raise SystemExit("The output has ids out of order, or gaps.")
    return seconds


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def predict(model, table, output):
    """Return the command's wall seconds, processor seconds and peak megabytes."""
    command = [
        Path(sys.executable).with_name("probot"),
        "predict",
        model,
        table,
        "-o",
        output,
        "--keep",
        "id",
    ]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise SystemExit("probot predict failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--folder", help="where to put the files; they take 1.5 GB at 1e7 rows")
    parser.add_argument("--epochs", type=int, help="for a quick trial")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        model, table, output = (Path(folder, name) for name in ("model.probot", "in.parquet", "out.parquet"))
        print("Model:", apart(train, model, options.epochs))
        for rows in options.rows:
            apart(write_catalogue, table, rows)
            seconds, processor, megabytes = predict(model, table, output)
            reference = apart(pandas_seconds, output)
            print(
                f"{rows:>11,} rows: {seconds:.1f} s ({processor:.1f} s of processor), "
                f"{rows / seconds:,.0f} rows a second, {seconds / reference:.1f} times pandas' "
                f"{reference:.2f} s; peak {megabytes:.0f} MB",
                flush=True,
            )
    print("Targets at 1e7 rows: at most 10 times pandas; peak under 1000 MB, and no higher than at 1e6 rows.")


if __name__ == "__main__":
    main()
