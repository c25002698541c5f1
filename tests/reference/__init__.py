"""Slow, literal versions of each method, which the product must match."""
