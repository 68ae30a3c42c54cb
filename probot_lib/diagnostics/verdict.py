"""One decision from all the calibration tests, at one false-alarm rate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from probot_lib.diagnostics.blocks import block
from probot_lib.diagnostics.dependence import Dependence, worst_dependence
from probot_lib.diagnostics.faults import Fault, measure_fault
from probot_lib.scores.uniformity import TESTS_PER_COLUMN, Uniformity, ks_band, uniformity

FALSE_ALARMS = 0.05  # over all tests together
TOLERANCE = 0.03  # the coverage error from which a fault matters
MIN_ROWS = 50  # under this, finding no fault says nothing
TARPS = ("projection", "distance")

Status = Literal["calibrated", "slightly off", "miscalibrated", "too few rows"]
Test = Uniformity | Dependence


@dataclass(frozen=True)
class Verdict:
    """The tests of one prediction, combined by Bonferroni's rule, which holds however they are correlated.

    Attributes:
        targets: The PIT test of each target that has a truth.
        faults: The bias and width of each of those targets.
        tarps: The tests of the "projection" and "distance" ranks.
        dependence: The test of pairs of targets, if there are any.
    """

    targets: dict[str, Uniformity]
    faults: dict[str, Fault]
    tarps: dict[str, Uniformity]
    dependence: Dependence | None

    @property
    def tests(self) -> list[Test]:
        return [*self.targets.values(), *self.tarps.values(), *filter(None, [self.dependence])]

    def adjusted(self, test: Test) -> float:
        """Return a test's p-value, allowing for all the others."""
        return min(1.0, test.p_value * self._test_count)

    def fails(self, test: Test) -> bool:
        return self.adjusted(test) < FALSE_ALARMS

    @property
    def p_value(self) -> float:
        return min(map(self.adjusted, self.tests))

    @property
    def rows(self) -> int:
        """The rows that have any truth."""
        return self.tarps["distance"].rows

    @property
    def coverage_error(self) -> float:
        """The largest coverage error among the tests that fail, or 0: the others' may be chance alone."""
        return max((test.coverage_error for test in self.tests if self.fails(test)), default=0.0)

    @property
    def resolution(self) -> float:
        """The coverage error that could go unnoticed in the scarcest target that has enough rows."""
        return ks_band(min(self._ample_rows, default=1), FALSE_ALARMS / self._test_count)

    @property
    def status(self) -> Status:
        if self.p_value < FALSE_ALARMS:
            return "miscalibrated" if self.coverage_error >= TOLERANCE else "slightly off"
        return "calibrated" if self._ample_rows else "too few rows"

    @property
    def _ample_rows(self) -> list[int]:
        return [test.rows for test in self.targets.values() if test.rows >= MIN_ROWS]

    @property
    def _test_count(self) -> int:
        return TESTS_PER_COLUMN * (len(self.targets) + len(self.tarps)) + (self.dependence is not None)


def judge(pits: pd.DataFrame, tarps: pd.DataFrame, residuals: pd.DataFrame) -> Verdict:
    """Test the tables of `pit_table` and `tarp_table`; `residuals` is (truth - mean) / sd."""
    targets, faults = {}, {}
    for name in pits:
        pit = pits[name].to_numpy()
        if (seen := ~np.isnan(pit)).any():
            targets[name] = uniformity(pit[seen])
            faults[name] = measure_fault(pit[seen], residuals[name].to_numpy()[seen])
    return Verdict(
        targets,
        faults,
        tarps={name: uniformity(tarps[name].dropna().to_numpy()) for name in TARPS},
        dependence=worst_dependence(block(tarps, "truth_side"), block(tarps, "draw_side")),
    )
