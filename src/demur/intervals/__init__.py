"""Intervals that hold the true value at a chosen rate."""
