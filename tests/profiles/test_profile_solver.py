import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from probot_lib.profiles.body import NeuralOdes
from probot_lib.profiles.curves import curves
from probot_lib.profiles.measurements import Measurements
from probot_lib.profiles.settings import ProfileSettings
from probot_lib.profiles.solver import cross


def rate(weights, shapes, z, u):
    x = torch.stack([torch.as_tensor(z, dtype=u.dtype), u])
    for place, (layer, shape) in enumerate(
        zip(weights.split([i * o for i, o in shapes]), shapes, strict=True)
    ):
        x = (x.tanh() if place else x) @ layer.view(shape)[:-1] + layer.view(shape)[-1]
    return x[0]


def textbook_solution(weights, knots, chosen):
    def f(z, u):
        return rate(weights[:-1], chosen.layer_shapes, z, u)

    states = [u := weights[-1]]
    for top, h in zip(knots, np.diff(knots) / chosen.n_steps, strict=False):
        for z in top + h * np.arange(chosen.n_steps):
            k1 = f(z, u)
            k2 = f(z + h / 2, u + h * k1 / 2)
            k3 = f(z + h / 2, u + h * k2 / 2)
            u = u + h * (k1 + 2 * k2 + 2 * k3 + f(z + h, u + h * k3)) / 6
        states.append(u)
    return torch.stack(states)


def test_exponential_decay_has_the_classical_value_and_fourth_order():
    minus_u = [np.array([0.0, -1, 0])[:, None, None]]
    ends = [cross(minus_u, np.zeros(1), np.ones(1), np.ones(1), steps).end[0] for steps in (4, 8)]
    assert ends[0] == pytest.approx(0.36789420, abs=5e-9)
    assert (ends[0] - np.exp(-1)) / (ends[1] - np.exp(-1)) == pytest.approx(16, rel=0.15)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.integers(0, 9), min_size=2, max_size=4), min_size=1, max_size=3),
    st.lists(st.integers(1, 5), min_size=1, max_size=3),
    st.integers(1, 3),
)
def test_solution_and_gradient_are_those_of_autograd(depths, hidden, n_steps):
    chosen = ProfileSettings(members=2, hidden=hidden, n_steps=n_steps)
    profiles = [Measurements(np.array(z, float), np.arange(len(z)) ** 2.0) for z in depths]
    profiles.sort(key=lambda profile: -len(profile.knots))
    body = NeuralOdes(profiles, chosen)
    body.weights.data *= 2
    states = body(torch.arange(len(profiles[0].knots)).expand(len(body.weights), -1)[..., None]).mean[:, 0]
    ours, theirs = 0, 0
    for network, weights in enumerate(body.weights[:, 0].double()):
        expected = textbook_solution(weights, profiles[network // 2].knots, chosen)
        found = states[network, : len(expected)]
        torch.testing.assert_close(found, expected.float(), atol=1e-5, rtol=1e-5)
        ours, theirs = ours + found.sin().sum(), theirs + expected.sin().sum()
    gradients = [torch.autograd.grad(total, body.weights)[0] for total in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_curves_between_and_below_the_knots_solve_the_equation():
    chosen, measured = ProfileSettings(members=1), Measurements(np.array([1.0, 4, 10]), np.arange(3.0))
    weights = 2 * NeuralOdes([measured], chosen).weights.detach()[:, 0]
    z, own = np.array([0, 0.05, 0.4, 0.77, 1, 1.1, 6.3]), weights[0].double()
    exact = solve_ivp(
        lambda z, u: [rate(own[:-1], chosen.layer_shapes, z, torch.tensor(u[0]))],
        (0, z[-1]),
        own[-1:],
        t_eval=z,
        rtol=1e-9,
        atol=1e-9,
    )
    np.testing.assert_allclose(curves(weights.numpy(), measured, chosen, z), exact.y, atol=1e-4)
