import pytest

from probot_lib.errors import ProBotError
from probot_lib.pipeline.partitions import plan
from probot_lib.pipeline.stage import File


@pytest.fixture
def survey(tmp_path):
    names = ["a.b.CSV.gz", "tile=1/p.parquet", "tile 1/p.parquet", "_tmp/p.csv", ".p.csv", "notes.md"]
    for name in [*names, "../model.probot"]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).touch()
    return tmp_path / "model.probot", tmp_path / "in"


def test_outputs_mirror_the_tables(survey, tmp_path):
    outputs = [
        part.output.relative_to(tmp_path).as_posix() for part in plan(*survey, tmp_path / "out", "*", "csv")
    ]
    assert outputs == ["out/a.b.csv", "out/tile 1/p.csv", "out/tile=1/p.csv"]


def test_each_partition_has_its_own_stage_and_random_numbers(survey, tmp_path):
    options = {"samples": 1, "seed": 0}
    stages = [part.stage(File.of(survey[0]), options) for part in plan(*survey, tmp_path / "out")]
    assert len({stage.name for stage in stages}) == len({stage.arguments["seed"] for stage in stages}) == 3


@pytest.mark.parametrize("output", ["in", "in/out", "none/../in"])
def test_output_within_the_input_is_refused(survey, tmp_path, output):
    with pytest.raises(ProBotError, match="within the input"):
        plan(*survey, tmp_path / output)


def test_no_output_replaces_another_partition(survey, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.b.parquet").symlink_to(tmp_path / "in/tile=1/p.parquet")
    with pytest.raises(ProBotError, match="would overwrite"):
        plan(*survey, tmp_path / "out", "*.gz")


def test_two_tables_with_one_output_are_refused(survey, tmp_path):
    (tmp_path / "in/a.b.fits").touch()
    with pytest.raises(ProBotError, match="would both be written"):
        plan(*survey, tmp_path / "out")


def test_a_pattern_that_matches_nothing_is_refused(survey, tmp_path):
    with pytest.raises(ProBotError, match="no table that matches"):
        plan(*survey, tmp_path / "out", "*.xlsx")
