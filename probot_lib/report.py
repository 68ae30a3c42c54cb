"""`evaluate` and its report."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Table, as_frame
from probot_lib.diagnostics import display, wording
from probot_lib.diagnostics.blocks import block
from probot_lib.diagnostics.gain import Gain, crps_gain, nll_gain
from probot_lib.diagnostics.local import LocalPit, coverage
from probot_lib.diagnostics.metrics import ks_table, summarise, target_scores
from probot_lib.diagnostics.page import FINDINGS, write_page
from probot_lib.diagnostics.parts import pit_table, sample_table, score_table, tarp_table
from probot_lib.diagnostics.regions import Regions, find_regions
from probot_lib.diagnostics.verdict import Verdict, judge
from probot_lib.errors import ProBotError, listing
from probot_lib.predictive.prediction import Prediction
from probot_lib.scores.uniformity import ks_distance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from probot_lib.plots.gallery import Plot

_LISTED_REGIONS = 60


def evaluate(
    pred: Prediction,
    y: Table,
    *,
    seed: int | None = 0,
    samples: int = 1000,
    history: pd.DataFrame | None = None,
    x: Table | None = None,
    group: Any = None,
    before: Prediction | None = None,
) -> "Report":
    """Test whether a prediction's uncertainty can be trusted, on rows that the model has never seen.

    Args:
        pred: N predictions.
        y: Their truths; NaN where a target was not observed.
        seed: Fixes the draws, directions and reference points.
        samples: Draws a row for TARP.
        history: The model's `history`, to add its training curves to the plots.
        x: The rows' inputs, to test each region of them too.
        group: The name of a column of `x`, or a label for each row, to test each label too.
        before: The same rows' prediction before a recalibration, to show beside this one.
    """
    if not isinstance(pred, Prediction):
        raise ProBotError(
            f"Expected a prediction, but got a {type(pred).__name__}. Pass model.predict(x), "
            "from_samples(draws) or from_normal(mean, sd)."
        )
    tarps = tarp_table(pred, y, seed=seed, samples=samples)
    scores, sample = score_table(pred, y, seed=seed), sample_table(pred, y, seed=seed)
    pits, inputs = pit_table(pred, y, seed=seed), None if x is None else as_frame(x, "x")
    earlier = None if before is None else pit_table(before, y, seed=seed)
    return Report(
        scores, sample, pits, tarps, history, inputs, find_regions(pits, inputs, group, seed=seed), earlier
    )


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The verdict, metrics and plots that follow from the tables of `probot_lib.diagnostics.parts`.

    `history` adds training curves, and `inputs` (of the same rows) adds its numbers to the plot of the data.
    `regions` adds the local tests, and `before` holds the PIT values before a recalibration.
    """

    scores: pd.DataFrame
    sample: pd.DataFrame
    pits: pd.DataFrame
    tarps: pd.DataFrame
    history: pd.DataFrame | None = None
    inputs: pd.DataFrame | None = None
    regions: Regions = field(default_factory=dict)
    before: pd.DataFrame | None = None

    @cached_property
    def local(self) -> LocalPit | None:
        """The tests by region, if any region has enough truths. They have no part in `status`."""
        local = LocalPit(self.pits, self.regions, self.before)
        return None if local.table.empty else local

    @cached_property
    def verdict(self) -> Verdict:
        truth, mean, sd = (block(self.scores, part) for part in ("truth", "mean", "sd"))
        return judge(self.pits, self.tarps, (truth - mean) / sd)

    @property
    def status(self) -> str:
        """One of "calibrated", "slightly off", "miscalibrated" and "too few rows"."""
        return self.verdict.status

    @property
    def calibrated(self) -> bool:
        """Whether no test finds a fault, given enough rows to look for one."""
        return self.status == "calibrated"

    @property
    def informative(self) -> bool:
        """Whether the model clearly beats a baseline that sees no input."""
        return any(gain.informative for gain in self._gains)

    @property
    def headline(self) -> str:
        return wording.headline(
            self.verdict, self._gains, locally_off=bool(self.local and self.local.matters)
        )

    @cached_property
    def metrics(self) -> dict[str, float]:
        metrics = summarise(self.scores, self.targets, self.verdict)
        if self.before is not None:
            columns = [self.before[name].dropna() for name in self.verdict.targets]
            metrics["coverage_before"] = coverage(pd.concat(columns))
            metrics["pit_ks_max_before"] = max(ks_distance(column.to_numpy()) for column in columns)
        return metrics | (self.local.metrics if self.local else {})

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The scores of each target."""
        return target_scores(self.scores, list(self.verdict.targets))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The KS table."""
        return ks_table(self.verdict)

    def __repr__(self) -> str:
        return display.as_text(self._findings())

    def figures(self) -> dict[str, "Figure"]:
        """The plots by name, as Matplotlib figures."""
        return {plot.name: plot.figure for plot in self._plots()}

    def save(self, folder: str | Path, *, facts: Mapping[str, Any] | None = None) -> Path:
        """Write the metrics, the findings, the plots and a page of them all; return the page's path."""
        folder, captions = Path(folder).expanduser(), {}
        folder.mkdir(parents=True, exist_ok=True)
        for plot in self._plots():
            plot.save(folder)
            captions[plot.name] = {"title": plot.title, "caption": plot.caption}
        findings = self._findings() | {"plots": captions}
        for name, content in (("metrics.json", self.metrics), (FINDINGS, findings)):
            (folder / name).write_text(json.dumps(content, indent=1), encoding="utf-8")
        return write_page(folder / "report.html", {"": folder}, facts=facts)

    @cached_property
    def _gains(self) -> list[Gain]:
        return [gain for gain in (nll_gain(self.scores), crps_gain(self.scores)) if gain]

    def _plots(self) -> Iterator["Plot"]:
        from probot_lib.plots import gallery  # Matplotlib is slow to import

        yield from gallery.calibration_plots(self.pits, self.tarps, self.tests)
        yield from gallery.reliability_plots(self.pits, self.before, self.scores, self.tests)
        if self.local:
            yield from gallery.local_plots(self.local, self.inputs, self.scores)
        yield from gallery.prediction_plots(self.scores, self.sample, self.tests)
        yield gallery.data_plot(self.scores, self.inputs, self.tests)
        if self.history is not None and len(self.history):
            yield gallery.training_plot(self.history)

    def _findings(self) -> dict[str, Any]:
        return {
            "headline": self.headline,
            "status": self.status,
            "calibrated": self.calibrated,
            "informative": self.informative,
            "sentences": [*wording.explain(self.verdict, self._gains), *self._additions(), *self._remarks()],
            "metrics": self.metrics,
            "summary": display.labelled_metrics(self.metrics),
            "tests": display.records(self.tests),
            "targets": display.records(self.targets.rename_axis("target").reset_index()),
            "regions": display.records(self.local.ranked[:_LISTED_REGIONS]) if self.local else [],
        }

    def _additions(self) -> Iterator[str]:
        if self.local:
            yield self.local.sentence
        if self.before is not None:
            yield wording.change(self.metrics)

    def _remarks(self) -> list[str]:
        """What was not tested, and why."""
        truth, answered = block(self.scores, "truth"), self.scores["answered"]
        counts = {
            "Rows left out because the model gave no answer": (~answered).sum(),
            "Rows left out for lack of a truth": (answered & truth.isna().all(axis=1)).sum(),
            "Rows tested although outside what the model was trained on": (
                answered & self.scores["outside"]
            ).sum(),
            "Rows whose truth the model holds impossible": np.isposinf(self.scores["nll"]).sum(),
        }
        signed = self.targets.index[self.targets.filter(["mdsa"]).isna().any(axis=1)]
        names = {
            "Not always positive, so not in MdSA and SSPB": list(signed),
            "Constant, so not tested": [name for name in truth if name not in self.pits],
            "Never observed, so not tested": [name for name in self.pits if name not in self.verdict.targets],
        }
        return [f"{what}: {count:,}." for what, count in counts.items() if count] + [
            f"{what}: {listing(listed)}." for what, listed in names.items() if listed
        ]
