import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probot_lib.columns import survey
from probot_lib.columns.scalers import Scalers, fit_scalers
from probot_lib.columns.selection import default_inputs
from probot_lib.columns.split import split_rows
from probot_lib.errors import ProBotError
from probot_lib.settings import ColumnSettings

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=400)


def scalers_for(x, y=NORMAL, **columns):
    return fit_scalers(x, y, ColumnSettings.parse(columns))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(10, 9000), st.integers(5, 60), st.sampled_from([0, 0.2]), st.integers(0, 99))
def test_a_split_uses_each_row_once_and_keeps_groups_whole(rows, group_count, test, seed):
    groups = np.arange(rows) % group_count
    split = split_rows(rows, seed=seed, groups=groups, test=test)
    parts = list(vars(split).values())
    assert sorted(np.concatenate(parts)) == list(range(rows))
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups))
    assert len(split.train) and len(split.validation) and bool(len(split.test)) == bool(test)


def test_too_few_groups_are_refused():
    with pytest.raises(ProBotError, match="groups"):
        split_rows(100, seed=0, groups=[1] * 100)


@pytest.mark.parametrize(
    ("values", "found"),
    [
        (np.r_[NORMAL + 24, [99] * 9], [99]),
        (np.r_[NORMAL, -999, -99, -99], [-999, -99]),
        (np.r_[np.abs(NORMAL), [-1] * 5], [-1]),
        (np.r_[NORMAL * 500 + 3000, -9999.9], [-9999.9]),
        (np.arange(100.0), []),
        (np.r_[NORMAL * 40, 99, -99], []),
        (np.array([-1.0, 0, 1] * 20), []),
    ],
)
def test_only_isolated_codes_are_taken_for_sentinels(values, found):
    assert survey.find_sentinels(values) == found


@pytest.mark.parametrize(
    ("values", "step"),
    [(np.rint(3 * NORMAL), 1), (np.rint(4 * NORMAL) / 4, 0.25), (NORMAL, 0), (NORMAL + 1e9, 0)],
)
def test_rounding_steps(values, step):
    assert survey.rounding_step(values) == step


def test_only_wide_skewed_positive_columns_get_a_log():
    columns = [np.exp(2 * NORMAL), RNG.uniform(0.01, 1, 400), 50 + NORMAL, np.exp(2 * NORMAL) - 1]
    assert [survey.suits_log(values) for values in columns] == [True, False, False, False]


def test_labels_are_not_taken_as_inputs():
    rows = len(NORMAL)
    table = pd.DataFrame(
        {
            "sample": np.arange(rows),
            "objID": RNG.permutation(rows),
            "source": 8_000_000_000 + RNG.permutation(10**6)[:rows],
            "name": [f"star {i}" for i in range(rows)],
            "seen": ["2021-03-04", "2021-03-05"] * (rows // 2),
            "when": pd.date_range("2020", periods=rows),
            "acid": RNG.integers(5, size=rows),
            "population": RNG.integers(10**6, 10**9, rows),
            "site": ["north", "south"] * (rows // 2),
            "y": NORMAL,
        }
    )
    inputs, reasons = default_inputs(table, ["y"])
    assert inputs == ["acid", "population", "site"]
    assert reasons["seen"] == reasons["when"] == "dates"
    assert "objID" in scalers_for(table[["objID", "acid"]]).left_out
    assert not scalers_for(table[["objID", "acid"]], include="objID").left_out


def test_categories_match_however_a_reader_typed_them():
    scalers = scalers_for(pd.DataFrame({"kind": [1, 2] * 200}), categories=["kind"])
    as_float, as_text = (scalers.encode(pd.DataFrame({"kind": kinds})) for kinds in ([2.0, 3.0], [" 2", "3"]))
    assert as_float[0].tolist() == as_text[0].tolist() == [[0, 1], [0, 0]]
    assert as_text[1].tolist() == [True, False]


def test_scalers_survive_json():
    scalers = scalers_for(
        pd.DataFrame({"a": np.r_[NORMAL[2:], np.nan, 99], "b": ["x", None] * 200}), bounds={"y": (-9, None)}
    )
    assert Scalers.model_validate_json(scalers.model_dump_json()) == scalers
    assert any("99" in note for note in scalers.notes)


@pytest.mark.parametrize(
    ("x", "y", "columns", "message"),
    [
        (NORMAL, {"flat": np.ones(400)}, {}, "'flat' is constant"),
        (np.ones(400), NORMAL, {}, "No input can be used.*constant"),
        (NORMAL, {"chl": np.r_[0, 0, NORMAL[2:] ** 2]}, {"log": ["chl"]}, "'chl'.* 2 of its values.*offset"),
        (NORMAL, {"chl": NORMAL}, {"log": ["Chl"]}, "Did you mean 'chl'"),
        (NORMAL, NORMAL, {"bounds": {"y": (1, 0)}}, "low, high"),
        ({"mass": ["heavy", *map(str, NORMAL[1:])]}, NORMAL, {}, "'mass'.*'heavy'"),
        (np.zeros((2, 10_001)), NORMAL[:2], {}, "limit"),
    ],
)
def test_unusable_columns_are_named(x, y, columns, message):
    with pytest.raises(ProBotError, match=message):
        scalers_for(x, y, **columns)


def test_a_target_that_stops_at_zero_is_offered_a_bound():
    def is_offered(y, **columns):
        return any("columns.bounds.y = [0, inf]" in note for note in scalers_for(NORMAL, y, **columns).notes)

    stops_at_zero = RNG.uniform(0, 3, len(NORMAL))
    assert is_offered(stops_at_zero)
    assert not is_offered(stops_at_zero, bounds={"y": (0, None)})
    assert not is_offered(stops_at_zero - 0.5) and not is_offered(stops_at_zero + 5)
