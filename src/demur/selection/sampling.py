"""Randomised pre-classifiers."""

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import checked_seed
from demur.base.threads import map_blocks
from demur.base.wording import message, option
from demur.inputs.arrays import Array, ArrayLike, Floats, Matrix, refuse_rows
from demur.inputs.classes import holdout_classes
from demur.inputs.draws import row_draws

_STREAM = 101
# Half-precision probabilities over many classes can be this far from summing to 1.
_SUM_TOLERANCE = 0.02


def sample_labels(
    scores: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    ties_only: bool = False,
    logits: bool = False,
    seed: int = 0,
) -> Array:
    """Draw a label for each row from its probabilities, to pass to a Selector as `predicted`.

    With `ties_only`, draw evenly among the row's largest scores instead: the argmax, with ties
    broken at random. A row's draw depends on its scores and the seed, not on its position, so equal
    rows draw the same label. A row with a NaN gets None. Use the same seed and order of `classes`
    for the hold-out and the batch.

    Args:
        scores: Shape (rows, classes). Probabilities, unless `ties_only` or `logits`.
        classes: Shape (classes,). The label of each column.
        ties_only: Draw only among the largest scores.
        logits: Whether the scores are logits or log-probabilities.
        seed: Decides every random choice.

    Returns:
        Shape (rows,). The labels.

    Raises:
        InputError: If a row is not probabilities.

    References:
        Sun and Xia, "A Unified Framework for Large-Scale Classification: Error Rate Control and
            Optimality".

    Examples:
        >>> import demur
        >>> demur.sample_labels([[0.0, 1.0], [1.0, 0.0]], classes=["cat", "dog"]).tolist()
        ['dog', 'cat']
    """
    matrix, seed = Matrix(scores), checked_seed(seed)
    if matrix.width < 2:
        raise InputError.about("scores", "must be a matrix with a column for each class.")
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
        reached = weights.astype(np.float32).cumsum(axis=1, dtype=np.float64)
        passed = reached > row_draws(block, seed, _STREAM)[:, None] * reached[:, -1:]
        codes[rows] = np.where(passed[:, -1], passed.argmax(axis=1), -1)

    map_blocks(sample_block, matrix.rows, matrix.width)
    return labels.decode(codes)


def _checked_probabilities(block: Floats, first_row: int) -> Floats:
    bad = (np.abs(block.sum(axis=1) - 1) > _SUM_TOLERANCE) | (block < 0).any(axis=1)
    hint = message("For logits or log-probabilities, pass {}.", option("logits", True))
    refuse_rows(bad, "scores", "must be probabilities that sum to 1, but are not.", hint, first_row)
    return block
