import pandas as pd
import pytest

import probot_lib as pb

TABLE = "pit,cm,carbon\n=A,0,30\n=A,10,21\n=A,40,9\nB,5,12\nB,50,4\nC,5,1\n"


@pytest.mark.slow
def test_profiles_are_cached_and_tracked(served_lab):
    lab = served_lab
    (lab.root / "pits.csv").write_text(TABLE)
    command = ["profile", "pits.csv", "--depth", "cm", "--value", "carbon", "--id", "pit", "--epochs", "10"]
    first = lab.start(*command, "--json").json()
    assert set(first["stages"].values()) == {"ran"}
    assert (first["profiles"], first["skipped"], first["metrics"]["left_out"]["count"]) == (2, ["C"], 3)

    second = lab.start(*command, "--at", "20", "-o", "out.csv").wait()
    assert "1 stages ran, 4 were cached" in second.out and first["headline"] in second.out
    written, fits = pd.read_csv(lab.root / "out.csv"), pb.load_profile(first["model"])
    assert written["id"].tolist() == ["'=A", "B"]
    assert written["upper"].tolist() == pytest.approx(fits.table([20])["upper"].tolist())
    logged = lab.query("mlflow", "SELECT value FROM metrics WHERE key = 'check_profiles/crps'")
    assert logged == [(first["metrics"]["left_out"]["crps"],)] * 2

    again = lab.start("reproduce", first["run_id"]).wait().out
    assert "5 stages ran" in again and f"match those of run {first['run_id']} exactly" in again
    assert not lab.unfinished()
