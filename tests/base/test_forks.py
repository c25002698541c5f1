import subprocess
import sys

import pytest

SCRIPT = """
import os, signal
import polars as pl
import demur
from demur.base.forks import check_polars_threads

def work():
    check_polars_threads()
    pl.read_csv(b"a\\n1\\n2").group_by("a").len()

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
work()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_fork_is_refused_only_once_polars_has_started_its_threads():
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert printed.split() == ["done", "refused"]
