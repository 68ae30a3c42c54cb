"""Accuracy, calibration, time and memory of `probot run polynomial`, beside the original ProBot's recipe.

    python benchmarks/polynomial.py [DATA_FOLDER]

Takes about seven minutes on two cores. With a folder that holds uci/concrete.csv, it also runs that table.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

KS = ("pit_ks_max", "tarp_projection_ks", "tarp_distance_ks")


def probot(workdir: Path, *arguments: str) -> tuple[dict[str, Any], float]:
    """Run the command, and return its result and its seconds."""
    command = [str(Path(sys.executable).with_name("probot")), *arguments, "--json"]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=workdir, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - started


def recipe(x: Any, y: Any, x_test: Any, y_test: Any, epochs: int) -> tuple[float, float]:
    """Train one direction as the original does, and return the seconds of training and the test MAE."""
    import torch
    from torch import distributions, nn
    from torch.utils.data import DataLoader, TensorDataset

    x, y, x_test, y_test = (torch.tensor(t.to_numpy(), dtype=torch.float32) for t in (x, y, x_test, y_test))
    components, targets = 5, y.shape[1]
    torch.manual_seed(0)
    layers = [
        nn.Linear(x.shape[1], 64),
        nn.ReLU(),
        nn.Linear(64, 128),
        nn.ReLU(),
        nn.Linear(128, 64),
        nn.ReLU(),
    ]
    network = nn.Sequential(*layers, nn.Linear(64, components * (1 + 2 * targets)))

    def mixture(inputs: torch.Tensor) -> distributions.Distribution:
        logits, means, log_sds = (
            network(inputs).view(len(inputs), components, -1).split([1, targets, targets], -1)
        )
        normals = distributions.Independent(distributions.Normal(means, log_sds.exp()), 1)
        return distributions.MixtureSameFamily(distributions.Categorical(logits=logits[..., 0]), normals)

    started = time.perf_counter()
    rows = TensorDataset((x - x.mean(0)) / x.std(0), (y - y.mean(0)) / y.std(0))
    loader, optimiser = DataLoader(rows, 1024, shuffle=True), torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(epochs):
        for inputs, truth in loader:
            optimiser.zero_grad()
            (-mixture(inputs).log_prob(truth).mean()).backward()
            optimiser.step()
    seconds = time.perf_counter() - started
    mean = mixture((x_test - x.mean(0)) / x.std(0)).mean.detach() * y.std(0) + y.mean(0)
    return seconds, float((mean - y_test).abs().mean())


def time_in_process(workdir: Path, epochs: int) -> dict[str, float]:
    """Time the recipe and the library on the rows that a command simulated."""
    import pandas as pd
    from scipy.stats import uniform

    from probot_lib import evaluate, fit_pair

    folder = next(workdir.glob("data/stages/simulate/*/"))
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    theta, data = list(train.columns[:2]), list(train.columns[2:])
    sides = {"forward": (theta, data), "inverse": (data, theta)}
    started = time.perf_counter()
    pair = fit_pair(train[theta], train[data], prior=dict.fromkeys(theta, uniform(-1, 2)), seed=0)
    seconds = {"fit_pair": time.perf_counter() - started, "recipe": 0.0}
    for direction, (x, y) in sides.items():
        evaluate(getattr(pair, direction).predict(test[x]), test[y]).metrics  # noqa: B018  computed on first use
    seconds["fit_pair and evaluate"] = time.perf_counter() - started
    for direction, (x, y) in sides.items():
        training, mae = recipe(train[x], train[y], test[x], test[y], epochs)
        seconds["recipe"] += training * 100 / epochs
        print(f"The original recipe, {direction}: MAE {mae:.2e}, {training:.1f} s for {epochs} epochs")
    return seconds


def check(what: str, value: float, target: str, met: bool) -> None:
    print(f"{what:<52} {value:>9.3g}   {target:<16} {'met' if met else 'MISSED'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=100_000, help="fewer only to try the script")
    parser.add_argument(
        "--recipe-epochs", type=int, default=100, help="with fewer, its time is scaled to 100"
    )
    options = parser.parse_args()
    study = [
        "run",
        "polynomial",
        f"--set=simulator.n_train={options.rows}",
        f"--set=simulator.n_test={options.rows // 10}",
    ]

    with TemporaryDirectory() as folder:
        workdir = Path(folder)
        first, cold = probot(workdir, *study)
        runs = [
            probot(workdir, *study, f"--set=seed={seed}", "--refresh=all") for seed in range(options.seeds)
        ]
        reruns = [probot(workdir, *study, f"--set=seed={seed}") for seed in range(options.seeds)]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (
            1 if sys.platform == "darwin" else 1024
        )
        if options.data:
            table = options.data.resolve() / "uci" / "concrete.csv"
            concrete = probot(workdir, "run", f"--table={table}", "--targets=y")[0]["metrics"]["forward"][
                "nll"
            ]
        seconds = time_in_process(workdir, options.recipe_epochs)

    full, cached = (median(taken for _, taken in timed) for timed in (runs, reruns))
    seconds |= {
        "first command in a new folder": cold,
        "command (median)": full,
        "cached rerun (median)": cached,
    }
    print(*(f"{what}: {taken:.1f} s" for what, taken in seconds.items()), "", sep="\n")
    scores = {(seed, d): m for seed, (result, _) in enumerate(runs) for d, m in result["metrics"].items()}
    for (seed, direction), metrics in scores.items():
        print(
            f"seed {seed} {direction}:", *(f"{name} {metrics[name]:.3g}" for name in ("mae", *KS)), sep="  "
        )
    print()
    mae, ks = (max(m[name] for m in scores.values() for name in names) for names in (["mae"], KS))
    check("Worst MAE", mae, "at most 1.6e-4", mae <= 1.6e-4)
    check("Worst KS distance", ks, "at most 0.025", ks <= 0.025)
    for what, least in {"command (median)": 5, "fit_pair": 10, "fit_pair and evaluate": 10}.items():
        ratio = seconds["recipe"] / seconds[what]
        check(f"Recipe's training over {what}", ratio, f"at least {least}", ratio >= least)
    check("Cached rerun over full run", cached / full, "under 1/3", cached < full / 3)
    check("Peak memory of any process, GB", peak / 1e9, "under 1.5", peak < 1.5e9)
    rebuilt = sum(len(result["reasons"]) for result, _ in reruns)
    check("Stages that ran in the cached reruns", rebuilt, "none", not rebuilt)
    unequal = sum(first["metrics"][d] != metrics for d, metrics in runs[0][0]["metrics"].items())
    check("Directions whose numbers differ for one seed", unequal, "none", not unequal)
    if options.data:
        check("Test NLL on concrete", concrete, "under 3.3", concrete < 3.3)


if __name__ == "__main__":
    main()
