import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn import functional

import probot_lib as pb
from probot_lib.columns.scalers import fit_scalers
from probot_lib.losses.objective import choose_loss, mse
from probot_lib.models.heads import build_head
from probot_lib.predictive.mixture import Mixture
from probot_lib.settings import ColumnSettings, ModelSettings
from probot_lib.training import checkpoint
from probot_lib.training.examples import Examples, Rows
from probot_lib.training.loop import Loop, window_has_stalled
from probot_lib.training.optimiser import Optimiser
from probot_lib.training.plan import Plan
from probot_lib.training.train import train


@pytest.fixture
def data(rng):
    x = rng.normal(size=(300, 2))
    return x, x + rng.normal(0, 0.3, x.shape)


@pytest.mark.parametrize(
    ("settings", "oracle"),
    [
        ({"loss": "mse"}, functional.mse_loss),
        ({"loss": "mae"}, functional.l1_loss),
        ({"loss": "mape"}, lambda mean, y: (((mean + 9) - (y + 9)) / (y + 9)).abs().mean()),
        (
            {"loss": "mae", "blend": 0.25},
            lambda m, y: 0.75 * functional.l1_loss(m, y) + 0.25 * functional.mse_loss(m, y),
        ),
        ({"loss": "nll"}, lambda mean, y: -torch.distributions.Normal(mean, 2).log_prob(y).sum(1).mean()),
    ],
)
def test_losses_agree_with_torch(rng, settings, oracle):
    mean, y = torch.tensor(rng.normal(size=(2, 50, 3)))
    loss = choose_loss(ModelSettings(**settings), torch.full((3,), -9.0))
    torch.testing.assert_close(
        loss(Mixture.gaussian(mean, torch.full_like(mean, 2)), y).mean(), oracle(mean, y)
    )


def test_without_rotation_the_optimiser_is_adam(rng):
    ours = torch.tensor(rng.normal(size=(2, 3, 4)), dtype=torch.float32)
    theirs = ours.clone().requires_grad_()
    optimiser, adam = Optimiser([ours], rotate=False), torch.optim.Adam([theirs], 0.01)
    for _ in range(30):
        theirs.grad = theirs.detach() ** 3
        adam.step()
        optimiser.step([ours**3], 0.01, 0)
    torch.testing.assert_close(ours, theirs.detach(), atol=1e-4, rtol=0)


def test_rotation_solves_a_problem_too_ill_conditioned_for_adam(rng):
    mixing = np.linalg.qr(rng.normal(size=(8, 8)))[0] * np.logspace(0, -2.5, 8)
    curvature, goal = (
        torch.tensor(v, dtype=torch.float32) for v in (mixing @ mixing.T, rng.normal(size=(1, 8, 8)))
    )
    errors = {}
    for rotate in (True, False):
        weights = torch.zeros_like(goal)
        optimiser = Optimiser([weights], rotate=rotate)
        for step in range(400):
            optimiser.step([(weights - goal) @ curvature], 0.05 * (1 - step / 400), 0)
        errors[rotate] = (weights - goal).abs().mean()
    assert errors[True] < errors[False] / 3


def test_the_window_rule():
    assert not window_has_stalled([5, 5, 5], 2, 0.1)
    assert not window_has_stalled([5, 4, 3, 2], 2, 1.9)
    assert window_has_stalled([9, 5, 4, 3, 2], 2, 2.1)


def test_early_stops_and_the_best_epoch_is_restored(rng):
    x, y = rng.normal(size=(2, 120, 3))
    scalers = fit_scalers(x, y, ColumnSettings())

    def trained(**settings):
        chosen = ModelSettings(
            epochs=60, members=1, components=1, covariance="diagonal", mean_first=False, **settings
        )
        return train(Rows(x[:60], y[:60]), Rows(x[60:], y[60:]), scalers, chosen, seed=0)

    model = trained(patience=10, widen=False)
    losses = model.history.val_loss
    assert len(losses) == model.notes["best_epoch"] + 10 and losses.iloc[-1] > losses.min() + 0.1
    assert -model.predict(x[60:]).log_prob(y[60:]).mean() == pytest.approx(losses.min(), abs=1e-4)
    assert len(trained(early_stop="window", stop_window=3, stop_delta=100).history) == 6


def test_member_k_is_the_model_of_seed_plus_k_less_one(data):
    scalers, rows = fit_scalers(*data, ColumnSettings()), Rows(*data)
    settings = {
        "epochs": 2,
        "components": 2,
        "covariance": "diagonal",
        "optimiser": "adam",
        "mean_first": False,
    }
    ensemble = train(rows, rows, scalers, ModelSettings(members=3, **settings), seed=5).history
    alone = train(rows, rows, scalers, ModelSettings(members=1, **settings), seed=7).history
    np.testing.assert_allclose(ensemble.query("member == 3").loss, alone.loss, rtol=1e-4)
    assert ensemble.loss.nunique() == 6


