"""What depth profiles cost in a batch, and how often their intervals hold a horizon that was left out.

    python benchmarks/profiles.py DATA/field                  # holds soil_horizons.csv
    python benchmarks/profiles.py DATA/field --parts cost
    python benchmarks/profiles.py DATA/field --parts coverage --columns CEC7 --depth hzn_top

"One profile" is the first with the median number of horizons. Times are CPU seconds, the least of --repeats.
The made-up tables have 4 to 9 random depths a profile, and show how the default fares away from soil.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import probot_lib as pb

ID = "pedon_key"
MEASURED = ["nh4_sum_bases", "ex_acid", "CEC8.2", "CEC7", "bs_8.2", "bs_7"]
MADE_UP = {
    "noisy decay": lambda z, rng: 20 * np.exp(-z / rng.uniform(15, 60)) + rng.normal(0, 1, len(z)),
    "clean decay": lambda z, rng: 20 * np.exp(-z / rng.uniform(15, 60)) + rng.normal(0, 0.1, len(z)),
    "random walk": lambda z, rng: rng.normal(0, np.sqrt(np.diff(z, prepend=0))).cumsum(),
    "pure noise": lambda z, rng: rng.normal(0, 1, len(z)),
}


def seconds(table, repeats, **options):
    def once():
        started = time.process_time()
        pb.fit_profiles(table, id=ID, **options)
        return time.process_time() - started

    return min(once() for _ in range(repeats))


def cost(soil, depth, value, repeats):
    sizes = soil.dropna(subset=[*depth, value]).groupby(ID, sort=False).size()
    one = soil[soil[ID] == (sizes - sizes.median()).abs().idxmin()]
    options = {"depth": depth, "value": value}
    seconds(one, 1, epochs=5, **options)  # imports
    single, five = (seconds(one, repeats, members=members, **options) for members in (1, 5))
    whole = seconds(soil, repeats, **options)
    print(f"one profile of {len(one)} horizons: 1 member {single:.2f} s, 5 members {five:.2f} s")
    print(f"all {len(sizes)} profiles ({(sizes < 2).sum()} skipped for having one horizon): {whole:.1f} s")
    print(f"5 members / 1 member: {five / single:.2f} (target 1.5)")
    print(f"all profiles / one:   {whole / five:.1f} (target 15)\n", flush=True)


def coverage(table, depth, value, refits):
    left_out = pb.fit_profiles(table, depth=depth, value=value, id=ID).left_out(refits)
    by_position = left_out.coverage()["coverage"]
    row = {"count": len(left_out.rows), "90%": by_position.pop("all"), **by_position}
    row |= {f"{level:.0%}": left_out.table(level=level)["covers"].mean() for level in (0.5, 0.8, 0.95)}
    row |= {f"90% {kind}": left_out.table(interval=kind)["covers"].mean() for kind in ("t", "quantile")}
    return row


def made_up(curve, name):
    rng = np.random.default_rng(1)
    depths = [np.sort(rng.uniform(0, 150, rng.integers(4, 10))) for _ in range(30)]
    return pd.concat(pd.DataFrame({ID: i, "z": z, name: curve(z, rng)}) for i, z in enumerate(depths))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parts = ["cost", "coverage", "made-up"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--columns", nargs="+", default=MEASURED)
    parser.add_argument("--depth", nargs="+", default=["hzn_top", "hzn_bot"])
    parser.add_argument("--refits", type=int, help="horizons to leave out; all by default")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    soil, rows = pd.read_csv(options.data / "soil_horizons.csv"), {}
    if "cost" in options.parts:
        cost(soil, options.depth, options.columns[0], options.repeats)
    if "coverage" in options.parts:
        rows |= {name: coverage(soil, options.depth, name, options.refits) for name in options.columns}
    if "made-up" in options.parts:
        rows |= {name: coverage(made_up(f, name), "z", name, options.refits) for name, f in MADE_UP.items()}
    if rows:
        print("Share of left-out values inside the interval")
        print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())


if __name__ == "__main__":
    main()
