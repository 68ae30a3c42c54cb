"""The test of a profile's intervals: fit again without one depth, and predict it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from probot_lib.arguments import check_whole
from probot_lib.errors import ProBotError
from probot_lib.limits import check_limit
from probot_lib.predictive.prediction import Prediction
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.outlook import Interval, Outlook
from probot_lib.profiles.profile import Profile
from probot_lib.profiles.rows import Columns, Label
from probot_lib.profiles.settings import MAX_PROFILES, ProfileSettings
from probot_lib.profiles.training import OnEpoch, train_profiles

POSITIONS = ("shallowest", "interior", "deepest")


@dataclass(frozen=True, eq=False, repr=False)
class LeftOut:
    """Measurements, each predicted by a fit that saw nothing at its depth.

    Attributes:
        rows: The columns id, position (shallowest, interior or deepest) and value.
    """

    rows: pd.DataFrame
    outlook: Outlook
    name: str

    @property
    def prediction(self) -> Prediction:
        """For `evaluate`, `pit` or `crps`, with `rows["value"]` as the truth."""
        return self.outlook.prediction(self.name)

    def table(self, *, level: float = 0.9, interval: Interval = "predictive") -> pd.DataFrame:
        """`rows`, the columns of `Profile.table`, and whether the interval `covers` the value."""
        table = self.rows.join(self.outlook.table(level, interval))
        return table.assign(covers=table["value"].between(table["lower"], table["upper"]))

    def coverage(self, *, level: float = 0.9, interval: Interval = "predictive") -> pd.DataFrame:
        """The count, the share covered and the median width, by position and for "all"."""
        table = self.table(level=level, interval=interval)
        parts = {position: table[table["position"] == position] for position in POSITIONS} | {"all": table}
        found = {
            name: (len(part), part["covers"].mean(), (part["upper"] - part["lower"]).median())
            for name, part in parts.items()
            if len(part)
        }
        return pd.DataFrame.from_dict(found, orient="index", columns=["count", "coverage", "width"])


def spare_depths(profiles: Mapping[Label, Measurements]) -> list[tuple[Label, float]]:
    """The depths that can be left out, because 2 measurements remain and can reach them."""
    return [
        (label, depth)
        for label, measured in profiles.items()
        for depth in np.unique(measured.depths)
        if len((rest := measured.without(depth)).depths) >= 2 and depth <= rest.reach
    ]


def leave_out(
    profiles: Mapping[Label, Measurements],
    settings: ProfileSettings,
    columns: Columns,
    refits: int | None = None,
    on_epoch: OnEpoch | None = None,
) -> LeftOut:
    """All refits train as one batch."""
    cases = [(label, profiles[label], depth) for label, depth in _chosen(profiles, refits, settings.seed)]
    rests = [whole.without(depth) for _, whole, depth in cases]
    rows, outlooks = [], []
    for (label, whole, depth), rest, learnt in zip(
        cases, rests, train_profiles(rests, settings, on_epoch), strict=True
    ):
        values, refit = whole.values[whole.depths == depth], Profile(rest, settings, columns, *learnt)
        position = POSITIONS[int(depth > rest.depths.min()) + int(depth > rest.depths.max())]
        rows += [(label, position, value) for value in values]
        outlooks.append(refit.outlook(np.full(len(values), depth)))
    return LeftOut(
        pd.DataFrame(rows, columns=["id", "position", "value"]), Outlook.joined(outlooks), columns.value
    )


def _chosen(
    profiles: Mapping[Label, Measurements], refits: int | None, seed: int
) -> list[tuple[Label, float]]:
    if refits is not None:
        check_whole(refits, 1, "number of refits")
    if not (spare := spare_depths(profiles)):
        raise ProBotError("No depth can be left out: that takes a profile with 3 or more measurements.")
    places = np.sort(np.random.default_rng(seed).permutation(len(spare))[:refits])
    check_limit(len(places), MAX_PROFILES, "refits")
    return [spare[place] for place in places]
