"""Polars starts its threads once. A forked process has none of them, and would wait for ever."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from demur.base.errors import InputError

_were_started = _are_lost = False


def check_polars_threads() -> None:
    """Refuse work that needs Polars' threads, where a fork has left them behind."""
    if _are_lost:
        raise InputError(
            "This process was forked from one that had used Polars, which demur needs for tables, "
            "and Polars would hang here.",
            'Start workers with multiprocessing.get_context("spawn"), or use threads.',
        )


def _before_fork() -> None:
    # Importing Polars starts no pool, so a parent that only imports it may fork.
    global _were_started
    if "polars" in sys.modules and not _were_started:
        for name in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # the thread has ended
                _were_started |= bool(re.match(rb"polars-\d|async-executor", name.read_bytes()))


def _in_child() -> None:
    global _are_lost
    _are_lost = _were_started


if sys.platform == "linux":  # elsewhere, Python does not fork by default
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
