"""Which plots a report holds, and what their captions say."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from probot_lib.diagnostics.blocks import block
from probot_lib.diagnostics.local import LocalPit
from probot_lib.diagnostics.verdict import TARPS
from probot_lib.plots.accuracy import truth_against_prediction
from probot_lib.plots.calibration import pit_histograms, tarp_plots
from probot_lib.plots.corner import corner, pit_corner
from probot_lib.plots.local import MOST_REGIONS, local_pit_plots, miss_maps, reliability_curves
from probot_lib.plots.mosaic import save_png
from probot_lib.plots.spread import sigma_against_error
from probot_lib.plots.training import training_curves

MAX_PANELS = 16
MAX_CORNER = 10
_MAX_DETAILED = 3
_VISIBLE_BAR = 0.1  # in sds of the truths


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    figure: Figure

    def save(self, folder: Path) -> None:
        save_png(self.figure, folder / f"{self.name}.png")


def calibration_plots(pits: pd.DataFrame, tarps: pd.DataFrame, tests: pd.DataFrame) -> Iterator[Plot]:
    """Plot the ranks; `tests` is the KS table."""
    names, note = _worst(tests, MAX_PANELS)
    failed = tests[(tests["test"] == "PIT") & (tests["result"] != "passes")]
    yield Plot(
        "pit",
        "PIT histograms",
        "Flat is right. A U means too narrow, a hump too wide, a slope biased. "
        f"The band holds 99% of a right model's bars.{note}",
        pit_histograms(pits[names], dict(zip(failed["of"], failed["result"], strict=True))),
    )
    yield Plot(
        "tarp",
        "TARP",
        "All targets together: the truth's rank along a random direction, and by distance to a random point. "
        "A right model's whole curve stays inside its band 95% of the time.",
        tarp_plots(tarps[list(TARPS)]),
    )
    names, note = _worst(tests, MAX_CORNER)
    if len(names) > 1:
        yield Plot(
            "pit_corner",
            "PIT corner",
            "Orange cells hold more rows than an even spread would, blue cells fewer. A pattern off the "
            f"diagonal shows that errors go together, which is no fault if the model predicts it.{note}",
            pit_corner(pits[names]),
        )


def prediction_plots(scores: pd.DataFrame, sample: pd.DataFrame, tests: pd.DataFrame) -> Iterator[Plot]:
    """Plot the tables of `score_table` and `sample_table`."""
    names, note = _worst(tests, MAX_PANELS)
    truth, low, median, high = (block(scores, part)[names] for part in ("truth", "q05", "q50", "q95"))
    yield Plot(
        "predictions",
        "Truth against prediction",
        "Medians and 90% intervals for a random choice of rows. About one interval in ten should miss; "
        f"those are orange.{note}",
        truth_against_prediction(truth, low, median, high),
    )
    if ((high - low).median() < _VISIBLE_BAR * truth.std()).any():
        yield Plot(
            "errors",
            "Errors",
            f"The same rows with the truth taken off, since the bars above are too short to see.{note}",
            truth_against_prediction(truth, low, median, high, errors=True),
        )
    names, note = _worst(tests, MAX_CORNER)
    yield Plot(
        "posterior",
        "One prediction in full",
        f"Draws for row {sample['row'].iloc[0]:,} (counting from 0), with its truth in orange.{note}",
        corner(block(sample, "draw")[names], block(sample, "truth").iloc[0]),
    )


def reliability_plots(
    pits: pd.DataFrame, before: pd.DataFrame | None, scores: pd.DataFrame, tests: pd.DataFrame
) -> Iterator[Plot]:
    """Plot promise against outcome, for quantiles and for sds."""
    names, note = _worst(tests, _MAX_DETAILED)
    colours = (
        "" if before is None else " Orange is before the recalibration and blue after, on the same rows."
    )
    yield Plot(
        "reliability",
        "Reliability curves",
        "The share of truths below each quantile. A right model's whole curve stays inside the band 95% of "
        f"the time.{colours}{note}",
        reliability_curves(pits[names], before),
    )
    truth, mean, sd = (block(scores, part)[names] for part in ("truth", "mean", "sd"))
    yield Plot(
        "sigma",
        "Predicted sigma against realised error",
        "Dots are single rows; under a right normal they average 0.8 sd. Orange is the RMSE of rows with a "
        f"like sd, which should follow the dashed line.{note}",
        sigma_against_error(sd, truth - mean),
    )


def local_plots(local: LocalPit, inputs: pd.DataFrame | None, scores: pd.DataFrame) -> Iterator[Plot]:
    """Plot the targets that are worst in some region."""
    ranked = list(dict.fromkeys(local.ranked["target"]))
    names = [name for name in local.pits if name in ranked[:_MAX_DETAILED]]
    note = f" Shown: the {len(names)} worst of {len(ranked):,} targets." if len(ranked) > len(names) else ""
    trails = "" if local.before is None else " Grey trails start at the coverage before the recalibration."
    yield Plot(
        "local_pit",
        "Calibration by region",
        f"PIT densities, reliability curves and coverage in up to {MOST_REGIONS} regions, and in black over "
        f"all rows. The band is for the smallest region.{trails}{note}",
        local_pit_plots(local, names),
    )
    numbers = (scores[[]] if inputs is None else inputs).select_dtypes("number").astype(float)
    if numbers.shape[1] == 1:
        numbers = numbers.assign(**{f"predicted {names[0]}": block(scores, "mean")[names[0]].to_numpy()})
    if numbers.shape[1]:
        yield Plot(
            "misses",
            "Hits and misses",
            "Orange truths lie outside their 90% interval, and should be spread as the blue ones are. "
            f"The axes are the inputs along which they are least so.{note}",
            miss_maps(local.pits[names], numbers),
        )


def data_plot(scores: pd.DataFrame, inputs: pd.DataFrame | None, tests: pd.DataFrame) -> Plot:
    """Plot the truths, after as many of the numeric inputs as there is room for."""
    names, note = _worst(tests, MAX_CORNER)
    table = block(scores, "truth")[names]
    if inputs is not None:
        numbers = inputs.select_dtypes("number").drop(columns=names, errors="ignore").astype(float)
        shown = numbers.iloc[:, : MAX_CORNER - len(names)].reset_index(drop=True).rename(columns=str)
        table = pd.concat([shown, table], axis=1)
        note += f" Inputs come first: {shown.shape[1]} of {inputs.shape[1]:,}." if shown.shape[1] else ""
    return Plot("data", "The data", f"The rows that were tested.{note}", corner(table))


def training_plot(history: pd.DataFrame) -> Plot:
    return Plot("training", "Training curves", "A line for each member.", training_curves(history))


def _worst(tests: pd.DataFrame, room: int) -> tuple[list[str], str]:
    """The targets to show, in their own order, and a sentence if that is not all of them."""
    pits = tests[tests["test"] == "PIT"]
    shown = pits.sort_values(["p_all", "coverage_error"], ascending=[True, False])[:room].sort_index()
    note = f" Shown: the {room} least well calibrated of {len(pits):,} targets." if len(pits) > room else ""
    return list(shown["of"]), note
