"""Test the corrected posterior on test rows. Where the inverse model answers, its own report is that test."""

import json
from pathlib import Path

import pandas as pd

from probot_lib.diagnostics.page import FINDINGS
from probot_lib.inference.file import load_pair
from probot_lib.inference.posterior import Posterior
from probot_lib.report import evaluate

_DRAWS = 500


def posterior(folder: Path, pair: Path, chosen: Path, rows: Path, count: int, seed: int) -> None:
    """Write a report like that of a direction, or nothing if `chosen` says that there is no correction."""
    if not json.loads(chosen.read_bytes())["correction_strength"]:
        return
    table = pd.read_parquet(rows)
    tested = table.head(count)
    answers = load_pair(pair).posterior(tested, draws=_DRAWS, seed=seed)
    evaluate(answers, tested, seed=seed, samples=_DRAWS).save(folder).unlink()  # one page has all
    findings = json.loads((folder / FINDINGS).read_bytes())
    findings["sentences"][:0] = _account(answers, len(table))
    (folder / FINDINGS).write_text(json.dumps(findings, indent=1))


def _account(answers: Posterior, available: int) -> list[str]:
    corrected = answers.method == "corrected"
    others = pd.Series(answers.reason[~corrected]).value_counts()
    return [
        f"The pair answered {len(answers):,} of the {available:,} test rows, "
        f"and corrected {corrected.sum():,}.",
        *(f"Left to the inverse model, as {reason}: {count:,}." for reason, count in others.items()),
    ]
