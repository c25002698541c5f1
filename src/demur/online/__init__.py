"""Intervals and sets for streams that may drift."""
