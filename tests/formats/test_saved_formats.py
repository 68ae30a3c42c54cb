"""Files that an earlier ProBot saved must open with the same answers. Mend the code, never these files."""

import json
import shutil
from typing import get_args

import numpy as np
import pytest
from add_missing import add_missing
from saved_kinds import KINDS, SAVED, answers

import probot_lib as pb
from probot_lib.pairings import EpistemicName, HeadName

FILES = sorted(path for path in SAVED.iterdir() if path.suffix in (".probot", ".zip"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_file_gives_the_answers_that_it_gave(path):
    found = answers(path)
    for part, expected in json.loads(path.with_suffix(".json").read_text()).items():
        for name, values in expected.items():
            # Networks run in single precision, and processors round differently.
            np.testing.assert_allclose(found[part][name], values, 1e-3, 1e-5, err_msg=f"{part} {name}")


def test_every_kind_head_and_epistemic_method_has_a_file():
    assert set(KINDS) <= {path.name for path in FILES}, "Run python tests/formats/add_missing.py"
    models = [pb.load(path) for path in FILES if not path.stem.startswith(("pair", "profile"))]
    assert {model.settings.head for model in models} == set(get_args(HeadName)) - {"auto"}
    assert {model.settings.epistemic for model in models} == {None, *get_args(EpistemicName)}


@pytest.mark.parametrize(("name", "load"), [("full.probot", pb.load), ("profiles.probot", pb.load_profile)])
def test_a_later_format_asks_for_an_upgrade(name, load, tmp_path):
    later = (SAVED / name).read_bytes().replace(rb"\"format\": 1", rb"\"format\": 9")
    (tmp_path / name).write_bytes(later)
    with pytest.raises(pb.ProBotError, match=r"has format 9, and this ProBot reads up to \d+. Upgrade"):
        load(tmp_path / name)


def test_adding_a_kind_leaves_the_others_as_they_are(tmp_path):
    folder = shutil.copytree(SAVED, tmp_path / "saved")
    (folder / "full.probot").write_text("earlier")
    for path in folder.glob("point.*"):
        path.unlink()
    add_missing(folder)
    assert (folder / "full.probot").read_text() == "earlier"
    assert pb.load(folder / "point.probot").settings.head == "point"
