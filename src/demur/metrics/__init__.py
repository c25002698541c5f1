"""How well decisions, sets and intervals did, once the true labels are known."""

from demur.metrics.decisions import false_decision_proportion, pooled_false_decision_rate, power

__all__ = ["false_decision_proportion", "pooled_false_decision_rate", "power"]
