"""Figures of decisions, plans, sets and intervals. Each takes `ax=`, and returns its axes."""

from demur.report.plots.coverage import coverage, intervals, set_sizes
from demur.report.plots.decisions import acceptance, confusion, groups, plan, scores

__all__ = [
    "acceptance",
    "confusion",
    "coverage",
    "groups",
    "intervals",
    "plan",
    "scores",
    "set_sizes",
]
