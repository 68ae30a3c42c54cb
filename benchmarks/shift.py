"""What `adapt` and `transport` recover after known shifts. Coverage is that of the central 90% interval.

python benchmarks/shift.py
"""

import numpy as np
import pandas as pd

import probot_lib as pb

REPEATS = 30
SHIFTS = {
    "none": lambda x, y, rng: y,
    "offset": lambda x, y, rng: y + 1,
    "gain": lambda x, y, rng: 1.3 * y + 0.5,
    "trend": lambda x, y, rng: y + 0.4 * x[:, 2] - 1,
    "bend": lambda x, y, rng: y + 0.5 * x[:, 0] ** 2,
    "noisier": lambda x, y, rng: y + rng.normal(0.5, 0.6, len(y)),
}
POPULATIONS = {"none": (0, 1), "mean + 1 sd": (1, 1), "half as wide": (0, 0.5), "1.5 times as wide": (0, 1.5)}


def draw(rows, shift, rng):
    x = rng.normal(size=(rows, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * (1 + x[:, 2] / 2) + rng.normal(0, 0.1 + 0.1 * np.abs(x[:, 0]))
    return x, shift(x, y, rng)


def scores(pred, y):
    coverage = (np.abs(pred.cdf(y) - 0.5) < 0.45).mean()
    return {
        "|bias|": abs((pred.mean[:, 0] - y).mean()),
        "coverage": coverage,
        "NLL": -pred.log_prob(y).mean(),
    }


def adaptation(rng):
    model = pb.fit(*draw(2000, SHIFTS["none"], rng))
    for name, shift in SHIFTS.items():
        for rows in [0, 10, 50] * REPEATS:
            x, y = draw(300, shift, rng)
            yield {"shift": name, "with": rows, **scores(model.adapt(*draw(rows, shift, rng)).predict(x), y)}


def transport(rng):
    for name, (mean, sd) in [*POPULATIONS.items()] * REPEATS:
        y = rng.normal(mean, sd, 1000)
        old = pb.from_normal((y + rng.normal(size=1000)) / 2, 0.5**0.5)
        yield {"shift": name, "with": "nothing", **scores(old, y)}
        yield {"shift": name, "with": "transport", **scores(pb.transport(old, rng.normal(size=5000)), y)}


if __name__ == "__main__":
    for study in (adaptation, transport):
        records = pd.DataFrame(study(np.random.default_rng(0)))
        print(records.groupby(["shift", "with"], sort=False).mean().round(3), end="\n\n")
