"""Posterior quality (C2ST) and time on six sbibm tasks, beside sbi's MDN and NSF on the same simulations.

    python benchmarks/sbibm.py DATA/sbibm --out results                        # fit, draw, score
    python benchmarks/sbibm.py DATA/sbibm --out results --methods probot nsf   # needs `pip install sbi`

ProBot gets `fit_pair(theta, data, prior=…)` and sbi gets its defaults. Results are kept in --out, so a
second call goes on where the first stopped. Scoring is slow: `--step draw` does only the timed part, and
`--step score` the rest, which can run in several processes over different --tasks.
"""

import argparse
import contextlib
import importlib
import io
import json
import time
import tomllib
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import probot_lib as pb
from probot_lib.simulators.catalogue import examples
from probot_lib.simulators.priors import PriorEntry

DRAWS = 10_000
SIZES = [1000, 10_000, 100_000]
PUBLISHED_NPE = {  # Lueckmann et al. (2021), at those sizes
    "two_moons": [0.725, 0.606, 0.542],
    "slcp": [0.975, 0.901, 0.831],
    "gaussian_mixture": [0.716, 0.615, 0.548],
    "gaussian_linear_uniform": [0.696, 0.553, 0.509],
    "sir": [0.815, 0.680, 0.585],
    "lotka_volterra": [0.999, 0.997, 0.981],
}


def simulations(task, count, seed):
    study = tomllib.loads(examples()[task.replace("_", "-")].read_text())
    prior = {name: PriorEntry(entry).distribution for name, entry in study["prior"].items()}
    simulate = importlib.import_module(f"probot_lib.simulators.examples.{task}").simulate
    rng = np.random.default_rng(seed)
    theta = np.column_stack([part.rvs(count, random_state=rng) for part in prior.values()])
    return (
        prior,
        theta,
        np.concatenate([simulate(part, rng) for part in np.array_split(theta, -(-count // 1000))]),
    )


def fit_probot(prior, theta, data, seed):
    pair = pb.fit_pair(theta, data, prior=prior, seed=seed)
    return lambda observed: pair.posterior(observed).sample(DRAWS)[:, 0]


def torch_prior(prior):
    from sbi.utils import BoxUniform

    parts = list(prior.values())
    if parts[0].dist.name == "uniform":
        return BoxUniform(*torch.tensor([part.support() for part in parts], dtype=torch.float32).T)
    logs = torch.tensor(np.log([[part.median(), part.ppf(0.8413447461) / part.median()] for part in parts]))
    return torch.distributions.Independent(torch.distributions.LogNormal(*logs.float().T), 1)


def fit_sbi(estimator, prior, theta, data, seed, folder):
    from sbi.inference import NPE

    torch.manual_seed(seed)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):  # it writes logs where it runs
        trainer = NPE(torch_prior(prior), density_estimator=estimator, show_progress_bars=False)
        trainer.append_simulations(*(torch.tensor(v, dtype=torch.float32) for v in (theta, data))).train()
    posterior = trainer.build_posterior()
    return lambda observed: posterior.sample(
        (DRAWS,), x=torch.tensor(observed).float(), show_progress_bars=False
    ).numpy()


def draw(task, size, method, observations, options):
    given = (*simulations(task, size, options.seed), options.seed)
    started = time.perf_counter()
    sample = fit_probot(*given) if method == "probot" else fit_sbi(method, *given, options.out)
    times, draws = [time.perf_counter()], []
    for observed in observations:
        draws.append(sample(observed))
        times.append(time.perf_counter())
    return {"draws": draws, "fit_seconds": times[0] - started, "slowest_draw_seconds": np.diff(times).max()}


def run(task, size, method, options):
    answers = np.load(options.data / f"{task}.npz")
    drawn, scored = (options.out / f"{task}-{size}-{method}-{options.seed}.{end}" for end in ("npz", "json"))
    if options.step in ("all", "draw") and not drawn.exists():
        np.savez(drawn, **draw(task, size, method, answers["observations"], options))
    if not drawn.exists():
        return {}
    result = dict(np.load(drawn))
    if options.step in ("all", "score") and not scored.exists():
        pairs = zip(answers["reference"], result["draws"], strict=True)
        scored.write_text(json.dumps([pb.c2st(*pair, folds=options.folds) for pair in pairs]))
    row = {"task": task, "simulations": size, "method": method}
    row["C2ST"] = np.mean(json.loads(scored.read_text())) if scored.exists() else np.nan
    row["published NPE"] = dict(zip(SIZES, PUBLISHED_NPE[task], strict=True)).get(size)
    return row | {name: float(value) for name, value in result.items() if name != "draws"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds TASK.npz")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=PUBLISHED_NPE, default=list(PUBLISHED_NPE))
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000])
    parser.add_argument("--methods", nargs="+", choices=["probot", "mdn", "nsf"], default=["probot"])
    parser.add_argument("--step", choices=["all", "draw", "score", "print"], default="all")
    parser.add_argument("--folds", type=int, default=5, help="of the C2ST; 1 is one 80/20 split")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = [
        run(task, size, method, options)
        for size, task, method in product(options.sizes, options.tasks, options.methods)
    ]
    print(pd.DataFrame(filter(None, rows)).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
