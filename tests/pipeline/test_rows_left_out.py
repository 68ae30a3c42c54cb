import json

import numpy as np
import pandas as pd
import pytest

from probot_lib.errors import ProBotError
from probot_lib.pipeline.stages.load import load
from probot_lib.pipeline.stages.scale import scale
from probot_lib.settings import ColumnSettings


def test_a_code_in_single_precision_is_counted_as_no_value(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).random((50, 2), np.float32), columns=["x", "y"])
    rows.loc[:2, "y"] = np.float32(-99.9)
    rows.to_parquet(tmp_path / "rows.parquet")
    columns = ColumnSettings.parse({"missing": {"y": -99.9}})
    scale(tmp_path, tmp_path / "rows.parquet", [], ["x"], ["y"], columns, "auto", False)
    assert list(json.loads((tmp_path / "about.json").read_text())["rows_left_out"].values()) == [3]


def test_weights_that_are_negative_or_missing_are_refused(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y,w\n0.1,1,1\n0.2,2,-1\n0.3,3,\n")
    with pytest.raises(ProBotError, match="2 weights"):
        load(tmp_path, tmp_path / "rows.csv", ".csv", ["x"], ["y"], None, "w", [], [])
