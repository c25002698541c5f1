"""Plots, and the page about a run."""
