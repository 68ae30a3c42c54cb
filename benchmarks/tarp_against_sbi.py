"""Time PIT and both TARPs against sbi's run_tarp on its MDN, on the same rows and one thread each.

    python benchmarks/tarp_against_sbi.py [--rows 10000] [--draws 1000] [--parameters 2]

It needs `pip install sbi`. Both models are trained briefly, since their accuracy has no bearing on the time,
and both have ten components. ProBot goes first, so that the peak memory is its own. Its time includes the
network's predictions, as sbi's does.
"""

import argparse
import contextlib
import io
import resource
import sys
import tempfile
import time

import numpy as np
import torch

import probot_lib as pb

TRAINING_ROWS = 2000


def peak_megabytes() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def probot_seconds(theta: np.ndarray, x: np.ndarray, draws: int) -> float:
    settings = {"components": 10, "covariance": "full", "members": 1, "epochs": 5}
    model = pb.fit(x[:TRAINING_ROWS], theta[:TRAINING_ROWS], **settings)
    start = time.perf_counter()
    pred, truth = model.predict(x[TRAINING_ROWS:]), theta[TRAINING_ROWS:]
    pb.pit(pred, truth)
    pb.tarp_projection(pred, truth, samples=draws)
    pb.tarp_distance(pred, truth, samples=draws)
    return time.perf_counter() - start


def sbi_seconds(theta: torch.Tensor, x: torch.Tensor, draws: int) -> float:
    from sbi.diagnostics import run_tarp
    from sbi.inference import NPE

    prior = torch.distributions.MultivariateNormal(torch.zeros(theta.shape[1]), torch.eye(theta.shape[1]))
    with (
        tempfile.TemporaryDirectory() as logs,
        contextlib.chdir(logs),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        trainer = NPE(prior, density_estimator="mdn", show_progress_bars=False)
        trainer.append_simulations(theta[:TRAINING_ROWS], x[:TRAINING_ROWS]).train(max_num_epochs=5)
    posterior, start = trainer.build_posterior(), time.perf_counter()
    run_tarp(
        theta[TRAINING_ROWS:],
        x[TRAINING_ROWS:],
        posterior,
        num_posterior_samples=draws,
        show_progress_bar=False,
    )
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--parameters", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    theta = rng.normal(size=(TRAINING_ROWS + options.rows, options.parameters))
    x = theta + rng.normal(size=theta.shape)
    ours = probot_seconds(theta, x, options.draws)
    print(f"ProBot, PIT and both TARPs: {ours:.2f} s, peak {peak_megabytes():.0f} MB", flush=True)
    theirs = sbi_seconds(torch.tensor(theta).float(), torch.tensor(x).float(), options.draws)
    print(f"sbi, run_tarp: {theirs:.2f} s ({1000 * theirs / options.rows:.2f} ms a row)")
    print(f"{theirs / ours:.1f} times faster. Targets: at least 20 times, under 1000 MB.")


if __name__ == "__main__":
    main()
