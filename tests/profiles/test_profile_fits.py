import json

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from matplotlib.lines import Line2D

import probot_lib as pb
from probot_lib.plots.mosaic import save_png

QUICK = {"epochs": 20, "members": 2}
DEPTHS, VALUES = np.array([5.0, 15, 30, 60]), np.array([25, 18, 12, 8.0])


def test_a_decay_is_fitted(decay):
    assert decay.rmse < 2
    assert decay.rmse == pytest.approx(np.sqrt(np.mean((decay.fitted.mean(0) - decay.values) ** 2)))
    np.testing.assert_allclose(decay.fitted_sd, decay.fitted.std(0, ddof=1))
    # The solver that predicts must agree with the one that trained.
    assert decay.loss_history[-1] == pytest.approx(decay.rmse**2 / decay.values.var(ddof=1), rel=0.1)


def test_a_bulge_is_followed():
    values = [32, 26, 12, 18, 22, 20]
    fit = pb.fit_profile([2, 10, 25, 40, 60, 90], values, hidden=(32, 16), n_steps=6, epochs=800, members=1)
    assert np.corrcoef(fit.fitted_mean, values)[0, 1] > 0.85


def test_a_fixed_surface_is_held_in_training_and_returned():
    fit = pb.fit_profile(DEPTHS, VALUES, y_surface=31.7, **QUICK)
    np.testing.assert_allclose(fit.predict_members([0]), 31.7, rtol=1e-14)
    np.testing.assert_allclose(fit.weights[:, -1], (31.7 - VALUES.mean()) / VALUES.std(ddof=1), rtol=1e-6)
    assert not fit.predict([0]).outside[0]


def test_a_depth_does_not_depend_on_the_others_asked_for(decay):
    depths = [250, 7, 0, 61, 7, 100, 9000]
    alone = pd.concat([decay.table([depth]) for depth in depths], ignore_index=True)
    pd.testing.assert_frame_equal(decay.table(depths), alone, rtol=1e-9)
    assert decay.predict(depths).outside.tolist() == [True, False, True, False, False, False, True]


def test_a_fit_does_not_depend_on_its_batch(cores, fits):
    assert set(fits) == set("abcd") and fits.skipped == ["lone"] and "lone" not in fits
    for site, fit in fits.items():
        rows = cores[cores["site"] == site][::-1]
        alone = pb.fit_profile(rows["cm"], rows["carbon"], epochs=30, members=3)
        np.testing.assert_allclose(alone.weights, fit.weights, atol=1e-5)
        np.testing.assert_allclose(alone.fitted[:, ::-1], fit.fitted, atol=1e-4)


def test_member_k_has_seed_plus_k_and_nothing_global_changes():
    state = torch.get_rng_state()
    pair, second = (pb.fit_profile(DEPTHS, VALUES, epochs=20, members=m, seed=s) for m, s in [(2, 3), (1, 4)])
    np.testing.assert_allclose(pair.fitted[1], second.fitted[0], atol=1e-4)
    assert np.abs(pair.fitted[0] - pair.fitted[1]).max() > 0.01
    assert torch.equal(state, torch.get_rng_state())


def test_units_do_not_matter():
    plain = pb.fit_profile(DEPTHS, VALUES, **QUICK).table([10, 80])
    tiny = pb.fit_profile(DEPTHS / 1000, 1 + VALUES * 1e-7, **QUICK).table([0.01, 0.08])
    np.testing.assert_allclose((tiny[["mean", "lower"]] - 1) * 1e7, plain[["mean", "lower"]], rtol=1e-4)


@pytest.mark.parametrize(
    ("depths", "values"),
    [
        ([0, 0], [1, 2]),
        ([7, 7, 7], [1, 2, 4]),
        ([1, 5, 9], [3, 3, 3]),
        ([1, 1 + 1e-12, None, 2], [0, 1, 5, 0]),
    ],
)
def test_odd_profiles_give_finite_intervals_around_their_values(depths, values):
    fit = pb.fit_profile(depths, values, **QUICK)
    table = fit.table(fit.depths, level=0.95)
    assert np.isfinite(table).all(axis=None) and table["lower"].lt(fit.values).all()
    assert table["upper"].gt(fit.values).all()


def test_a_tables_rows_are_answered_by_their_own_profiles(fits):
    rows = pd.DataFrame({"cm": [9, 9, 9, None, 4, 5000, 9], "site": ["d", "lone", "a", "a", "d", "c", None]})
    pred = fits.predict(rows)
    assert pred.answered.tolist() == [True, False, True, False, True, False, False]
    np.testing.assert_allclose(pred[[0, 4]].summary(), fits["d"].predict([9, 4]).summary())
    table = fits.table([9, 5000]).set_index("id")
    np.testing.assert_allclose(table.loc["a", "upper"], [pred.quantile(0.95)[2, 0], np.nan])
    with pytest.raises(pb.ProBotError, match="no fit for profile 'A'. Did you mean 'a'"):
        fits.predict({"site": ["A"], "cm": [1]})


