"""The PIT within regions of the inputs: a model can pass overall and be wrong everywhere."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Table
from probot_lib.diagnostics.faults import WRONG_SHAPE, measure_fault
from probot_lib.diagnostics.parts import pit_table
from probot_lib.diagnostics.regions import FEWEST_ROWS, Regions, find_regions
from probot_lib.errors import ProBotError
from probot_lib.predictive.prediction import Prediction
from probot_lib.scores.uniformity import LEVEL, TESTS_PER_COLUMN, central_levels, uniformity

FALSE_ALARMS = 0.01  # over all regions and targets together
TOLERANCE = 0.05  # the coverage error from which a local fault matters


def local_pit(
    pred: Prediction,
    y: Table,
    x: Table | None = None,
    *,
    group: Any = None,
    clusters: int = 6,
    neighbours: float = 0.2,
    seed: int | None = 0,
) -> "LocalPit":
    """Test the PIT near each of `clusters` k-means centres of `x`, and within each label of `group`.

    Args:
        group: The name of a column of `x`, or a label for each row.
        neighbours: The share of the rows in each neighbourhood. Neighbourhoods may overlap.
    """
    pits = pit_table(pred, y, seed=seed)
    local = LocalPit(pits, find_regions(pits, x, group, clusters=clusters, neighbours=neighbours, seed=seed))
    if local.table.empty:
        raise ProBotError(f"No region has {FEWEST_ROWS} truths. Give x or a group, and more rows.")
    return local


@dataclass(frozen=True, eq=False, repr=False)
class LocalPit:
    """PIT values, the rows of each region, and optionally the PIT values `before` a recalibration."""

    pits: pd.DataFrame
    regions: Regions
    before: pd.DataFrame | None = None

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each region and target. Bonferroni's rule gives `p_all`, so overlaps do no harm."""
        pairs = [(region, target) for region in self.regions for target in self.pits]
        ranks = {pair: found for pair in pairs if len(found := self.ranks(*pair)) >= FEWEST_ROWS}
        return pd.DataFrame(self._test(*pair, found, len(ranks)) for pair, found in ranks.items())

    @property
    def calibrated(self) -> bool:
        """Whether every region passes."""
        return bool((self.table["result"] == "passes").all())

    @property
    def matters(self) -> bool:
        """Whether some region fails by enough to matter."""
        return not self.calibrated and bool(self.ranked["coverage_error"].iloc[0] >= TOLERANCE)

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The table with the worst failure first."""
        passes = self.table["result"] == "passes"
        return self.table.iloc[np.lexsort([-self.table["coverage_error"], passes])]

    @property
    def metrics(self) -> dict[str, float]:
        return {
            "local_coverage_min": self.table["coverage"].min(),
            "local_coverage_max": self.table["coverage"].max(),
            "local_coverage_error": self.table["coverage_error"].max(),
            "local_p_value": self.table["p_all"].min(),
        }

    @property
    def sentence(self) -> str:
        failed, count = self.ranked[self.ranked["result"] != "passes"], self.table["region"].nunique()
        if failed.empty:
            return f"No test finds a fault in any of {count} regions of the inputs."
        worst = failed.iloc[0]
        fault = worst["result"].replace(WRONG_SHAPE, f"of the {WRONG_SHAPE}")
        return (
            f"{failed['region'].nunique()} of {count} regions of the inputs fail. In the worst "
            f"({worst['region']}), {worst['target']} is {fault}: its coverage is off by up to "
            f"{100 * worst['coverage_error']:.1f} points, and its 90% intervals hold {worst['coverage']:.1%}."
        )

    def ranks(self, region: str, target: str) -> np.ndarray:
        values = self.pits[target].to_numpy()[self.regions[region]]
        return values[~np.isnan(values)]

    def __repr__(self) -> str:
        return f"{self.sentence}\n\n{self.table.to_string(index=False, max_rows=30, float_format='%.3f')}"

    def _test(self, region: str, target: str, ranks: np.ndarray, count: int) -> dict[str, Any]:
        test, row = uniformity(ranks), {"region": region, "target": target, "rows": len(ranks)}
        p_all = min(1.0, test.p_value * TESTS_PER_COLUMN * count)
        if self.before is not None:
            row["coverage_before"] = coverage(self.before[target].iloc[self.regions[region]])
        result = "passes" if p_all >= FALSE_ALARMS else " and ".join(measure_fault(ranks, 0 * ranks).kinds)
        measures = {"coverage": test.coverage, "ks": test.ks, "coverage_error": test.coverage_error}
        return row | measures | {"p_all": p_all, "result": result}


def coverage(ranks: pd.Series) -> float:
    """The share of the truths inside their central 90% interval."""
    return float((central_levels(ranks.dropna()) <= LEVEL).mean())
