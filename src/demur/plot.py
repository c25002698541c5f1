"""Figures of plans and of each kind of result. Each takes `ax=`, and returns its axes.

The colours stay distinct for colour-blind readers.
"""

from demur.report.plots.coverage import coverage, intervals, set_sizes
from demur.report.plots.decisions import acceptance, confusion, groups, plan, scores
from demur.report.plots.probabilities import reliability

__all__ = [
    "acceptance",
    "confusion",
    "coverage",
    "groups",
    "intervals",
    "plan",
    "reliability",
    "scores",
    "set_sizes",
]
