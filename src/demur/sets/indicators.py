"""The true labels of rows that can have several, as rows × classes of booleans."""

from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.text import some
from demur.base.threads import map_blocks
from demur.base.wording import option
from demur.inputs.arrays import Mask, Matrix, check_length, is_a, refuse_rows
from demur.inputs.classes import align_columns
from demur.inputs.labels import Labels


def indicators(
    y: Any, classes: Labels, rows: int, columns: tuple[Hashable, ...] | None = None
) -> Mask:
    """Read a matrix of 0 and 1, or a collection of labels for each row."""
    if is_a(y, "scipy.sparse", "sparray", "spmatrix"):
        y = y.toarray()
    if len(getattr(y, "shape", ())) != 2:
        y = y.to_list() if hasattr(y, "to_list") else list(y)
        check_length(len(y), "y", rows)
        for position, labels in enumerate(y):
            if isinstance(labels, str) or not isinstance(labels, Iterable):
                problem = f"must hold a list of labels for each row, but holds {labels!r}."
                raise InputError.about("y", problem, "For none, give an empty list.", row=position)
        if not all(_is_indicator_row(labels, len(classes)) for labels in y):
            return _from_lists(y, classes)
    matrix = Matrix(y, "y")
    check_length(matrix.rows, "y", rows)
    if columns and set(matrix.columns or ()) != set(columns):
        columns = None  # named after the classes, and not after the columns of scores
    if rows:
        align_columns(matrix, classes, columns)
    truth = np.empty((rows, len(classes)), bool)

    def fill(part: slice) -> None:
        values = matrix.block(part)
        np.equal(values, 1, out=truth[part])
        if (other := values != truth[part]).any():
            problem = f"must hold only 0 and 1, but holds {values[other][0]:g}."
            refuse_rows(other, "y", problem, first=part.start)

    map_blocks(fill, *truth.shape)
    return truth


def _is_indicator_row(labels: Any, width: int) -> bool:
    ordered = isinstance(labels, list | tuple | np.ndarray)
    return ordered and len(labels) == width and all(value in (0, 1) for value in labels)


def _from_lists(y: list[Any], classes: Labels) -> Mask:
    labels = list(chain.from_iterable(y))
    codes = classes.encode(labels, "y")
    if (codes < 0).any():
        unknown = dict.fromkeys(labels[place] for place in np.flatnonzero(codes < 0))
        raise InputError.about(
            "y",
            f"holds {some(unknown)}, which is not one of the classes {some(classes.values)}.",
            "Pass " + option("classes") + " with the label of each column of scores.",
        )
    truth = np.zeros((len(y), len(classes)), bool)
    truth[np.repeat(np.arange(len(y)), list(map(len, y))), codes] = True
    return truth
