from probot_lib.pipeline import display


def test_a_log_file_hears_of_a_long_stage_now_and_then(capsys, monkeypatch):
    with display.open_display() as shown:
        shown.advance("simulate", {"total": 3500, "done": 10})
        monkeypatch.setattr(display, "_SECONDS_BETWEEN_LINES", -1)
        shown.advance("simulate", {"total": 3500, "advance": 1190})
    assert capsys.readouterr().err.split() == ["simulate", "at", "1,200", "of", "3,500"]
