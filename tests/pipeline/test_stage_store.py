"""The stage store, with no Prefect and no process."""

import errno
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probot_lib.errors import ProBotError
from probot_lib.pipeline import cache
from probot_lib.pipeline.live import live_run
from probot_lib.pipeline.progress import Progress, Reader, checkpoint_folder
from probot_lib.pipeline.stage import File, Stage, key_of
from probot_lib.pipeline.store import MANIFEST, Store
from probot_lib.pipeline.workdir import Workdir
from probot_lib.pipeline.workers import Workers


def repeat(folder, text, times, **options):
    (folder / "out.txt").write_text(text.read_text() * times)


@pytest.fixture
def store(tmp_path):
    return Store(Workdir(tmp_path).stages, run_id="first")


@pytest.fixture
def stage(tmp_path):
    (tmp_path / "in.txt").write_text("ab")
    arguments = {"text": File.of(tmp_path / "in.txt"), "times": 2}
    return Stage("train_forward", f"{__name__}:repeat", arguments, code={"repeat": "1"})


def changed(stage, **arguments):
    return replace(stage, arguments=stage.arguments | arguments)


def test_a_stage_runs_once_whatever_its_options_and_wherever_its_files_are(store, stage, tmp_path):
    first = store.run(stage)
    assert (first.reason, first["out.txt"].path.read_text()) == ("not cached yet", "abab")
    moved = Store(shutil.move(store.root, tmp_path / "moved"), run_id="second")
    elsewhere = changed(stage, text=File.of((tmp_path / "in.txt").rename(tmp_path / "renamed.txt")))
    again = moved.run(replace(elsewhere, options={"workers": 8}))
    assert (again.ran, again.made_by) == (False, "first")
    assert again["out.txt"].path.is_relative_to(moved.root)


def test_each_kind_of_change_reruns_it_and_is_named(store, stage, tmp_path):
    store.run(stage)
    assert store.run(changed(stage, times=3)).reason == "settings changed: times"
    assert store.run(replace(stage, code={"repeat": "2"})).reason == "code changed: repeat"
    (tmp_path / "in.txt").write_text("xy")
    output = store.run(changed(stage, text=File.of(tmp_path / "in.txt")))
    assert (output.reason, output["out.txt"].path.read_text()) == ("input changed: text", "xyxy")


@pytest.mark.parametrize("file", ["out.txt", MANIFEST])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("abxb")])
def test_a_damaged_output_is_rebuilt(store, stage, file, damage):
    damage(store.run(stage).folder / file)
    output = store.run(stage)
    assert (output.reason, output["out.txt"].path.read_text()) == ("output damaged", "abab")


@pytest.mark.parametrize(("pattern", "runs"), [("train_forward", 1), ("train", 1), ("all", 1), ("tra", 0)])
def test_refresh_forces_a_stage_once_a_run(store, stage, pattern, runs):
    store.run(stage)
    refreshing = replace(store, refresh=[pattern], run_id="second")
    assert sum(refreshing.run(stage).ran for _ in range(2)) == runs


def test_a_reproduction_is_built_beside_the_original(store, stage):
    original = store.run(stage)
    again = replace(store, reproducing=True, run_id="second")
    assert again.run(stage).folder != original.folder
    assert store.run(stage).made_by == "first"
    assert not replace(again, kept=["train"]).run(stage).ran


def test_a_failed_build_keeps_the_old_output_and_its_checkpoint_and_nothing_else(store, stage):
    def fill_the_disk(stage, folder):
        (checkpoint_folder(folder) / "checkpoint").write_text("epoch 3")
        (folder / "out.txt").write_text("a")
        raise OSError(errno.ENOSPC, "No space left on device")

    store.run(stage)
    for failing, attempt in [
        (replace(store, refresh=["all"], run_id="2"), stage),
        (store, changed(stage, times=3)),
    ]:
        with pytest.raises(OSError, match="No space"):
            failing.run(attempt, fill_the_disk)
    assert [path.read_text() for path in store.root.rglob("out.txt")] == ["abab"]
    assert store.run(changed(stage, times=3)).reason == "resumed from its checkpoint"
    assert len(store.unfinished()) == 1


def test_an_input_that_changes_during_the_build_is_not_cached_under_its_old_digest(store, stage, tmp_path):
    (tmp_path / "in.txt").write_text("changed since it was hashed")
    with pytest.raises(ProBotError, match="changed while it was being read"):
        store.run(stage)
    assert store.folders() == []


def test_of_those_who_ask_at_once_one_builds(store, stage):
    def slowly(stage, folder):
        time.sleep(0.1)
        return stage.build(folder)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: store.run(stage, slowly).ran, range(4))) == 1


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(values, values)
def test_settings_have_the_same_key_exactly_when_they_are_the_same(one, other):
    keys = {key_of("s", Stage("s", "", {"value": value}, code={}).recipe()) for value in (one, other)}
    assert (len(keys) == 1) == (repr(one) == repr(other))


def test_keys_follow_only_the_code_that_a_stage_imports():
    def code(kind):
        return Stage(kind, f"probot_lib.pipeline.stages.{kind}:{kind}").recipe()["code"].keys()

    assert code("train") >= {"probot_lib.training.loop", "torch"}
    assert code("report") >= {"probot_lib.plots.gallery", "matplotlib"}
    assert not any(part in name for name in code("train") for part in ("plot", "diagnostics", "cli", "track"))
    assert not any("training" in name for name in code("split"))


def test_a_worker_that_dies_is_reported_and_replaced(store):
    workers = Workers(1)
    try:
        with pytest.raises(RuntimeError, match="TypeError"):
            store.run(Stage("mistaken", "os:abort", code={}), workers.build)
        with pytest.raises(ProBotError, match="building fatal died"):
            store.run(Stage("fatal", "sys:exit", code={}), workers.build)
        assert store.run(Stage("fine", "os:listdir", code={}), workers.build).ran
    finally:
        workers.stop()


def test_news_is_read_once_and_only_in_whole_lines(tmp_path):
    reader, progress = Reader(tmp_path / "news"), Progress(tmp_path / "news")
    assert reader.read() == []
    progress(done=1)
    with progress.path.open("a", buffering=1) as file:
        print('{"done"', end="", file=file, flush=True)
        assert reader.read() == [{"done": 1}]
        print(": 2}", file=file)
    assert reader.read() == [{"done": 2}]


def test_only_what_the_latest_run_left_unused_is_pruned_and_never_during_a_run(store, stage, tmp_path):
    workdir, old, new = Workdir(tmp_path), store.run(stage), store.run(changed(stage, times=3))
    for output in (old, new):
        cache.remember_latest(workdir, "study", [output])
    unused = [entry for entry in cache.entries(workdir) if not entry.studies]
    assert [entry.size for entry in unused] == [4 + (old.folder / MANIFEST).stat().st_size]
    with live_run(workdir, None), pytest.raises(ProBotError, match="in progress"):
        cache.remove(workdir, unused)
    cache.remove(workdir, unused)
    assert store.folders() == [new.folder]
