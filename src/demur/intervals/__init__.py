"""Intervals that hold the true value at a chosen rate."""

from demur.intervals.predictor import IntervalPredictor
from demur.intervals.result import Intervals

__all__ = ["IntervalPredictor", "Intervals"]
