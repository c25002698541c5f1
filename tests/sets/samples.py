"""Probabilities to test on."""

import numpy as np
from hypothesis import strategies as st

METHODS = ["lac", "aps", "raps", "saps", "margin", "top_k"]
LEVELS = st.sampled_from([0.1, 0.2, 0.25, 0.3, 0.45, 0.5, 0.75])


def calibrated(rows, classes, seed=0, concentration=0.3):
    """Rows of probabilities, and labels drawn from them."""
    random = np.random.default_rng(seed)
    scores = random.dirichlet(np.full(classes, concentration), rows)
    return scores, (scores.cumsum(axis=1) > random.random((rows, 1))).argmax(axis=1)


def votes(classes=3, voters=8):
    """One row as a few trees give it: exact in binary, and full of ties."""
    ballots = st.lists(st.integers(0, classes - 1), min_size=voters, max_size=voters)
    return ballots.map(lambda cast: [cast.count(label) / voters for label in range(classes)])


def labelled(*extra, classes=3, fewest=2, most=12):
    row = st.tuples(votes(classes), st.integers(0, classes - 1), *extra)
    return st.lists(row, min_size=fewest, max_size=most)


def each_left_out(*columns):
    """Every split of a pool into a hold-out and one new row, as pairs of columns."""
    columns = [np.asarray(column) for column in columns]
    for row in range(len(columns[0])):
        yield [np.delete(c, row, axis=0) for c in columns], [c[row : row + 1] for c in columns]
