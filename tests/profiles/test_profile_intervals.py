import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import probot_lib as pb
from probot_lib.profiles import departure

CONTRACT = runpy.run_path(str(Path(__file__).parents[1] / "predictive" / "test_contract.py"))


@pytest.fixture(params=[None, 0.5])
def pred(request, decay):
    return decay.predict([2, 45, 130], noise=request.param)


@pytest.fixture
def exact(pred):
    return pred


# The parts of the shared contract that do not need two targets.
test_cdf_undoes_quantile = CONTRACT["test_cdf_undoes_quantile"]
test_draws_follow_the_quantiles = CONTRACT["test_draws_follow_the_quantiles"]
test_moments_are_those_of_the_draws = CONTRACT["test_moments_are_those_of_the_draws"]
test_crps_is_the_integral_that_defines_it = CONTRACT["test_crps_is_the_integral_that_defines_it"]
test_slicing_keeps_each_row = CONTRACT["test_slicing_keeps_each_row"]
test_a_seed_fixes_the_draws_and_nothing_global = CONTRACT["test_a_seed_fixes_the_draws_and_nothing_global"]


def test_the_density_integrates_to_the_cdf(pred):
    y = np.linspace(*pred[1].quantile([0.2, 0.9]).ravel(), 201)
    assert integrate.simpson(np.exp(pred[1].log_prob(y)), y) == pytest.approx(0.7, abs=1e-5)


def test_no_depths_give_empty_results(decay):
    assert decay.predict([]).summary().shape == decay.table([]).shape == (0, 5)


def test_the_variance_splits_into_given_noise_and_the_members_spread(decay):
    aleatoric, epistemic = decay.predict([45, 400], noise=0.5).variance_split()
    np.testing.assert_allclose(aleatoric, 0.25)
    np.testing.assert_allclose(epistemic[:, 0], decay.predict_members([45, 400]).var(0))
    assert epistemic[1, 0] > 10 * epistemic[0, 0]


def test_the_members_own_intervals(decay):
    members = decay.predict_members([45])[:, 0]
    t = stats.t(4, members.mean(), members.std(ddof=1) * np.sqrt(1 + 1 / 5)).interval(0.8)
    for interval, ends in {"t": t, "quantile": np.quantile(members, [0.1, 0.9])}.items():
        np.testing.assert_allclose(decay.table([45], level=0.8, interval=interval).iloc[0, 3:], ends)


def test_each_process_is_a_multivariate_t_with_a_vague_level():
    z, u = np.array([0.1, 0.3, 0.35, 1, 0.6]), np.array([1.5, 0.1, 0.4, -0.9])
    kernel = departure._Kernel(1.0, smooth=True)
    processes, constants = departure._Processes(kernel, z[:4], u), []
    for place, (fade, nugget) in enumerate(zip(departure._FADE[:, 0], departure._NUGGET[:, 0], strict=True)):
        amplitude = (z + departure._FADES_FROM) ** -fade
        covariance = np.outer(amplitude, amplitude) * (kernel(z, z) + nugget * np.eye(5))
        contrasts = np.eye(5)[1:] - np.eye(5)[0]  # differences from the first value do not see the level
        joint, seen = contrasts @ covariance @ contrasts.T, u[1:] - u[0]
        pull, square = (
            np.linalg.solve(joint[:3, :3], joint[3, :3]),
            seen @ np.linalg.solve(joint[:3, :3], seen),
        )
        expected = u[0] + pull @ seen, square / 3 * (joint[3, 3] - pull @ joint[3, :3])
        np.testing.assert_allclose(processes.at(z[4:])[:, place, 0], expected, rtol=1e-6)
        evidence = -(np.linalg.slogdet(joint[:3, :3])[1] + 3 * np.log(square)) / 2
        constants.append(evidence - processes.log_evidence[place])
    assert np.ptp(constants) < 1e-6


@pytest.mark.parametrize("count", [2, 3, 6, 30])
def test_the_nodes_stand_for_a_student_t(count):
    z = np.linspace(0, 1, count)
    found, query = departure.Departure(z, np.sin(9 * z)), np.array([0.37])
    variance, offset = found._variances(query, np.zeros(1))[:, 0]
    sds = np.sqrt((found.sds(query, np.zeros(1))[:, 0] ** 2 - offset) / variance)
    for level in (0.75, 0.95):
        assert departure.SHARES @ stats.norm.cdf(stats.t(count - 1).ppf(level) / sds) == pytest.approx(
            level, abs=0.005
        )


def test_the_default_interval_holds_left_out_values_and_the_members_spread_does_not():
    rng = np.random.default_rng(0)
    z = rng.uniform(0, 150, (40, 5))
    values = 20 * np.exp(-z / rng.uniform(15, 60, (40, 1))) + rng.normal(0, 1, z.shape)
    table = pd.DataFrame({"id": np.arange(40).repeat(5), "z": z.ravel(), "y": values.ravel()})
    fits = pb.fit_profiles(table, depth="z", value="y", id="id", members=2, epochs=120, n_steps=1, lr=0.03)
    left_out = fits.left_out()
    coverage = left_out.coverage(level=0.8)
    assert coverage["count"].to_dict() == {"shallowest": 40, "interior": 120, "deepest": 40, "all": 200}
    assert coverage.loc["all", "coverage"] == pytest.approx(0.8, abs=3 * np.sqrt(0.8 * 0.2 / 200))
    assert left_out.coverage(level=0.8, interval="quantile").loc["all", "coverage"] < 0.3


def test_a_left_out_depth_is_predicted_by_a_fit_that_saw_none_of_its_rows(fits):
    whole = fits["b"]
    table = whole.left_out().table().query("depth == 20")
    kept = whole.depths != 20
    refit = pb.fit_profile(whole.depths[kept], whole.values[kept], epochs=30, members=3)
    assert sorted(table["value"]) == sorted(whole.values[~kept])
    np.testing.assert_allclose(table["upper"], refit.table([20, 20])["upper"], rtol=1e-5)
    with pytest.raises(pb.ProBotError, match="3 or more"):
        fits["c"].left_out()
