"""Choose how far the forward model corrects the inverse one. The results are the files that users get."""

import json
from pathlib import Path

import pandas as pd

from probot_lib.inference.pair import Pair
from probot_lib.models.model import load
from probot_lib.simulators.priors import PriorEntry


def correct(
    folder: Path, forward: Path, inverse: Path, rows: list[Path], prior: dict[str, PriorEntry], seed: int
) -> None:
    """Write the inverse model with its correction, the whole pair, and the choice in `params.json`."""
    table = pd.concat(map(pd.read_parquet, rows), ignore_index=True)
    pair = Pair(load(forward), load(inverse), prior).tested(table, table, seed=seed)
    pair.inverse.save(folder / "model.probot")
    pair.save(folder / "pair.zip")
    chosen = {f"correction_{name}": value for name, value in pair.correction}
    (folder / "params.json").write_text(json.dumps(chosen))
