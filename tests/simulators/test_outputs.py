import numpy as np
import pandas as pd
import pytest

from probot_lib.simulators.outputs import read_outputs

NAN = np.nan


@pytest.mark.parametrize(
    ("result", "rows", "values", "names"),
    [
        (np.array([[1, 2], [3, 4]]), 2, [[1, 2], [3, 4]], ()),
        ([True, False], 2, [[1], [0]], ()),
        (pd.Series([1, 2]), 2, [[1], [2]], ()),
        (pd.DataFrame([[1, 2], [3, 4]]), 2, [[1, 2], [3, 4]], ()),
        (pd.DataFrame({"a": pd.array([1, None]), "b": [3, 4]}), 2, [[1, 3], [NAN, 4]], ("a", "b")),
        ({"a": [1, 2], 550: [3, 4]}, 2, [[1, 3], [2, 4]], ("a", "550")),
        (np.ma.masked_equal([[1], [2]], 2), 2, [[1], [NAN]], ()),
        ((1, 2, 3), None, [[1, 2, 3]], ()),
        (np.array([[1, 2]]), None, [[1, 2]], ()),
        (7, None, [[7]], ()),
        ({"a": 1, "b": np.array([2])}, None, [[1, 2]], ("a", "b")),
        (pd.Series({"a": 1, "b": 2}), None, [[1, 2]], ("a", "b")),
        (None, None, [[NAN]], ()),
        (NAN, 2, [[NAN], [NAN]], ()),
        ({}, None, [[NAN]], ()),
    ],
)
def test_what_simulators_return_is_read(result, rows, values, names):
    read_values, read_names = read_outputs(result, rows)
    np.testing.assert_array_equal(read_values, np.array(values, dtype=float), strict=True)
    assert read_names == names


@pytest.mark.parametrize(
    ("result", "rows", "remedy"),
    [
        (np.ones((3, 5)), 5, "Transpose"),
        (np.ones(3), 5, "vectorized = false"),
        (np.ones((5, 2, 2)), 5, "reshape"),
        (np.ones((2, 2)), None, "ravel"),
        (np.ones(5, complex), 5, "imaginary"),
        ({"a": np.ones((5, 2))}, 5, "'a' has 2 values"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), 1, "repeat a name"),
        (["high", "low"], 2, "could not convert"),
    ],
)
def test_anything_else_is_refused_with_a_remedy(result, rows, remedy):
    with pytest.raises(ValueError, match=remedy):
        read_outputs(result, rows)
