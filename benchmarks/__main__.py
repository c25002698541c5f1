"""Measure the tables of a page of the manual, and write them into it.

The page names each: what stands between <!--table:MODULE.FUNCTION--> and <!--end--> is replaced.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

MARKED = re.compile(r"(<!--table:(\S+)-->\n).*?(<!--end-->)", re.DOTALL)
PEERS = (
    "MAPIE",
    "crepes",
    "TorchCP",
    "stratcp",
    "venn-abers",
    "statsforecast",
    "BARGAIN",
    "buscarpy",
)
LONGEST_SECONDS = 2400


def machine():
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return (
        f"Measured on {os.process_cpu_count()} cores of an {processor} ({get_host_cpu_name()}), "
        f"with Python {platform.python_version()}, beside {peers}.\n"
    )


def measured(name, variables):
    """Return a table, from a process of its own, so that none disturbs or ends another."""
    module, function = name.split(".")
    command = [sys.executable, "-m", f"benchmarks.{module}", function]
    options = {"env": variables, "timeout": LONGEST_SECONDS, "text": True}
    return subprocess.check_output(command, **options).lstrip()


def with_table(text, name, table):
    return MARKED.sub(lambda old: old[1] + table + old[3] if old[2] == name else old[0], text)


def main(cache):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("tables", nargs="*", help="MODULE or MODULE.FUNCTION; by default, all")
    parser.add_argument("--data", type=Path, default=".", help="the folder of real data")
    parser.add_argument("--quick", action="store_true", help="run small, and write nothing")
    options = parser.parse_args()
    names = [found[2] for found in MARKED.finditer(options.page.read_text())]
    called = {name: {name, name.partition(".")[0]} for name in names}
    if unknown := set(options.tables).difference(*called.values()):
        parser.error(f"no table {unknown.pop()}. The page has: {' '.join(names)}")
    if options.tables:
        names = [name for name in names if called[name] & {"machine", *options.tables}]

    # A new cache, since Numba's own misses an edit to a helper in another file.
    variables = {"NUMBA_CACHE_DIR": cache} | os.environ | {"DEMUR_COMPILE": "always"}
    variables |= {"BENCH_DATA": str(options.data.resolve()), "BENCH_QUICK": "1" * options.quick}
    failed = []
    for name in names:
        start = time.perf_counter()
        try:
            table = machine() if name == "machine" else measured(name, variables)
        except subprocess.SubprocessError as error:
            print(error, file=sys.stderr)
            failed.append(name)
            continue
        print(f"{name}, in {time.perf_counter() - start:.0f} s\n{table}", flush=True)
        if not options.quick:
            options.page.write_text(with_table(options.page.read_text(), name, table))
    if failed:
        sys.exit(f"These tables failed, and stand as they were: {' '.join(failed)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
