"""Intervals that hold the true value at a chosen rate."""

from demur.intervals.boxes import Boxes, BoxPredictor
from demur.intervals.distributions import DistributionPredictor, Distributions
from demur.intervals.predictor import IntervalPredictor
from demur.intervals.result import Intervals

__all__ = [
    "BoxPredictor",
    "Boxes",
    "DistributionPredictor",
    "Distributions",
    "IntervalPredictor",
    "Intervals",
]
