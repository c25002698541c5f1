"""Sizes that planning and the page need too, which should not have to load the learner."""

MOST_ROWS = 20_000_000
#: How many classes a reviewer is offered first.
LIKELY_CLASSES = 5
