"""A table of truths and predictions from any tool, in the layout that `probot predict` writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from probot_lib.columns.matching import as_matrix, match
from probot_lib.errors import ProBotError
from probot_lib.predictive.external import from_normal, from_quantiles, from_samples
from probot_lib.predictive.prediction import Prediction

Form = Literal["samples", "quantiles", "normal"]
_STATISTIC = re.compile(r"(.+)_(mean|sd|q\d{2,}|sample\d+)")
_AMPLE_DRAWS, _AMPLE_QUANTILES = 19, 5
_LAYOUT = (
    "For a target y, give its truth in a column y, and its prediction in y_mean and y_sd, or in quantiles "
    "such as y_q05 and y_q95, or in draws y_sample0, y_sample1, …"
)


@dataclass(frozen=True)
class Layout:
    """The columns `<target>_<statistic>` that hold a prediction."""

    targets: list[str]
    form: Form
    statistics: list[str]

    @classmethod
    def find(
        cls, columns: Sequence[str], targets: Sequence[str] | None = None, form: Form | None = None
    ) -> "Layout":
        """By default, every target that has a truth, in the richest form that they all have."""
        offered: dict[str, set[str]] = {}
        for found in filter(None, map(_STATISTIC.fullmatch, columns)):
            offered.setdefault(found[1], set()).add(found[2])
        targets = list(targets or [name for name in offered if name in columns])
        if not targets:
            raise ProBotError(f"No column of truths has a prediction beside it. {_LAYOUT}")
        shared = sorted(set.intersection(*(offered.get(name, set()) for name in targets)))
        forms: dict[Form, list[str]] = {
            "samples": [name for name in shared if name.startswith("sample")],
            "quantiles": [name for name in shared if name.startswith("q")],
            "normal": [name for name in shared if name in ("mean", "sd")],
        }
        ample = {"samples": _AMPLE_DRAWS, "quantiles": _AMPLE_QUANTILES, "normal": 2}
        form = form or max(forms, key=lambda form: (len(forms[form]) >= ample[form], len(forms[form]) >= 2))
        if len(forms[form]) < 2:
            raise ProBotError(f"The table has no prediction of {', '.join(targets)} in one form. {_LAYOUT}")
        return cls(targets, form, forms[form])

    @property
    def columns(self) -> list[str]:
        return [f"{name}_{statistic}" for statistic in self.statistics for name in self.targets]

    def __str__(self) -> str:
        return (
            "normals, from means and sds"
            if self.form == "normal"
            else f"{len(self.statistics):,} {self.form} a row"
        )

    def read(self, table: pd.DataFrame) -> Prediction:
        values = as_matrix(match(table, self.columns)).reshape(len(table), -1, len(self.targets))
        values = np.swapaxes(values, 0, 1)
        if self.form == "samples":
            return from_samples(values, names=self.targets)
        if self.form == "normal":
            return from_normal(*values, names=self.targets)
        return from_quantiles(
            values, [float(f"0.{name[1:]}") for name in self.statistics], names=self.targets
        )
