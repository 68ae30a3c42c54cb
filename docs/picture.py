"""Draw the README's picture from a run of the two-moons example:

probot run two-moons -o moons
python docs/picture.py moons/pair.zip docs/two-moons.png
"""

import sys

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import probot_lib as pb
from probot_lib.plots.mosaic import BAND, BLUE, INK, ORANGE, SOFT
from probot_lib.simulators.examples.two_moons import simulate

DRAWS, TEST_ROWS = 5000, 2000
THETA, OBSERVED = [0.25, 0.25], [0.0, 0.0]  # those parameters can give that observation
STYLE = {
    "font.size": 10.5,
    "text.color": INK,
    "axes.edgecolor": SOFT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11.5,
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
}


def emulator(axes: Axes, pair: pb.Pair, rng: np.random.Generator) -> None:
    emulated = pair.forward.predict([THETA]).sample(DRAWS)[:, 0]
    axes.plot(*emulated.T, ".", color=BLUE, ms=2, alpha=0.35, mew=0)
    axes.plot(*simulate(np.tile(THETA, (60, 1)), rng).T, "o", color=ORANGE, ms=3.5, mec="white", mew=0.4)
    _legend(axes, {"emulator": BLUE, "simulator": ORANGE})
    axes.set(title="Forward: an emulator", xlabel="$x_1$", ylabel="$x_2$")
    axes.set(xlim=(-0.26, 0.04), ylim=(-0.15, 0.15), xticks=[-0.2, -0.1, 0], yticks=[-0.1, 0, 0.1])


def posterior(axes: Axes, pair: pb.Pair) -> None:
    axes.plot(*pair.posterior(OBSERVED).sample(DRAWS)[:, 0].T, ".", color=BLUE, ms=2, alpha=0.35, mew=0)
    _legend(axes, {"given $x$ = (0, 0)": BLUE})
    axes.set(title="Inverse: a posterior", xlabel=r"$\theta_1$", ylabel=r"$\theta_2$")
    axes.set(xlim=(-0.4, 0.4), ylim=(-0.4, 0.4), xticks=[-0.3, 0, 0.3], yticks=[-0.3, 0, 0.3])


def coverage(axes: Axes, pair: pb.Pair, rng: np.random.Generator) -> None:
    theta = rng.uniform(-1, 1, (TEST_ROWS, 2))
    data = simulate(theta, rng)
    levels, band = np.linspace(0, 1, 101), 1.36 / TEST_ROWS**0.5  # holds a right model's curve 19 times in 20
    axes.fill_between(levels, levels - band, levels + band, color=BAND, lw=0, label="a right model")
    for name, pred, truth, colour in [
        ("forward", pair.forward.predict(theta), data, ORANGE),
        ("inverse", pair.inverse.predict(data), theta, BLUE),
    ]:
        ranks = pb.tarp_distance(pred, truth)
        axes.plot(levels, (ranks[:, None] <= levels).mean(0), color=colour, lw=1.3, label=name)
    axes.legend(loc="upper left", handlelength=1.2, handletextpad=0.5)
    axes.set(title="Tested on unseen rows", xlabel="promised coverage", ylabel="observed coverage")
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])


def _legend(axes: Axes, colours: dict[str, str]) -> None:
    for label, colour in colours.items():
        axes.plot([], "o", color=colour, ms=5, label=label)
    axes.legend(loc="upper left", handlelength=1)


def draw(pair: pb.Pair, path: str) -> None:
    rng = np.random.default_rng(1)
    with rc_context(STYLE):
        figure = Figure(figsize=(10.4, 3.4), dpi=130, layout="constrained")
        left, middle, right = figure.subplots(1, 3, subplot_kw={"box_aspect": 1})
        emulator(left, pair, rng)
        posterior(middle, pair)
        coverage(right, pair, rng)
        figure.savefig(path, bbox_inches="tight", pad_inches=0.12, pil_kwargs={"optimize": True})


if __name__ == "__main__":
    draw(pb.load_pair(sys.argv[1]), sys.argv[2])
