import numpy as np
import pandas as pd
import pytest

from probot_lib.pipeline.simulation import shard_folder_of, shard_folders
from probot_lib.pipeline.stages.simulate import plan_parts, simulate_part

pytestmark = pytest.mark.slow

NOISY = "count(theta); return theta + rng.normal(size=theta.shape)"
EVERY_GENERATOR = """
time.sleep(0.001)
return [rng.random(), np.random.random(), random.random(), KEPT.random(), LEGACY.rand(), OWN.random(), FIXED]
"""
KEPT_GENERATORS = """
KEPT, LEGACY, OWN = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
FIXED = np.random.random()
"""


def shard_names(bench):
    return sorted(path.name for path in shard_folder_of(bench.output, bench.store).iterdir())


def test_tables_do_not_depend_on_the_workers_and_no_noise_repeats(new_bench):
    one, two = new_bench("one"), new_bench("two")
    for workers, bench in enumerate([one, two], 1):
        bench.define(EVERY_GENERATOR, KEPT_GENERATORS)
        bench.run(workers=workers, vectorized=False)
    assert (one.output.files, shard_names(one)) == (two.output.files, shard_names(two))
    tables = [one.table("train"), one.table("test")]
    one.run({"seed": 1}, vectorized=False)
    rows = pd.concat([*tables, one.table("train"), one.table("test")])
    assert rows.pop("x7").nunique() == 1
    assert np.unique(rows).size == rows.size == 600 * 8


def test_torchs_global_noise_follows_the_call_too(bench):
    bench.define("return torch.rand(len(theta), dtype=torch.float64)", "import torch; torch.manual_seed(0)")
    bench.run(n_train=100)
    bench.run(n_train=200)  # in a new process, which starts from the same state
    assert pd.concat([bench.table(), bench.table("test")]).x1.nunique() == 300


@pytest.mark.parametrize(("vectorized", "repeated"), [(True, 50), (False, 0)])
def test_more_rows_reuse_finished_calls_and_match_a_fresh_run(new_bench, vectorized, repeated):
    grown, fresh = new_bench("grown"), new_bench("fresh")
    for bench in (grown, fresh):
        bench.define(NOISY)
    small = grown.run(n_train=250, vectorized=vectorized)
    large = grown.run(n_train=400, vectorized=vectorized)
    assert grown.rows_called == 500 + repeated  # only an unfilled last batch is made again
    assert large.files == fresh.run(n_train=400, vectorized=vectorized).files
    assert large.files["test.parquet"] == small.files["test.parquet"]


def test_fewer_rows_new_names_and_another_timeout_call_nothing(bench):
    bench.define(NOISY)
    bench.run()
    before = bench.table()
    bench.run(n_train=100, outputs=["a", "b"], timeout=50)
    assert bench.rows_called == 300
    assert bench.table().equals(before[:100].set_axis(["u", "v", "a", "b"], axis=1))


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"prior.v": {"normal": [0, 1]}}, {"simulator.batch_size": 50}]
)
def test_what_changes_the_numbers_simulates_anew(bench, change):
    bench.define(NOISY)
    bench.run()
    bench.run(change)
    assert (bench.rows_called, len(shard_folders(bench.store))) == (600, 2)


def test_damage_costs_only_the_damaged_shard(bench):
    bench.define(NOISY)
    first = bench.run()
    first["train.parquet"].path.unlink()
    assert (bench.run().files, bench.rows_called) == (first.files, 300)

    first["train.parquet"].path.unlink()
    shard = min(shard_folder_of(first, bench.store).iterdir(), key=lambda path: path.stat().st_size)
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    assert (bench.run().files, bench.rows_called) == (first.files, 400)


def test_parts_for_a_cluster_give_the_same_tables_and_can_be_repeated(new_bench):
    whole, parted = new_bench("whole"), new_bench("parted")
    for bench in (whole, parted):
        bench.define(NOISY)
    simulation = parted.simulation(vectorized=False)
    parts = plan_parts(simulation, 2, dict)
    for calls in [parts[1], parts[0], parts[1]]:
        simulate_part(simulation, calls, dict)
    assert parted.rows_called == 300
    assert parted.run(vectorized=False).files == whole.run(vectorized=False).files
    assert (parted.rows_called, shard_names(parted)) == (300, shard_names(whole))


def test_named_outputs_are_matched_by_name(bench):
    bench.define("""
        outputs = [("first", theta[0]), ("second", theta[1])]
        return dict(outputs[:: rng.choice([1, -1])])
    """)
    bench.run(vectorized=False)
    table = bench.table()
    assert table["first"].equals(table.u) and table["second"].equals(table.v)


def test_writing_to_theta_does_not_change_the_table(bench):
    bench.define("theta *= 2; return theta")
    bench.run({"prior.x1": {"integer": [1, 3]}})
    table = bench.table()
    assert list(table) == ["u", "v", "x1", "y1", "y2", "y3"]
    assert table.y1.equals(2 * table.u) and set(table.x1) == {1, 2, 3}


def test_a_square_result_is_taken_when_its_rows_come_first(bench):
    bench.define("return theta[:, [0]] * np.arange(100)")
    bench.run()
    assert bench.table().x2.equals(bench.table().u)


def test_all_that_a_simulator_prints_goes_to_standard_error(bench, capfd):
    bench.define("print('python'); os.write(1, b'compiled'); os.system('echo program'); return theta")
    bench.run()
    printed = capfd.readouterr()
    assert printed.out == ""
    assert [printed.err.count(word) for word in ("python", "compiled", "program")] == [3, 3, 3]
