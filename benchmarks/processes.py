"""The time and the peak memory of whole processes."""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

# A process starts with its parent's peak memory, so a small one is put between.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""
# The processes run in another folder, and must import the same code as this one.
PATHS = os.pathsep.join(str(Path(path).resolve()) for path in sys.path if "site-" not in path)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(job, **variables):
    """Run a `demur` command line, or Python code, under demur's defaults."""
    arguments = ["-m", "demur.cli", *shlex.split(job)[1:]] if job[:6] == "demur " else ["-c", job]
    dropped = "DEMUR_COMPILE", "PYTHONDONTWRITEBYTECODE"
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    done = subprocess.run(
        [sys.executable, "-c", STOPWATCH, sys.executable, *arguments],
        env=kept | {"PYTHONPATH": PATHS} | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{job}\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def best_cost(job, repeats=2, measure=cost_of):
    """Return the cost of the quickest run. Each finds the folder without the last one's files."""
    before, costs = set(Path().iterdir()), []
    for _ in range(repeats):
        for output in set(Path().iterdir()) - before:
            output.unlink()
        costs.append(measure(job))
    return min(costs)


@contextlib.contextmanager
def in_new_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield
