"""Each loss against an independent oracle or a value worked out by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.metrics import mean_squared_error

import probot_lib as pb
from probot_lib.losses import objective, robust
from probot_lib.models.evidential_head import EvidentialForecast
from probot_lib.predictive.covariance import Full
from probot_lib.predictive.mixture import Mixture
from probot_lib.predictive.student import StudentT
from probot_lib.settings import ModelSettings
from probot_lib.training.examples import Examples
from probot_lib.training.plan import Plan
from probot_lib.training.validation import reported


def exact(*values):
    return torch.tensor(values, dtype=torch.float64)


def normal(*shape):
    return torch.tensor(np.random.default_rng(0).normal(size=shape))


def test_the_weighted_masked_mse_is_a_mean_over_what_was_observed():
    mean, y, weights = normal(3, 40, 2)
    mean, weights = mean.requires_grad_(), weights[:, 0].exp()
    y[::3, 0] = torch.nan
    rows, seen = Examples(y, y, weights / weights.mean()), ~y.isnan()
    losses = objective.mse(Mixture.gaussian(mean, torch.ones_like(mean)), y)
    loss = reported(rows.average(losses), rows, Plan("", ModelSettings(loss="mse"), 40, torch.ones(2)))
    each = 1e-3 * weights[:, None].expand_as(y)
    assert loss.item() == pytest.approx(
        mean_squared_error(y[seen], mean.detach()[seen], sample_weight=each[seen])
    )
    assert torch.equal(torch.autograd.grad(loss, mean)[0] != 0, seen)


def test_the_gaussian_nlls():
    standard = Mixture.gaussian(exact([0.0]), exact([1.0]))
    assert objective.nll(standard, exact([0.0])).item() == pytest.approx(0.9189385)
    covariance, y = exact([2, -0.7], [-0.7, 0.5]), normal(1, 2)
    joint = Mixture(exact([0.0]), torch.zeros(1, 2, 1).double(), Full.of(covariance[None]))
    assert objective.nll(joint, y).item() == pytest.approx(
        -stats.multivariate_normal(cov=covariance).logpdf(y)
    )


@pytest.mark.parametrize("beta", [0, 0.5, 1])
def test_beta_nll_reweights_the_gradient_but_reads_as_the_nll(beta):
    mean, log_sd, y = (values.clone().requires_grad_() for values in normal(3, 5, 2))
    loss = objective.beta_nll(Mixture.gaussian(mean, log_sd.exp()), y, beta)
    plain = -torch.distributions.Normal(mean, log_sd.exp()).log_prob(y).sum(1)
    torch.testing.assert_close(loss, plain)
    ours, theirs = (torch.stack(torch.autograd.grad(v.sum(), [mean, log_sd])) for v in (loss, plain))
    torch.testing.assert_close(ours, theirs * (2 * beta * log_sd).exp())
    assert torch.allclose(ours[0], mean - y) == (beta == 1)


def test_the_evidential_loss_is_a_student_nll_with_a_charge_on_evidence():
    gamma, nu, alpha, beta = (exact([[value]]).requires_grad_() for value in (0.0, 1.0, 2.0, 1.0))
    forecast = EvidentialForecast(StudentT(gamma, nu, alpha, beta))
    charged, plain = (objective.evidential(forecast, exact([1.0]), penalty) for penalty in (0.01, 0))
    assert charged.item() == pytest.approx(1.5386881) == pytest.approx(-stats.t(4).logpdf(1))
    charges = torch.autograd.grad((charged - plain).sum(), [nu, alpha])
    assert [charge.item() for charge in charges] == pytest.approx([0.02, 0.01])


def test_the_evidential_forecast_and_its_split():
    pred = pb.Prediction.of(StudentT(*(exact([[value]]) for value in (1.0, 4.0, 3.0, 6.0))), ["y"])
    oracle = stats.t(6, 1, math.sqrt(6 * 5 / 12))
    assert np.ravel(pred.variance_split()) == pytest.approx([3, 0.75])
    assert [pred.sd.item(), pred.quantile(0.99).item()] == pytest.approx([oracle.std(), oracle.ppf(0.99)])
    assert stats.kstest(pred.sample(20_000).ravel(), oracle.cdf).pvalue > 0.01


def test_the_robust_losses_take_their_known_values():
    two, r = exact(2.0), 3 * normal(20)
    assert robust.huber(exact(0.5, 2.0)).tolist() == [0.125, 1.5]
    assert robust.tukey(exact(2.0, 5.0, 1e9)).tolist() == pytest.approx([1.657663, 3.658204, 3.658204])
    np.testing.assert_allclose(robust.cauchy(r, 2), -stats.cauchy(scale=2).logpdf(r) - math.log(2 * math.pi))
    shapes = {2: 2, 1: 1.236068, 0: 1.098612, -2: 1, -math.inf: 1 - math.exp(-2)}
    for values in (two, two.float()):
        assert {alpha: robust.barron(values, alpha).item() for alpha in shapes} == pytest.approx(
            shapes, rel=1e-5
        )


def test_the_adaptive_normaliser_takes_its_known_values():
    expected = [math.pi * math.sqrt(2), 3.272307, math.sqrt(2 * math.pi)]
    assert robust.log_normaliser(exact(0, 1, 2)).exp().tolist() == pytest.approx(expected)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.floats(0, 2), st.floats(0.1, 10))
def test_the_adaptive_loss_is_the_nll_of_a_density(alpha, c):
    def density(r):
        return math.exp(-robust.adaptive(exact(r), exact(alpha), exact(c)).item())

    assert 2 * integrate.quad(density, 0, np.inf, epsabs=1e-5)[0] == pytest.approx(1, abs=3e-3)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.sampled_from(["huber", "cauchy", "tukey", "barron"]), st.floats(-2, 3))
def test_a_robust_loss_weighs_rows_alike_in_any_units_and_skips_gaps(name, decades):
    loss, y = objective.choose_loss(ModelSettings(loss=name), torch.zeros(2)), normal(30, 2) ** 3
    y[0] = torch.nan

    def pulls(scale):
        mean = torch.zeros_like(y, requires_grad=True)
        return scale * torch.autograd.grad(loss(Mixture.gaussian(mean, mean + 1), scale * y).sum(), mean)[0]

    torch.testing.assert_close(pulls(10**decades), pulls(1))
    assert not pulls(1)[0].any() and pulls(1).any()


def test_the_plotted_influence_is_the_derivative():
    from probot_lib.plots.influence import influence

    r = np.linspace(-8, 8, 33)
    rhos = robust.rho_of(ModelSettings(robust_c=2, huber_delta=1.5))
    expected = {
        "huber": r.clip(-1.5, 1.5),
        "cauchy": 2 * r / (4 + r**2),
        "tukey": r * (1 - (r / 2) ** 2).clip(min=0) ** 2,
        "barron": r / 4 / np.sqrt(r**2 / 4 + 1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(influence(rhos[name], r), values, atol=1e-12)
    assert {"huber", "tukey"} < {text.get_text() for text in pb.plot_influence().texts}
    with pytest.raises(pb.ProBotError, match="Did you mean 'tukey'"):
        pb.plot_influence("tuckey")
