import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import probot_lib as pb
from probot_lib.diagnostics import comparison
from probot_lib.diagnostics.parts import tarp_table
from probot_lib.diagnostics.ranks import Tarp
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped

NAMES = ["a", "b", "c"]
RANKS = [pb.pit, pb.tarp_projection, pb.tarp_distance]


def is_uniform(ranks):
    return stats.kstest(ranks[~np.isnan(ranks)], "uniform").pvalue > 1e-3


def test_pit_is_the_normal_cdf(normal_case):
    pred, y = normal_case(50)
    np.testing.assert_allclose(pb.pit(pred, y), stats.norm.cdf(y, pred.mean, pred.sd))


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(("width", "uniform"), [(1, True), (0.6, False), (1.6, False)])
def test_ranks_notice_a_wrong_width(rank, width, uniform, normal_case):
    assert is_uniform(rank(*normal_case(2000, 1, width=width)).ravel()) == uniform


@pytest.mark.parametrize("samples", [2, 200])
@pytest.mark.parametrize("warped", [False, True])
def test_tarps_are_uniform_for_a_right_mixture_with_gaps(random_mixture, warped, samples):
    mixture = random_mixture(4000)
    warps = [Warp(log=True), Warp(low=-1, high=1, margin=0.1), Warp()]
    pred = pb.Prediction.of(Warped(mixture, warps) if warped else mixture, NAMES)
    y = pred.sample(1, seed=0)[0]  # the seed of the ranks too, which must not matter
    y[np.random.default_rng(0).random(y.shape) < 0.3] = np.nan
    for rank in RANKS[1:]:
        ranks = rank(pred, y, seed=0, samples=samples)
        np.testing.assert_array_equal(np.isnan(ranks), np.isnan(y).all(axis=1))
        assert is_uniform(ranks)


@pytest.mark.parametrize("rank", RANKS)
def test_ranks_among_few_tied_draws_are_uniform(rank):
    counts = np.random.default_rng(0).poisson(0.7, (6, 4000, 2))
    assert is_uniform(rank(pb.from_samples(counts[1:]), counts[0]).ravel())


def test_every_way_to_rank_agrees_with_plain_counting(random_mixture):
    pred, samples = pb.Prediction.of(random_mixture(40), NAMES), 20_000
    y = pred.sample(1)[0]
    tarp = Tarp(pred, y, 0, samples)
    offsets = (pred.sample(samples, seed=1) - y) * tarp.weights
    projection = ((offsets * tarp.directions).sum(-1) < 0).mean(0)
    distance = (np.linalg.norm(offsets + tarp.away, axis=-1) < np.linalg.norm(tarp.away, axis=-1)).mean(0)
    rows = map(torch.tensor, (y, tarp.weights, tarp.away, tarp.directions))
    drawn = comparison.drawn_ranks(pred.distribution, *rows, samples=samples, generator=torch.Generator())
    tolerance = 4 * np.sqrt(2 * 0.25 / samples)
    assert comparison.suits_quadratic_form(pred.distribution)
    np.testing.assert_allclose(tarp.distance(), distance, atol=tolerance)
    np.testing.assert_allclose(tarp.projection(), projection, atol=tolerance)
    np.testing.assert_allclose(drawn, np.c_[projection, distance], atol=tolerance)


def test_a_very_thin_prediction_keeps_uniform_distance_ranks(random_mixture):
    centres = torch.tensor(np.random.default_rng(0).normal(size=(2000, 3)))
    pred = pb.Prediction.of(random_mixture(2000).affine(centres, torch.full((3,), 1e-10).double()), NAMES)
    assert is_uniform(pb.tarp_distance(pred, pred.sample(1)[0]))
    assert not is_uniform(pb.tarp_distance(pred, pred.mean))


@settings(derandomize=True, max_examples=10, deadline=None)
@given(exponent=st.integers(-30, 30), shift=st.floats(-1e6, 1e6))
def test_ranks_do_not_depend_on_units(exponent, shift):
    mean, errors = np.random.default_rng(0).normal(size=(2, 60, 2))
    scale = np.array([10.0**exponent, 1])
    plain = pb.from_normal(mean, 0.5), mean + errors
    changed = pb.from_normal((mean + shift) * scale, 0.5 * scale), (mean + errors + shift) * scale
    for rank in RANKS:
        np.testing.assert_allclose(rank(*changed), rank(*plain), atol=1e-6)


def test_the_seed_alone_fixes_the_ranks(normal_case):
    pred, y = normal_case(30)
    state = torch.get_rng_state()
    table = tarp_table(pred, y, seed=3)
    np.testing.assert_array_equal(table["projection"], pb.tarp_projection(pred, y, seed=3))
    np.testing.assert_array_equal(table["distance"], pb.tarp_distance(pred, y, seed=3))
    assert (table["distance"] != pb.tarp_distance(pred, y, seed=4)).all()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("rank", RANKS)
def test_no_rows_give_no_ranks(rank, normal_case):
    pred, y = normal_case(5)
    assert len(rank(pred[:0], y[:0])) == 0


@pytest.mark.parametrize(("samples", "message"), [(1, "from 2 up"), (2.5, "whole"), (10**9, "limit")])
def test_a_bad_number_of_samples_is_refused(samples, message, normal_case):
    with pytest.raises(pb.ProBotError, match=message):
        pb.tarp_distance(*normal_case(5), samples=samples)


def test_both_tarps_share_one_set_of_draws_only_for_the_same_question(monkeypatch):
    rng, calls, draw = np.random.default_rng(0), [], comparison.drawn_ranks
    draws, y = rng.normal(size=(50, 30, 2)), rng.normal(size=(30, 2))
    monkeypatch.setattr(comparison, "drawn_ranks", lambda *a, **k: calls.append(1) or draw(*a, **k))
    pred = pb.from_samples(draws)
    pb.tarp_projection(pred, y).fill(0)
    pb.tarp_distance(pred, y).fill(0)
    assert len(calls) == 1
    for truth, options in [(y, {}), (y + 1, {}), (y + 1, {"seed": 1}), (y + 1, {"seed": 1, "samples": 9})]:
        fresh = pb.tarp_distance(pb.from_samples(draws), truth, **options)
        np.testing.assert_array_equal(pb.tarp_distance(pred, truth, **options), fresh)
    assert not np.array_equal(*(pb.tarp_distance(pred, y, seed=None) for _ in range(2)))
