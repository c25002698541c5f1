"""Random draws that depend on the seed and a row's numbers, never on where the row stands."""

import numpy as np
from numpy.typing import NDArray

from demur.base.kernels import kernel
from demur.base.lanes import across, each, either, fold
from demur.inputs.arrays import Floats, kernel_form


def row_draws(block: Floats, seed: int, stream: int = 0) -> Floats:
    """Return one uniform draw in [0, 1) a row. Each use of draws takes a `stream` of its own.

    Rows are hashed as float32, so a row draws the same number in either precision.
    """
    with np.errstate(over="ignore"):
        words = kernel_form(block, np.float32).view(np.uint32)
    keys = np.random.SeedSequence([seed, stream]).generate_state(block.shape[1] + 1, np.uint64)
    return _hash_rows(words, keys.astype(np.uint64, copy=False))


@kernel
def _hash_rows(words: NDArray[np.uint32], keys: NDArray[np.uint64]) -> Floats:
    draws = np.empty(len(words))
    for row in each(len(words)):
        # A sum of products with random keys is a universal hash, and it vectorises.
        state = keys[-1]
        for column in across(0, words.shape[1]):
            word = words[row, column]
            term = np.uint64(either(word == 0x80000000, 0, word))  # −0.0 is 0.0
            state = fold(np.add, state, keys[column] * term)
        for multiplier in (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)):
            state = (state ^ (state >> np.uint64(31))) * multiplier
        draws[row] = ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
    return draws
