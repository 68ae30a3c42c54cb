"""The report for a table of truths and predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import pandas as pd

from probot_lib.calibration.recalibration import Method, describe, recalibrate
from probot_lib.columns.matching import match
from probot_lib.errors import ProBotError
from probot_lib.predictive.streams import stream
from probot_lib.report import Report, evaluate
from probot_lib.tables.predictions import Form, Layout
from probot_lib.tables.read import TableReader, read_table


@dataclass(frozen=True)
class Checked:
    """A report, and sentences on how the table was read."""

    report: Report
    notes: list[str]


def check_table(
    path: str | PathLike[str],
    *,
    targets: Sequence[str] = (),
    inputs: Sequence[str] = (),
    group: str | None = None,
    form: Form | None = None,
    repair: Method | None = None,
    samples: int = 1000,
    seed: int = 0,
) -> Checked:
    """Evaluate the table's predictions. With `repair`, half the rows mend them and the others test that."""
    layout, groups = Layout.find(TableReader(path).names, targets, form), [group] if group else []
    if chosen := set(layout.targets) & {*inputs, *groups}:
        raise ProBotError(
            f"{chosen.pop()!r} is a target. Even a right model fails in regions chosen by the truth."
        )
    whole = read_table(path, [*layout.targets, *layout.columns, *inputs, *groups], categories=groups)
    table = whole.dropna(subset=layout.columns)
    if table.empty:
        raise ProBotError(f"{path}: Every row has a gap in its prediction. Fill them, or name fewer targets.")
    notes = [f"Read the predictions of {', '.join(layout.targets)} as {layout}."]
    if len(table) < len(whole):
        notes.append(f"Rows left out for a gap in the prediction: {len(whole) - len(table):,}.")

    def x(rows: pd.DataFrame) -> pd.DataFrame | None:
        return match(rows, inputs) if inputs else None

    pred, before = layout.read(table), None
    if repair:
        if repair == "local" and not inputs:
            raise ProBotError("Local recalibration needs the inputs. Name them with --inputs.")
        learnt = stream(seed, "halves").permutation(len(table)) < len(table) // 2
        found = recalibrate(pred[learnt], table[learnt], x=x(table[learnt]), method=repair, seed=seed)
        table, before = table[~learnt], pred[~learnt]
        pred = found.apply(before, x(table))
        notes.append(f"{describe(found.repair)}. The report is on the other {len(table):,} rows.")
    labels = table[group] if group else None
    return Checked(
        evaluate(pred, table, seed=seed, samples=samples, x=x(table), group=labels, before=before), notes
    )
