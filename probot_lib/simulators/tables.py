"""Turn the outcomes of calls into tables of the rows that worked and of those that did not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from probot_lib.errors import ProBotError
from probot_lib.simulators.calls import Failure, Outcome
from probot_lib.simulators.patience import contrast

FAILURE_COLUMNS = ["failure_table", "failure_row", "failure_kind", "failure_detail"]


def output_names(outcome: Outcome, parameters: Sequence[str], given: Sequence[str]) -> list[str]:
    """Name the outputs: as the study does, else as the simulator does, else x1, x2, … (y1, … if taken)."""
    width = outcome.values.shape[1]
    if given and len(given) != width:
        raise ProBotError(
            f"simulator.outputs has {len(given)} names, but the simulator gives {width} outputs."
        )
    numbered = [[f"{letter}{number + 1}" for number in range(width)] for letter in ("x", "y", "output")]
    names = list(
        given or outcome.names or min(numbered, key=lambda names: bool(set(names) & set(parameters)))
    )
    if shared := [name for name in names if name in parameters]:
        raise ProBotError(
            f"{shared[0]!r} names both a parameter and an output of the simulator. Leave it out of what the "
            "simulator returns, or rename it."
        )
    return names


def conform(outcome: Outcome, usual: Outcome) -> Outcome:
    """Put an outcome's columns in the usual order. One that has other columns becomes a failure."""
    if outcome.failure:
        return outcome
    if outcome.layout != usual.layout:
        return replace(outcome, failure=Failure.WRONG_SHAPE, detail=contrast(outcome, usual))
    if outcome.names == usual.names:
        return outcome
    return replace(outcome, values=outcome.values[:, [outcome.names.index(name) for name in usual.names]])


def split_outcomes(
    outcomes: Sequence[Outcome], parameters: Sequence[str], outputs: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows that worked, and the parameters of the others with `FAILURE_COLUMNS` after them.

    Args:
        outcomes: All calls of one stream, in order, and conformed.
    """
    theta = np.concatenate([outcome.theta for outcome in outcomes])
    values = np.full((len(theta), len(outputs)), np.nan)
    for outcome in outcomes:
        if not outcome.failure:
            values[outcome.call.start : outcome.call.stop] = outcome.values
    finite = np.isfinite(values)
    worked = finite.all(axis=1)
    rows = np.flatnonzero(~worked)
    owners = np.searchsorted([outcome.call.stop for outcome in outcomes], rows, side="right")
    reasons = [
        (outcome.call.stream, row, outcome.failure.value, outcome.detail)
        if outcome.failure
        else (outcome.call.stream, row, Failure.NOT_FINITE.value, f"in {outputs[finite[row].argmin()]}")
        for row, outcome in zip(rows, (outcomes[owner] for owner in owners), strict=True)
    ]
    failures = [pd.DataFrame(theta[rows], columns=parameters), pd.DataFrame(reasons, columns=FAILURE_COLUMNS)]
    table = pd.DataFrame(np.hstack([theta, values])[worked], columns=[*parameters, *outputs])
    return table, pd.concat(failures, axis=1)
