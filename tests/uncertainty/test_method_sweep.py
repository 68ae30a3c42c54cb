"""Named points of a sweep, as the table of methods uses them."""

import tomllib
from pathlib import Path
from typing import get_args

import pytest

from probot_lib import pairings
from probot_lib.cli.sweep import _print_ranking
from probot_lib.errors import ProBotError
from probot_lib.pipeline.grid import expand

FOLDER = Path(__file__).parents[2] / "benchmarks" / "methods"


def test_the_table_of_methods_leaves_none_out():
    named = tomllib.loads((FOLDER / "points.toml").read_text())
    models = [study.model.with_head_and_loss() for _, study in expand(FOLDER, None, None, named)]
    assert {model.head for model in models} == set(get_args(pairings.HeadName))
    assert {model.loss for model in models} == set(get_args(pairings.LossName)) - {"mape"}
    assert {model.epistemic for model in models} == {None, *pairings.DRAWING}


def test_named_points_add_to_the_study_and_are_multiplied_by_a_grid():
    named = {"plain": {}, "robust": {"model": {"loss": "cauchy"}}}
    points = expand("polynomial", ["model.epochs=3"], ["seed=1,2"], named)
    assert [
        (point["point"], study.model.loss, study.seed, study.model.epochs) for point, study in points
    ] == [(name, loss, seed, 3) for name, loss in (("plain", None), ("robust", "cauchy")) for seed in (1, 2)]


@pytest.mark.parametrize("changes", ["cauchy", {"model": {"los": "mse"}}, {"compute": {"workers": 1}}])
def test_a_mistaken_point_is_named(changes):
    with pytest.raises(ProBotError, match="At the point 'odd'"):
        expand("polynomial", None, None, {"odd": changes})


def test_scores_are_printed_for_the_points_that_finished(capsys):
    metrics = {"forward": {"nll": 1.5, "crps": 0.25, "mae": 0.5, "coverage": 0.9}}
    done = {"settings": {"point": "a"}, "score": 2.0, "metrics": metrics, "training_seconds": 3.14}
    failed = {"settings": {"point": "b"}, "score": None, "error": "diverged"}
    _print_ranking({"points": [done, failed], "ranked_by": "validation_nll"}, scores=True)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"1 a 2 1.5 0.25 0.5 0.9 3.1", "2 b failed"} < set(lines)
