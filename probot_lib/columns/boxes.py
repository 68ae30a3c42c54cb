"""Regions of a table, each given by a range for some of its columns."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from probot_lib.columns.matching import Flags, as_numbers

Box = Mapping[str, tuple[float, float]]


def in_any_box(frame: pd.DataFrame, boxes: Sequence[Box]) -> Flags:
    """Ends count as inside. A column that the table lacks sets no limit."""
    found = np.zeros(len(frame), bool)
    for box in boxes:
        inside = np.ones(len(frame), bool)
        for name in box.keys() & set(frame):
            values, (low, high) = as_numbers(frame[name]), box[name]
            inside &= (low <= values) & (values <= high)
        found |= inside
    return found
