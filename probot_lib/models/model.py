"""A trained model: column transforms, networks and any repair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from probot_lib.columns.inputs import Flags
from probot_lib.columns.matching import Table, as_numbers
from probot_lib.columns.scalers import Scalers
from probot_lib.models.head import Head
from probot_lib.models.target_map import TargetMap
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.pit_map import PitMap
from probot_lib.predictive.prediction import Deferred, Prediction
from probot_lib.settings import ModelSettings

Box = Mapping[str, tuple[float, float]]
_MOST_VALUES_HELD = 2**24  # a larger prediction is rebuilt chunk by chunk whenever it is read


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Maps inputs to a `Prediction` in the user's units.

    Attributes:
        settings: As trained, with every automatic choice filled in.
        history: One row for each epoch and member.
        notes: The choices that were made along the way.
        excluded: Regions of the inputs where the simulator failed.
        repairs: Recalibrations, in the order that they apply.
    """

    scalers: Scalers
    settings: ModelSettings
    network: Head
    target_map: TargetMap
    history: pd.DataFrame
    notes: dict[str, Any] = field(default_factory=dict)
    excluded: Sequence[Box] = ()
    repairs: Sequence[PitMap] = ()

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
        """One distribution for each row of `x`."""
        frame = self.scalers.select(x)
        features, answered, outside = self.scalers.encode(frame)
        deferred = Deferred(self.distribution, torch.from_numpy(features), self._row_size)
        source = deferred.build() if len(deferred) * deferred.row_size <= _MOST_VALUES_HELD else deferred
        constant = ~np.array(self.target_map.varies)
        outside |= self.is_excluded(frame)
        return Prediction(source, self.targets, answered, outside, constant, self.target_map.recording)

    def excluding(self, boxes: Sequence[Box]) -> "Model":
        """A copy that flags inputs inside any of the boxes as outside."""
        return replace(
            self, excluded=[{k: (float(low), float(high)) for k, (low, high) in b.items()} for b in boxes]
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all."""
        from probot_lib.models.file import save

        save(self, path)

    @torch.no_grad()
    def distribution(self, features: Tensor) -> Distribution:
        """For inputs that `scalers` has encoded."""
        distribution = self.target_map.restore(features, self.network.predict(features))
        for repair in self.repairs:
            distribution = repair.apply(distribution)
        return distribution

    @cached_property
    def _row_size(self) -> int:
        hidden = (self.settings.members or 1) * max(self.settings.hidden or [0])
        return self.distribution(torch.zeros(1, self.scalers.width)).row_size + hidden // 2

    def is_excluded(self, x: Table) -> Flags:
        """The rows that lie where the simulator failed."""
        excluded = np.zeros(len(x), bool)
        frame = self.scalers.select(x) if self.excluded else pd.DataFrame()
        for box in self.excluded:
            sides = [
                pd.Series(as_numbers(frame[name])).between(*ends)
                for name, ends in box.items()
                if name in frame
            ]
            excluded |= np.logical_and.reduce(sides)
        return excluded


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is run."""
    from probot_lib.models.file import read

    return read(path)
