"""Randomised pre-classifiers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Matrix
from demur.inputs.classes import holdout_classes
from demur.inputs.draws import checked_seed, row_draws

_STREAM = 101
# Half-precision probabilities over many classes can be this far from summing to 1.
_SUM_TOLERANCE = 0.02


def sample_labels(
    scores: Any,
    *,
    classes: Any = None,
    ties_only: bool = False,
    logits: bool = False,
    seed: int = 0,
) -> NDArray[Any]:
    """Draw a label for each row from its probabilities, to pass to a Selector as `predicted`.

    With `ties_only`, draw evenly among the row's largest scores instead: the argmax, with ties
    broken at random. A row's draw depends on its scores and the seed, not on its position, so
    equal rows draw the same label. A row with a NaN gets None. Use the same seed and order of
    `classes` for the hold-out and the batch.

    >>> sample_labels([[0.0, 1.0], [1.0, 0.0]], classes=["cat", "dog"]).tolist()
    ['dog', 'cat']
    """
    matrix, seed = Matrix(scores), checked_seed(seed)
    if matrix.width < 2:
        raise InputError("scores must be a matrix with a column for each class.")
    labels, _ = holdout_classes(matrix, classes)
    if classes is None and matrix.columns is not None:
        # A frame's draws must not depend on the order of its columns either.
        labels, _ = holdout_classes(matrix, sorted(labels.values, key=str))
    codes = np.empty(matrix.rows, np.int32)

    def sample_block(rows: slice) -> None:
        block = matrix.block(rows)
        with np.errstate(invalid="ignore"):
            if ties_only:
                weights = block == block.max(axis=1, keepdims=True)
            elif logits:
                weights = np.exp(block - block.max(axis=1, keepdims=True))
            else:
                weights = _checked_probabilities(block, rows.start)
        _draw(weights.astype(np.float32), row_draws(block, seed, _STREAM), codes[rows])

    map_blocks(sample_block, matrix.rows, matrix.width)
    return labels.decode(codes)


def _checked_probabilities(block: Floats, first_row: int) -> Floats:
    bad = (np.abs(block.sum(axis=1) - 1) > _SUM_TOLERANCE) | (block < 0).any(axis=1)
    if bad.any():
        raise InputError(
            f"Row {first_row + int(bad.argmax())} of scores is not probabilities that sum to 1. "
            "For logits or log-probabilities, pass logits=True."
        )
    return block


@kernel
def _draw(weights: Floats, draws: Floats, codes: Codes) -> None:
    for row in range(len(weights)):
        total = 0.0
        for weight in weights[row]:
            total += weight
        codes[row], reached = -1, 0.0
        for column in range(weights.shape[1]):
            reached += weights[row, column]
            if reached > draws[row] * total:
                codes[row] = column
                break
