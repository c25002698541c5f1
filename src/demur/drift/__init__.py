"""When the data moves: checks on new labels, a monitor, and methods for streams."""

from demur.drift.checking import check
from demur.drift.findings import CheckRecord, CheckResult
from demur.drift.monitor import Monitor
from demur.drift.online_intervals import OnlineIntervals
from demur.drift.online_sets import OnlineSets

__all__ = ["CheckRecord", "CheckResult", "Monitor", "OnlineIntervals", "OnlineSets", "check"]