def test_a_seed_fixes_the_result_and_nothing_global_changes(quick_fit, data, two_threads):
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    first, again, other = (quick_fit(*data, steps=20, seed=seed).predict(data[0]).mean for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before
    assert torch.tensor(1e-30) * 1e-10 > 0


@pytest.mark.parametrize("stop_after", [2, 9])
def test_training_resumes_with_the_result_of_an_unbroken_run(data, tmp_path, monkeypatch, stop_after):
    monkeypatch.setattr(checkpoint.time, "monotonic", itertools.count(step=10).__next__)
    monkeypatch.setattr(checkpoint, "_TIMES_ITS_COST", 0)
    settings = ModelSettings(epochs=5, members=2, hidden=[8], dropout=0.1, mean_first=True)
    arguments, path = (
        (Rows(*data), Rows(*data), fit_scalers(*data, ColumnSettings()), settings),
        tmp_path / "state",
    )
    steps, step = [], Optimiser.step
    monkeypatch.setattr(Optimiser, "step", lambda *given: (steps.append(1), step(*given)))
    unbroken, unbroken_steps = train(*arguments, seed=0), len(steps)

    def interrupt(row):
        if row["epoch"] == stop_after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*arguments, seed=0, checkpoint=path, on_epoch=interrupt)
    resumed = train(*arguments, seed=0, checkpoint=path)
    assert len(steps) == 2 * unbroken_steps
    assert resumed.history.equals(unbroken.history)
    assert np.array_equal(resumed.predict(data[0]).sd, unbroken.predict(data[0]).sd)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"componets": 3}, "Did you mean 'components'"),
        ({"components": 10**6}, "components"),
        ({"head": "flow", "loss": "mse"}, "cannot train"),
        ({"device": "cuda:99"}, "no device"),
        ({"weights": [1, 2]}, "one a row"),
        ({"weights": -np.ones(300)}, "negative"),
        ({"bounds": {"y0": (0, 1)}}, "'y0' has .* outside its bounds"),
        ({"seed": -1}, "seed"),
    ],
)
def test_mistakes_are_named(data, settings, message):
    with pytest.raises(pb.ProBotError, match=message):
        pb.fit(*data, **settings)


def test_the_library_imports_neither_prefect_nor_mlflow():
    code = "import sys, probot_lib as pb; pb.fit, pb.evaluate; "
    code += "sys.exit(bool({'prefect', 'mlflow'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("head", ["mixture", "autoregressive", "flow", "quantile", "point"])
def test_a_saved_model_gives_the_same_answers(quick_fit, rng, tmp_path, head):
    x = rng.normal(size=(4200, 2))
    model = quick_fit(
        x,
        np.exp(x),
        head=head,
        steps=5,
        log=["y0"],
        bounds={"y1": (0, 1e3)},
        mean_first=True,
        recalibrate="always",
    )
    model.excluding([{"x0": (1, np.inf)}]).save(tmp_path / "model.probot")
    loaded = pb.load(tmp_path / "model.probot")
    assert loaded.predict(x[:3]).summary().equals(model.predict(x[:3]).summary())
    assert loaded.history.equals(model.history) and loaded.repairs
    assert loaded.predict([[0, 0], [1.5, 0]]).outside.tolist() == [False, True]
    with pytest.raises(pb.ProBotError, match="Unknown input 'x7'"):
        model.excluding([{"x7": (0, 1)}])


def test_damaged_foreign_and_newer_files_are_told_apart(quick_fit, data, tmp_path):
    path = tmp_path / "model.probot"
    quick_fit(*data, steps=5).save(path)
    whole, foreign = path.read_bytes(), {"w": torch.zeros(1)}
    for content in (
        whole[:-9],
        whole[:40],
        b"",
        whole[:-2] + b"xy",
        whole.replace(b"x0", b"x9"),  # in the description
        b"a,b\n1,2\n",
        safetensors.torch.save(foreign),
    ):
        path.write_bytes(content)
        with pytest.raises(pb.ProBotError, match="not a ProBot model"):
            pb.load(path)
    path.write_bytes(safetensors.torch.save(foreign, {"probot": json.dumps({"kind": "model", "format": 99})}))
    with pytest.raises(pb.ProBotError, match="Upgrade"):
        pb.load(path)


def test_a_tilde_means_the_home_folder(quick_fit, data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    quick_fit(*data, steps=5).save("~/model.probot")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert pb.load("~/model.probot").inputs == ["x0", "x1"]


def test_without_validation_rows_each_member_may_fit_rows_of_its_own():
    settings = ModelSettings(
        head="point", loss="mse", hidden=[4], epochs=400, optimiser="soap", learning_rate=0.03
    )
    x, slopes = torch.linspace(-1, 1, 9)[:, None], torch.tensor([1.0, -2.0])[:, None, None]
    rows, plan = Examples(x.expand(2, -1, -1), slopes * x, None), Plan("own", settings, 9, torch.ones(1))
    head = build_head(1, 1, settings, [torch.Generator().manual_seed(seed) for seed in (0, 1)])
    loop = Loop(head, mse, plan, rows, None, 0)
    fitted = loop.run(checkpoint.Checkpoint(None, x.device), print)
    torch.testing.assert_close(fitted(x.T).mean, rows.y, atol=0.02, rtol=0)
    assert len(loop.progress.losses) == 400 and not loop.progress.history
