"""How well decisions, sets, intervals and probabilities did, once the true labels are known."""

lazy from demur.metrics.decisions import (
    false_decision_proportion,
    pooled_false_decision_rate,
    power,
)
lazy from demur.metrics.probabilities import calibration_error
lazy from demur.metrics.scorers import scorer
lazy from demur.metrics.sets_and_intervals import (
    coverage,
    coverage_by_feature,
    coverage_by_size,
    covered,
    interval_score,
    mean_size,
    mean_width,
    missed_share,
)
lazy from demur.metrics.slab import worst_slab_coverage

__all__ = [
    "calibration_error",
    "coverage",
    "coverage_by_feature",
    "coverage_by_size",
    "covered",
    "false_decision_proportion",
    "interval_score",
    "mean_size",
    "mean_width",
    "missed_share",
    "pooled_false_decision_rate",
    "power",
    "scorer",
    "worst_slab_coverage",
]
