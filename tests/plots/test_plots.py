import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.image import BboxImage

from probot_lib.plots.accuracy import truth_against_prediction
from probot_lib.plots.corner import corner
from probot_lib.plots.mosaic import ORANGE
from probot_lib.plots.scale import Scale
from probot_lib.plots.training import training_curves

pytestmark = pytest.mark.filterwarnings("error")


def pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255


def texts(figure):
    return {text.get_text() for text in figure.texts}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(exponent=st.integers(-30, 30), offset=st.floats(-1e9, 1e9), length=st.floats(0.7, 4))
def test_tick_labels_tell_their_values(exponent, offset, length):
    scale = Scale.around(np.array([offset, offset + 1]) * 10.0**exponent)
    ticks = scale.ticks(length, 0.075)
    labelled = [float(label.replace("−", "-")) for label in ticks.values()]
    assert ticks
    np.testing.assert_allclose(scale.fraction(labelled), scale.fraction(list(ticks)), atol=0.002)


def test_only_long_positive_tails_get_a_log_scale():
    z = np.random.default_rng(0).normal(size=1000)
    assert [Scale.around(values).log for values in (np.exp(2 * z), np.abs(z), z)] == [True, False, False]


def test_a_corner_plot_puts_the_density_and_the_truth_where_they_belong():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        np.r_[rng.random((3000, 2)), rng.normal([0.8, 0.2], 0.02, (1000, 2))], columns=[*"ab"]
    )
    figure = corner(table, pd.Series({"b": 0.7, "a": 0.3}))
    left, bottom, right, top = figure.findobj(BboxImage)[0].get_window_extent().extents.astype(int)
    panel = pixels(figure)[bottom + 2 : top - 2, left + 2 : right - 2]
    size = np.array(panel.shape[:2])
    orange = np.abs(panel - to_rgb(ORANGE)).sum(axis=-1) < 0.5
    np.testing.assert_allclose(np.unravel_index(panel.sum(-1).argmin(), size) / size, [0.2, 0.8], atol=0.06)
    np.testing.assert_allclose([orange.sum(1).argmax(), orange.sum(0).argmax()] / size, [0.7, 0.3], atol=0.04)


def test_misses_are_counted_among_the_rows_with_a_truth():
    truth = pd.DataFrame({"a": [0.0, 5, -5, np.nan]})
    middle = truth.fillna(0) * 0
    assert "2 of 3 miss" in texts(truth_against_prediction(truth, middle - 1, middle, middle + 1))


def test_training_curves_have_a_loss_panel_for_each_phase():
    history = pd.DataFrame(
        {"phase": ["mean", "mean", "density"], "member": 0, "epoch": [1, 2, 3], "loss": [1, 0.01, -3]}
    ).assign(
        val_loss=[np.inf, 0.02, -2], mae=0.1, rmse=0.2, mean_sigma=[np.nan, np.nan, 1], components_used=np.nan
    )
    figure = training_curves(history)
    assert {"Loss: mean", "Loss: density", "Mean sigma"} <= texts(figure)
    assert "Components in use" not in texts(figure)
    assert pixels(figure).min() < 0.3
