"""Time every feature beside a peer or a floor, and rank the cases by their distance from it.

    python benchmarks/speed.py [PATTERN ...] [--out FOLDER] [--again] [--list]

A pattern is a regular expression that picks cases by name. With --out, results and generated inputs are kept,
and a case that has a result is not run again. The cases are in speed_cases/.
"""

import argparse
import json
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from speed_cases import commands, library, toolbox, training_step  # noqa: F401  importing them registers their cases
from speed_cases.case import CASES, Case
from speed_cases.measure import Cost, Result, measure

_TIME_FOR_TEN_TIMES_THE_ROWS = 12
_FLAT = 1.1  # the peaks of one job differ by this much from run to run


def result_of(case: Case, folder: Path, again: bool) -> Result | None:
    """The stored result, or a new one; None if the case fails."""
    file = folder / "results" / (re.sub(r"\W+", "-", case.name) + ".json")
    if again or not file.exists():
        try:
            result = measure(case, folder / "inputs")
        except Exception:
            traceback.print_exc()
            return None
        file.write_text(json.dumps(asdict(result)))
        print(f"{case.name}: {duration(result.ours.wall)}", file=sys.stderr)
    stored = json.loads(file.read_text())
    return Result(Cost(**stored["ours"]), Cost(**stored["floor"]), stored["megabytes"])


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def ranking(results: dict[Case, Result]) -> Iterator[str]:
    yield "| Case | Wall | CPU | Added MB | Beside | Its wall | Times |\n|---|---|---|---|---|---|---|"
    for case, result in sorted(results.items(), key=lambda pair: -pair[1].ratio):
        ours, floor = result.ours, result.floor
        cells = [case.name, duration(ours.wall), duration(ours.cpu), f"{result.megabytes:,.0f}", case.beside]
        yield f"| {' | '.join(cells)} | {duration(floor.wall)} | {result.ratio:.3g} |"


def checks(results: dict[Case, Result]) -> Iterator[tuple[str, float, float]]:
    """What is checked, its value, and the most that it may be."""
    for case, result in results.items():
        for quantity, limit in case.limits.items():
            yield f"{case.name}: {quantity.replace('_', ' ')}", getattr(result, quantity), limit
    for (small, before), (large, after) in pairwise(results.items()):
        if small.series == large.series and large.rows and small.rows and small.rows > 1:
            growth, what = large.rows / small.rows, f"{large.name} over {small.rows:,} rows"
            limit = growth * _TIME_FOR_TEN_TIMES_THE_ROWS / 10
            yield f"{what}: time", after.ours.wall / before.ours.wall, limit
            if small.rows >= large.flat_from:
                yield f"{what}: memory", after.megabytes / before.megabytes, _FLAT


def report(results: dict[Case, Result]) -> None:
    print(*ranking(results), "\n| Check | Value | At most | |\n|---|---|---|---|", sep="\n")
    for what, value, limit in checks(results):
        print(f"| {what} | {value:.3g} | {limit:.4g} | {'met' if value <= limit else 'MISSED'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--out", type=Path, help="takes about 3 GB")
    parser.add_argument("--again", action="store_true", help="also run the cases that have a result")
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    options = parser.parse_args()
    cases = [case for case in CASES if any(re.search(pattern, case.name) for pattern in options.patterns)]
    if not cases:
        parser.error("No case has such a name. --list shows them.")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return
    with TemporaryDirectory() as scratch:
        folder = (options.out or Path(scratch)).resolve()
        for part in ("inputs", "results"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        results = {case: result_of(case, folder, options.again) for case in cases}
    report({case: result for case, result in results.items() if result})
    if failed := [case.name for case, result in results.items() if not result]:
        sys.exit("Failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()
