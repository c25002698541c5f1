"""When the data moves: checks on new labels, a monitor, and methods for streams."""

from demur.drift.checking import check
from demur.drift.findings import CheckRecord, CheckResult
from demur.drift.monitor import Monitor

__all__ = ["CheckRecord", "CheckResult", "Monitor", "check"]
