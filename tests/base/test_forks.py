import subprocess
import sys

import pytest

SCRIPT = """
import os, signal
import polars as pl
import demur

def work():
    demur.decide_file("holdout.csv", "batch.csv", alpha=0.05)

def sets(truth):
    predictor = demur.SetPredictor([[0.9, 0.1]] * 99, truth, classes=["a", "b"])
    return predictor.predict([[0.9, 0.1]], 0.1)

def in_a_fork(work):
    if os.fork():
        return os.wait()
    signal.alarm(120)
    try:
        work()
        print("done", flush=True)
    except demur.InputError as error:
        print("refused" if "spawn" in str(error) else error, flush=True)
    os._exit(0)

in_a_fork(work)
work()
in_a_fork(work)
in_a_fork(lambda: sets(pl.Series(["a"] * 99)))
in_a_fork(lambda: sets(pl.Series(["a"] * 99, dtype=pl.Categorical)))
in_a_fork(lambda: sets(["a"] * 99).to_frame())
in_a_fork(lambda: sets(["a"] * 99))
work()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_fork_is_refused_only_once_polars_has_started_its_threads(tmp_path):
    (tmp_path / "holdout.csv").write_text("prob_a,prob_b,truth\n" + "0.9,0.1,a\n" * 99)
    (tmp_path / "batch.csv").write_text("prob_a,prob_b\n" + "0.9,0.1\n" * 99)
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True, cwd=tmp_path)
    assert printed.split() == ["done", "refused", "done", "refused", "refused", "done"]
