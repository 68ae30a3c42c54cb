"""What may leave a run, and how it reaches the output folder."""

import json
from pathlib import Path

import pytest

from probot_lib.errors import ProBotError
from probot_lib.pipeline.export import LISTING, export, export_folder
from probot_lib.pipeline.gate import GateError, advice, check_gate

GOOD, BAD = "calibrated", "miscalibrated"


def verdicts(**statuses):
    return {name: {"status": status, "headline": status} for name, status in statuses.items()}


@pytest.fixture
def result_of(tmp_path):
    """A pair's result, each of whose files holds the run's id."""

    def make(run_id, plots=0, inverse=GOOD):
        def file(name):
            (tmp_path / name).write_text(run_id)
            return str(tmp_path / name)

        observed = {"draws": file("d"), "summary": file("s")}
        return {
            "run_id": run_id,
            "study": "line",
            "metrics": {},
            "verdicts": verdicts(forward=GOOD, inverse=inverse, posterior=GOOD),
            "report": file("r"),
            "models": {"forward": file("f"), "inverse": file("i")},
            "posterior": {"pair": file("p")},
            "observed": plots and observed | {"plots": [file(f"corner_{n}.png") for n in range(plots)]},
        }

    return make


def test_the_gate_follows_the_corrected_posterior_where_there_is_one():
    def gate(**statuses):
        check_gate({"report": "", "verdicts": verdicts(**statuses)})

    gate(inverse=BAD, posterior=GOOD)
    with pytest.raises(GateError, match="posterior: miscalibrated"):
        gate(inverse=GOOD, posterior=BAD)
    with pytest.raises(GateError, match="inverse: miscalibrated"):
        gate(inverse=BAD)


@pytest.mark.parametrize(
    ("statuses", "words"),
    [
        ({"forward": "slightly off"}, []),
        ({"forward": BAD, "inverse": BAD}, ["calibration.method"]),
        ({"forward": "too few rows"}, ["table.test"]),
        ({"inverse": BAD, "posterior": GOOD}, ["predict with the pair"]),
        ({"inverse": BAD, "posterior": BAD}, ["calibration.method"]),
    ],
)
def test_each_failing_verdict_gets_its_remedy_once(statuses, words):
    assert all(word in told for word, told in zip(words, advice(verdicts(**statuses)), strict=True))


def test_an_export_replaces_the_last_one_and_nothing_else(result_of, tmp_path):
    folder = tmp_path / "new/out"
    first = export(result_of("first", plots=2), folder, gated=False)
    assert first["observed"]["plots"] == [str(folder / "corner_0.png"), str(folder / "corner_1.png")]
    (folder / "corner_7.png").write_text("the user's")

    second = export(result_of("second"), folder, gated=False)
    listing = json.loads((folder / LISTING).read_text())
    written = dict.fromkeys(["forward.probot", "inverse.probot", "pair.zip", "report.html"], "second")
    found = {path.name: path.read_text() for path in folder.iterdir() if path.name != LISTING}
    assert found == written | {"corner_7.png": "the user's"}
    assert (listing["run_id"], set(listing["files"])) == ("second", set(written))
    assert Path(second["posterior"]["pair"]) == folder / "pair.zip"


def test_an_inverse_model_that_fails_does_not_pass_the_gate_beside_its_pair(result_of, tmp_path):
    result, folder = result_of("run", inverse=BAD), tmp_path / "out"
    assert "inverse" in export(result, folder, gated=False)["models"]
    assert "inverse" not in export(result, folder, gated=True)["models"]
    assert (folder / "pair.zip").exists() and not (folder / "inverse.probot").exists()


def test_a_listing_cannot_remove_files_elsewhere(result_of, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / LISTING).write_text(json.dumps({"files": ["../thesis", str(tmp_path / "thesis")]}))
    (tmp_path / "thesis").touch()
    export(result_of("run"), tmp_path / "out", gated=False)
    assert (tmp_path / "thesis").exists()


@pytest.mark.parametrize("path", ["taken", "taken/deeper"])
def test_a_file_is_no_output_folder(path, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(ProBotError, match="taken is a file"):
        export_folder(tmp_path / path)