def test_layers_count_at_their_middle_and_spaces_do_not_split_an_id():
    table = {"top": [0, 10, 30], "end": [10, 30, 70], "y": [3, 2, 1], "pit": ["A 1", " A 1", "A\u00a01"]}
    fit = pb.fit_profiles(table, depth=["top", "end"], value="y", id="pit", **QUICK)
    assert fit["A 1"].depths.tolist() == [5, 20, 50]


@pytest.mark.parametrize(
    ("depths", "values", "options", "message"),
    [
        ([1, 2], [1, np.nan], {}, "at least 2 rows"),
        ([1, 2], np.ma.masked_equal([1, -999], -999), {}, "at least 2 rows"),
        ([1, 2], [1, 2], {"y_surface": 1e300}, "Check its units"),
        ([1, 2, 3], [1, 2], {}, "3 depths but 2 values"),
        ([-5, 2], [1, 2], {}, "negative, such as -5"),
        ([1, 2], [1, "<0.1"], {}, "must hold numbers"),
        ([1, 2], [[1, 2], [3, 4]], {}, "one value for each row"),
        (range(1001), range(1001), {}, "past the limit of 1,000"),
        ([1, 2], [1, 2], {"epoch": 3}, "Did you mean 'epochs'"),
        ([1, 2], [1, 2], {"members": 0}, "members"),
        ([1, 2], [1, 2], {"y_surface": np.nan}, "y_surface"),
    ],
)
def test_bad_input_is_refused(depths, values, options, message):
    with pytest.raises(pb.ProBotError, match=message):
        pb.fit_profile(depths, values, **options)


@pytest.mark.parametrize(
    ("ids", "value", "message"),
    [
        (["a", None, None], "y", "2 measurements have no 'site'"),
        ([1, 2, 3], "y", "names the profile and not the row"),
        ([1, 1, 1], "z", "named twice"),
        ([1, 1, 1], "Y", "Did you mean 'y'"),
    ],
)
def test_bad_tables_are_refused(ids, value, message):
    with pytest.raises(pb.ProBotError, match=message):
        pb.fit_profiles({"site": ids, "z": [1, 2, 3], "y": [3, 2, 1]}, depth="z", value=value, id="site")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depths": [1e5]}, "units are the same"),
        ({"level": 90}, "between 0 and 1"),
        ({"interval": "quantiles"}, "Did you mean 'quantile'"),
        ({"noise": -1}, "above 0"),
        ({"noise": 1, "interval": "t"}, "Use 'predictive'"),
    ],
)
def test_bad_questions_are_refused(decay, options, message):
    with pytest.raises(pb.ProBotError, match=message):
        decay.table(**options)


def test_saved_profiles_predict_the_same(decay, fits, tmp_path):
    for fit in (decay, fits):
        fit.save(path := tmp_path / "fit.probot")
        again = pb.load_profile(path)
        assert type(again) is type(fit)
        pd.testing.assert_frame_equal(again.table(), fit.table(), check_exact=True)
    assert again.skipped == ["lone"]


def test_wrong_files_are_told_apart(decay, tmp_path):
    decay.save(path := tmp_path / "fit.probot")
    with pytest.raises(pb.ProBotError, match="load_profile"):
        pb.load(path)
    path.write_bytes(path.read_bytes()[:-2] + b"xy")
    with pytest.raises(pb.ProBotError, match="damaged"):
        pb.load_profile(path)
    path.write_bytes(safetensors.torch.save({}, {"probot": json.dumps({"kind": "profile", "format": 2})}))
    with pytest.raises(pb.ProBotError, match="Upgrade"):
        pb.load_profile(path)


def test_the_plot_has_depth_downwards_and_names_as_text(decay, tmp_path):
    [points] = [line for line in decay.plot().findobj(Line2D) if line.get_marker() == "o"]
    assert (np.diff(points.get_ydata()) < 0).all() and (np.diff(points.get_xdata()) < 0).all()
    table = {"id": [r"$\bad$"] * 2, "z": [1, 2], "y": [1, 2]}
    figure = pb.fit_profiles(table, depth="z", value="y", id="id", **QUICK).plot()
    save_png(figure, tmp_path / "plot.png")
    assert r"$\bad$" in [text.get_text() for text in figure.texts]


def test_verbose_tells_the_first_last_and_every_fiftieth_epoch(capsys):
    pb.fit_profile([0, 1], [1, 2], epochs=60, verbose=True)
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == ["1:", "50:", "60:"]
