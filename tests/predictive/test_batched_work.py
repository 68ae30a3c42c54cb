"""Work that is batched for speed gives what the plain way gives."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from probot_lib.predictive import generative, mixture
from probot_lib.predictive.generative import Generative
from probot_lib.predictive.roots import count_below
from probot_lib.predictive.warp import Warp


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 3), st.integers(0, 70), st.integers(0, 9), st.integers(0, 100))
def test_bisection_counts_the_edges_below(rows, edges, values, seed):
    rng = np.random.default_rng(seed)  # whole numbers, so that there are ties
    edges, values = np.sort(rng.integers(20, size=(rows, 2, edges))), rng.integers(-1, 21, (rows, 2, values))
    expected = (edges[..., None, :] < values[..., None]).sum(-1)
    np.testing.assert_array_equal(count_below(torch.tensor(edges), torch.tensor(values)), expected)


def test_the_size_of_a_block_changes_no_result(random_mixture, monkeypatch):
    def results():
        made = random_mixture(components=5)
        quantiles = made.quantiles(torch.linspace(0.01, 0.99, 7, dtype=torch.float64))
        return quantiles, made.cdf(quantiles), *made.warped_moments([Warp(low=-1), Warp(log=True), Warp()])

    together = results()
    monkeypatch.setattr(mixture, "_BLOCK_VALUES", 1)
    torch.testing.assert_close(results(), together, atol=1e-7, rtol=1e-7)


def test_the_crps_of_very_many_components_is_that_of_the_closed_form(random_mixture, monkeypatch):
    made, y = (
        random_mixture(components=mixture._MOST_PAIRED + 1),
        torch.linspace(-4, 4, 12).double().view(4, 3),
    )
    by_quadrature = made.crps(y)
    monkeypatch.setattr(mixture, "_MOST_PAIRED", 1000)
    torch.testing.assert_close(by_quadrature, made.crps(y), atol=0, rtol=1e-4)


class Signing:
    """Members that sign each draw with their own number and with its row's feature."""

    members, made = 3, 0

    def generate(self, x, uniform):
        self.made += x[:, 0].numel()
        return torch.stack([torch.arange(3.0)[:, None].expand_as(x[:, 0]), x[:, 0]], 1)


@pytest.mark.parametrize("pool", [(0, 1, 2), (1,)])
def test_each_draw_comes_from_its_own_row_and_from_one_member_of_the_pool(pool, monkeypatch):
    monkeypatch.setattr(generative, "_CHUNK", 100)
    network, rows = Signing(), torch.arange(5.0)
    made = Generative(network, rows[:, None], torch.zeros(5, 2), torch.ones(2), pool)
    member, row = made.sample(600, torch.Generator().manual_seed(0)).unbind(-1)
    assert (row == rows).all()
    shares = np.bincount(member.long().flatten(), minlength=3) / member.numel()
    np.testing.assert_allclose(shares, np.isin(range(3), pool) / len(pool), atol=0.03)
    assert network.made < 1.1 * member.numel() * 3 / len(pool)
