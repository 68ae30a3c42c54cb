"""Each source of weights against a closed form."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from probot_lib.models.heads import build_head
from probot_lib.settings import ModelSettings
from probot_lib.training.examples import Examples
from probot_lib.training.uncertainty.bayesian import BayesByBackprop, kl_from_prior
from probot_lib.training.uncertainty.dropout import DropoutMasks
from probot_lib.training.uncertainty.ivon import Ivon
from probot_lib.training.uncertainty.laplace import LastLayerLaplace
from probot_lib.training.uncertainty.swag import Swag


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def untrained(generator, members=1, targets=1, **settings):
    chosen = ModelSettings(**{"hidden": [3, 3], "components": 1, "covariance": "diagonal"} | settings)
    head = build_head(2, targets, chosen.with_head_and_loss(), [generator] * members).requires_grad_(False)
    head.network.last += 0.3 * torch.randn(head.network.last.shape, generator=generator)
    return head


def alike(head, members):
    """A head with this many copies of the one member."""
    copies = build_head(2, 1, head.settings, [torch.Generator()] * members).requires_grad_(False)
    for weights, original in zip(copies.parameters(), head.parameters(), strict=True):
        weights.copy_(original)
    return copies


def outputs_of_a_draw(head, source, x, generator):
    for name, deviation in source.deviation(generator).items():
        head.get_parameter(name).add_(deviation.detach())
    return head.network(x).flatten()


def test_members_start_apart_and_split_the_variance_with_divisor_m(generator):
    head, x = untrained(generator, members=4, targets=2, head="point"), torch.ones(1, 2)
    centres, pooled = head(x.T).mean[:, 0].numpy(), head.predict(x)
    assert len(np.unique(centres)) == 8 and len(pooled.members()) == 4
    direction = np.array([1.0, -2.0])
    variance = pooled.project(torch.tensor(direction)[None]).moments[1].item()
    assert variance == pytest.approx(direction @ (np.cov(centres.T, ddof=0) + np.eye(2)) @ direction)


def test_dropout_masks_folded_into_weights_act_as_they_do_in_training(generator):
    head, x = untrained(generator, head="point", dropout=0.3), torch.tensor([[1.0], [-2.0]])
    in_training = head.network(x.expand(2, 4000), generator).flatten()
    copies = alike(head, 4000)
    folded = outputs_of_a_draw(copies, DropoutMasks(copies.network), x, generator)
    assert in_training.std() > 0.05
    assert (folded.sort().values - in_training.sort().values).abs().mean() < 0.05 * in_training.std()


def test_the_kl_is_torchs(generator):
    mean, log_sd = torch.randn(2, 5, generator=generator)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, log_sd.exp()), normal(0, 1)).sum()
    torch.testing.assert_close(kl_from_prior(mean, log_sd), expected)


def test_noise_on_the_outputs_of_layers_is_that_of_drawn_weights(generator):
    copies, x = alike(untrained(generator, head="point"), 4000), torch.tensor([[1.0], [-2.0]])
    source = BayesByBackprop(copies, 1, rotate=False)
    for log_sd in source.log_sds:
        log_sd.detach().fill_(-1.5)
    local = copies.network(x, generator).detach().flatten()
    drawn = outputs_of_a_draw(copies, source, x, generator)
    assert (local.sort().values - drawn.sort().values).abs().mean() < 0.06 * drawn.std()


def test_with_no_data_the_bayesian_weights_go_to_their_prior(generator):
    head = untrained(generator, head="point").requires_grad_()
    source = BayesByBackprop(head, 1, rotate=False)
    for step in range(200):
        source.step([torch.zeros_like(weights) for weights in head.parameters()], 0.05 * (1 - step / 200), 0)
    assert max(weights.abs().max() for weights in head.parameters()) < 0.02


def test_swag_draws_have_half_the_diagonal_and_half_the_low_rank_covariance(generator):
    snapshots = np.random.default_rng(0).multivariate_normal([5, 0], [[1, 0.8], [0.8, 2]], 25)
    swag = Swag({"w": torch.zeros(40_000, 1, 2)}, 1, rotate=False)
    for snapshot in snapshots:
        swag.record(torch.tensor(snapshot).expand(40_000, -1))
    columns = (snapshots - snapshots.cumsum(0) / np.arange(1, 26)[:, None])[-20:]
    expected = (np.diag(snapshots.var(0)) + columns.T @ columns / 19) / 2
    np.testing.assert_allclose(swag.deviation(generator)["w"][:, 0].T.cov(), expected, atol=0.03)
    np.testing.assert_allclose(swag.centre()["w"][0, 0], snapshots.mean(0), rtol=1e-6)


def test_with_a_fixed_variance_laplace_is_bayesian_linear_regression(generator):
    head, (x, y) = untrained(generator, head="point"), torch.randn(2, 30, 2, generator=generator)
    head.residual_noise.sd.fill_(0.5)
    source = LastLayerLaplace(head, Examples(x, y[:, :1], None))
    basis = np.c_[head.hidden(x), x, np.ones(30)]
    source.root = source.root.expand(20_000, -1, -1, -1)
    covariance = source.deviation(generator)["network.last"][:, 0].T.cov().numpy()
    np.testing.assert_allclose(covariance, np.linalg.inv(np.eye(6) + basis.T @ basis / 0.25), atol=0.02)
    mean = torch.cholesky_inverse(source.root[0, 0], upper=True).numpy() @ basis.T @ y[:, 0].numpy() / 0.25
    np.testing.assert_allclose(mean, Ridge(0.25, fit_intercept=False).fit(basis, y[:, 0]).coef_, atol=1e-5)


def test_the_laplace_precision_is_the_expected_hessian_plus_the_prior(generator):
    head, x = untrained(generator), torch.randn(20, 2, generator=generator)
    mean, variance = (values[0] for values in head(x.T).moments)

    def nll(last):
        """Truths one sd to either side have the first two moments of the forecast."""
        forecast = torch.func.functional_call(head, {"network.last": last}, x.T)
        return -sum(forecast.log_prob(mean + side * variance.sqrt()).sum() for side in (-1, 1)) / 2

    hessian = torch.autograd.functional.hessian(nll, head.network.last).view(18, 18)
    root = LastLayerLaplace(head, Examples(x, mean, None)).root[0]
    precision = torch.block_diag(*(root.mT @ root)).float()
    torch.testing.assert_close(precision, hessian + torch.eye(18), atol=1e-3, rtol=1e-4)


def test_ivon_finds_the_curvature_and_the_shrunken_minimum_of_a_parabola():
    weights, (a, b, delta) = torch.zeros(1, 1, 200), (4.0, 2.0, 0.5)
    ivon = Ivon({"w": weights}, torch.ones(1, 200), rows=2, memory=200, seed=0, delta=delta)
    for _ in range(1500):
        ivon.step([a * (weights - b)], 0.02, 0)
    assert ivon.hessian.mean() == pytest.approx(a, rel=0.03)
    assert ivon.mean.mean() == pytest.approx(a * b / (a + delta), rel=0.01)
    assert (weights - ivon.mean).var() == pytest.approx(1 / (2 * (a + delta)), rel=0.25)
