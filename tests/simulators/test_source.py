import os
import py_compile
import shutil

import pytest

from probot_lib.errors import ProBotError
from probot_lib.system import source
from probot_lib.system.source import module_digests


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A stand-in for ProBot's own folder. Calling it writes files and returns the digests."""

    def digests(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return module_digests("probot_lib.stage")

    monkeypatch.setattr(source, "PACKAGE", tmp_path)
    source._own_files.cache_clear()
    yield digests
    source._own_files.cache_clear()


def test_own_digests_follow_imports_of_every_form(package):
    digests = package(
        {
            "__init__.py": "",
            "stage.py": "import numpy\nfrom probot_lib.a import b\ndef f():\n    import probot_lib.lazy",
            "a/__init__.py": "from . import eager",
            "a/b.py": "try:\n    from ..up import name\nexcept ImportError:\n    from .c import *",
            "a/c.py": "import probot_lib.stage",
            **dict.fromkeys(["a/eager.py", "lazy.py", "up.py", "unused.py", "a/unused.py"], ""),
        }
    )
    found = [name.removeprefix("probot_lib") for name in digests]
    assert found == ["", ".a", ".a.b", ".a.c", ".a.eager", ".lazy", ".stage", ".up"]


def test_a_template_counts_for_the_module_that_names_it(package):
    before = package({"stage.py": "PAGE = 'page.html'", "page.html": "1", "other.html": "1"})
    assert package({"other.html": "2"}) == before
    assert package({"page.html": "22"}) != before


def test_a_process_that_outlives_an_edit_shares_keys_with_neither_version(package):
    old = package({"stage.py": "VERSION = 1"})
    mixed = package({"stage.py": "VERSION = 22"})
    source._first_digests.clear()  # as in a new process
    assert old != mixed != package({}) != old


@pytest.mark.parametrize(
    ("statement", "file"),
    [
        ("from helper import SCALE", "helper.py"),
        ("from physics.constants import SCALE", "physics/constants.py"),
        ("import importlib; SCALE = importlib.import_module('hel' + 'per').SCALE", "helper.py"),
        ("sys.path.append('../library'); from far import SCALE", "../library/far.py"),
    ],
)
def test_an_edit_to_an_imported_module_is_never_missed(bench, statement, file):
    bench.write(file, "SCALE = 2")
    bench.define(f"{statement}\nreturn theta * SCALE")
    bench.run()
    bench.write("unrelated.py", "SCALE = 0")
    assert not bench.run().ran

    # The same size and time, so Python would take its old .pyc for current.
    path = bench.folder / file
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    stamp = path.stat().st_mtime_ns
    bench.write(file, "SCALE = 3")
    os.utime(path, ns=(stamp, stamp))
    assert "code changed" in bench.run().reason
    assert bench.table().x1.equals(3 * bench.table().u)

    bench.write(file, "SCALE = 2")
    assert not bench.run().ran


@pytest.mark.parametrize("function", ["physics/model.py:simulate", "physics.model:simulate"])
def test_a_simulator_in_a_package_can_use_relative_imports(bench, function):
    bench.write("physics/__init__.py", "")
    bench.write("physics/constants.py", "SCALE = 2")
    bench.write("physics/model.py", "from .constants import SCALE\ndef simulate(t, rng): return t * SCALE")
    bench.run(function=function)
    assert bench.table().x1.equals(2 * bench.table().u)
    assert list(bench.output.recipe["code"])[:3] == ["physics", "physics.constants", "physics.model"]


def test_a_simulator_can_share_its_name_with_a_library(bench):
    bench.write("signal.py", "def simulate(theta, rng): return -theta")
    bench.run(function="signal.py:simulate")
    assert bench.table().x1.equals(-bench.table().u)


def test_declared_files_count_by_content(bench):
    bench.define("return theta * np.loadtxt('scale.txt')")
    for scale in (2, 3):
        bench.write("scale.txt", str(scale))
        bench.run(files=["scale.txt"])
        assert bench.table().x1.equals(scale * bench.table().u)


def test_the_key_holds_no_library_no_code_of_probot_and_no_path(bench, new_bench):
    bench.define("return theta", preamble="import probot_lib.errors")
    assert list(bench.run().recipe["code"]) == ["sim", "simulation format"]
    moved = new_bench("moved")
    shutil.copytree(bench.folder, moved.folder, dirs_exist_ok=True)
    assert not moved.run().ran


def test_code_that_changes_after_it_was_keyed_is_refused(bench):
    bench.define("return theta")
    stage = bench.simulation().stage()
    bench.define("return -theta")
    with pytest.raises(ProBotError, match="sim.py changed while"):
        bench.store.run(stage)
