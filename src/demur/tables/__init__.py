"""Decisions, sets and intervals on tables of any size: files, lazy frames and Dask frames."""

from demur.tables.jobs import (
    apply_file,
    check_file,
    decide_file,
    intervals_file,
    rule_file,
    sets_file,
)
from demur.tables.options import Options
from demur.tables.running import FileResult

__all__ = [
    "FileResult",
    "Options",
    "apply_file",
    "check_file",
    "decide_file",
    "intervals_file",
    "rule_file",
    "sets_file",
]
