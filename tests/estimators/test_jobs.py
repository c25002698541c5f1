import sys

import pytest

from demur.estimators import jobs


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_progress_shows_only_for_long_work_on_a_terminal(
    terminal, quiet_seconds, shown, monkeypatch, capsys
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(jobs, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setenv("TERM", "xterm")
    assert jobs.run_jobs(pow, [(2, 1), (2, 2), (2, 3)], 3, None) == [2, 4, 8]
    printed = capsys.readouterr()
    assert ("Training" in printed.err, printed.out) == (shown, "")
