"""From values as they were written down to the continuous ones that a density describes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from probot_lib.columns.inputs import blank_codes
from probot_lib.columns.matching import Array
from probot_lib.predictive.warp import Warp

_STREAM = 0x5EAD  # keeps these random numbers apart from data that was made with the same seed


@dataclass(frozen=True)
class Recording:
    """For each target: the codes that mean "not observed", the step it is rounded to, and its range."""

    sentinels: Sequence[Sequence[float]] = ()
    steps: Sequence[float] = ()
    warps: Sequence[Warp] = ()

    def blank_sentinels(self, y: Array) -> Array:
        return blank_codes(y, self.sentinels)

    def spread(self, y: Array, seed: int | None) -> Array:
        """Replace each rounded value by a uniform draw from its cell, so that no spike can fit it."""
        y, rng = y.copy(), np.random.default_rng(None if seed is None else [seed, _STREAM])
        for d, (step, warp) in enumerate(zip(self.steps, self.warps, strict=True)):
            share, values = 1 - rng.random(len(y)), y[:, d]
            if step:
                low = np.maximum(values - step / 2, max(warp.low, 0) if warp.log else warp.low)
                high = np.minimum(values + step / 2, warp.high)
                values = np.where(low < high, low + share * (high - low), values)
            y[:, d] = warp.step_inside(torch.tensor(values), torch.tensor(share)).numpy()
        return y
