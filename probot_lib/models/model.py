"""A trained model: column transforms, networks and any repair."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from probot_lib.arguments import check_choice
from probot_lib.calibration import conformal, recalibration
from probot_lib.calibration.novelty import Novelty
from probot_lib.columns.boxes import Box, in_any_box
from probot_lib.columns.matching import Flags, Table, as_frame, match
from probot_lib.columns.scalers import Scalers
from probot_lib.models import adaptation
from probot_lib.models.head import Head
from probot_lib.models.target_map import TargetMap
from probot_lib.predictive.deferred import Deferred, held_if_small
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.local_map import LocalMap
from probot_lib.predictive.prediction import Prediction
from probot_lib.settings import ModelSettings
from probot_lib.shift.label_shift import LabelShift
from probot_lib.shift.linear_head import LinearHead

Repair = recalibration.Repair | LinearHead | LabelShift
Space = Literal["inputs", "hidden"]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Maps inputs to a `Prediction` in the user's units.

    Attributes:
        settings: As trained, with every automatic choice filled in.
        history: One row for each epoch and member.
        notes: The choices that were made along the way.
        excluded: Regions of the inputs where the simulator failed.
        repairs: Recalibrations and corrections for shift, in the order that they apply.
        ordinary: What ordinary rows look like, and the thresholds past which a row is outside.
        regions: What `conformalize` found, by the labels of the column `region_group` if there is one.
    """

    scalers: Scalers
    settings: ModelSettings
    network: Head
    target_map: TargetMap
    history: pd.DataFrame
    notes: dict[str, Any] = field(default_factory=dict)
    excluded: Sequence[Box] = ()
    repairs: Sequence[Repair] = ()
    ordinary: Novelty = Novelty()
    regions: conformal.Conformal | None = None
    region_group: str | None = None

    @property
    def inputs(self) -> list[str]:
        """The columns that `predict` needs."""
        return [column.name for column in self.scalers.inputs]

    @property
    def targets(self) -> list[str]:
        return [target.name for target in self.scalers.targets]

    def __repr__(self) -> str:
        return f"<Model of {', '.join(self.targets)} given {', '.join(self.inputs)}>"

    def predict(self, x: Table) -> Prediction:
        """One distribution for each row of `x`; after `conformalize`, with its region."""
        features, answered, outside = self.scalers.encode(x)
        source = held_if_small(Deferred(self.distribution, torch.from_numpy(features), self._row_size))
        constant = ~np.array(self.target_map.varies)
        pred = Prediction(source, self.targets, answered, outside, constant, self.target_map.recording)
        outside |= self.ordinary.flagged(features, pred)  # `pred` holds this very array
        if self.excluded:
            outside |= self.is_excluded(x)
        if self.regions is None:
            return pred
        has_group = self.region_group in self.inputs or self.region_group in as_frame(x, "x")
        return self.regions.apply(pred, self._column(x, self.region_group) if has_group else None)

    def recalibrate(
        self,
        x: Table,
        y: Table,
        *,
        method: recalibration.Method = "local",
        neighbours: float | None = None,
        space: Space = "inputs",
        weights: ArrayLike | None = None,
        seed: int = 0,
    ) -> "Model":
        """A copy whose quantiles are moved to where these rows, which training never saw, say they belong.

        Conformal regions that were made before are dropped, since their guarantee would not hold.

        Args:
            neighbours: The share of the rows that mends each new one. By default it is chosen.
            space: Seek neighbours in the "inputs", or in the last "hidden" layer.
        """
        points = self._points(torch.from_numpy(self.scalers.encode(x)[0]), space)
        options: dict[str, Any] = {"neighbours": neighbours, "weights": weights, "seed": seed, "space": space}
        repair = recalibration.fit_repair(self.predict(x), y, points, method, **options)
        earlier = self.notes.get("calibration") if self.repairs else None
        steps = filter(None, [earlier, f"{recalibration.describe(repair)}."])
        return self.with_repair(repair, calibration=" Then: ".join(steps))

    def adapt(self, x: Table, y: Table, *, seed: int = 0) -> "Model":
        """A copy for a new source, corrected by a Bayesian linear head on a few labelled rows from it.

        Call it again as more rows come: the batches add up. Conformal regions are dropped.
        """
        return adaptation.adapt(self, x, y, seed=seed)

    def transport(self, x: Table, source: Table | Prediction, *, strength: float = 1.0) -> "Model":
        """A copy for the population of these unlabelled rows. See `probot_lib.transport`."""
        return adaptation.transport(self, x, source, strength=strength)

    def conformalize(
        self,
        x: Table,
        y: Table,
        *,
        level: float = 0.9,
        method: conformal.Method = "normalised",
        group: str | None = None,
        joint: bool = True,
    ) -> "Model":
        """A copy whose predictions have `lower`, `upper` and `contains`. See `probot_lib.conformalize`.

        Args:
            group: A column of `x`. The level then holds within each of its labels.
        """
        options: dict[str, Any] = {"level": level, "method": method, "joint": joint}
        regions = conformal.conformalize(self.predict(x), y, groups=self._column(x, group), **options)
        return replace(self, regions=regions, region_group=group)

    def novelty(self, x: Table, y: Table | None = None) -> pd.DataFrame:
        """A column for each out-of-distribution score; higher is more unusual. `y` adds typicality."""
        return self.ordinary.scores(self.scalers.encode(x)[0], self.predict(x), y)

    def flagging(
        self,
        x: Table,
        y: Table | None = None,
        *,
        by: Sequence[str] = ("distance",),
        false_alarms: float = 0.005,
    ) -> "Model":
        """A copy with a threshold for every score, from ordinary rows that training never saw.

        Args:
            by: The scores that feed `outside`.
            false_alarms: The share of ordinary rows that may pass each threshold.
        """
        flags = [by] if isinstance(by, str) else by
        return replace(self, ordinary=self.ordinary.with_thresholds(self.novelty(x, y), flags, false_alarms))

    def excluding(self, boxes: Sequence[Box]) -> "Model":
        """A copy that flags inputs inside any of the boxes as outside."""
        for name in {name for box in boxes for name in box}:
            check_choice(name, self.scalers.offered, "input")
        plain = [{name: (float(low), float(high)) for name, (low, high) in box.items()} for box in boxes]
        return replace(self, excluded=plain)

    def is_excluded(self, x: Table) -> Flags:
        """The rows that lie where the simulator failed."""
        return in_any_box(self.scalers.select(x), self.excluded)

    def with_repair(self, repair: Repair, **notes: str) -> "Model":
        """A copy with one more repair. Conformal regions are dropped, since their guarantee would lapse."""
        repairs = [*self.repairs, repair]
        return replace(self, repairs=repairs, notes=self.notes | notes, regions=None, region_group=None)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all."""
        from probot_lib.models.file import save

        save(self, path)

    @torch.no_grad()
    def distribution(self, features: Tensor) -> Distribution:
        """For inputs that `scalers` has encoded."""
        logged = [warp.log for warp in self.target_map.warps]
        residuals = self.network.tamed(self.network.predict(features), logged)
        distribution = self.target_map.restore(features, residuals)
        for repair in self.repairs:
            match repair:
                case LinearHead():
                    distribution = repair.apply(distribution, self.network.frozen_points(features))
                case LabelShift():
                    distribution = repair.apply(distribution, self.ordinary, features)
                case LocalMap():
                    distribution = repair.at(self._points(features, repair.space)).apply(distribution)
                case _:
                    distribution = repair.apply(distribution)
        return distribution

    @torch.no_grad()
    def _points(self, features: Tensor, space: str) -> np.ndarray:
        check_choice(space, get_args(Space), "space")
        return (features if space == "inputs" else self.network.hidden(features)).numpy()

    def _column(self, x: Table, name: str | None) -> pd.Series | None:
        return None if name is None else match(x, self.scalers.offered, [name])[name]

    @cached_property
    def _row_size(self) -> int:
        hidden = self.settings.pooled_members * max(self.settings.hidden or [0])
        return self.distribution(torch.zeros(1, self.scalers.width)).row_size + hidden // 2


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is run."""
    from probot_lib.models.file import read

    return read(path)
