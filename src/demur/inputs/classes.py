"""Which class each column of a score matrix, and each true label, stands for."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.text import counted, some
from demur.inputs.arrays import Codes, Matrix
from demur.inputs.factorize import factorize, look_up
from demur.inputs.labels import MISSING, UNKNOWN, Labels, is_missing
from demur.inputs.limits import MAX_CLASSES


def given_classes(classes: Any, name: str = "classes") -> Labels:
    """Check a user's list of classes."""
    if isinstance(classes, str | set | frozenset | Mapping):
        raise InputError(f"{name} must be a list of labels, in the order of the score columns.")
    codes, distinct = factorize(classes if hasattr(classes, "shape") else list(classes), name)
    if len(distinct) < len(codes):
        repeated = [distinct[code] for code, times in Counter(codes.tolist()).items() if times > 1]
        raise InputError(f"{name} names {some(repeated)} more than once.")
    if any(map(is_missing, distinct)):
        raise InputError(f"{name} holds an empty name.")
    if len(distinct) > MAX_CLASSES:
        raise InputError(f"There are {len(distinct):,} classes, and the limit is {MAX_CLASSES:,}.")
    return Labels(tuple(distinct))


def holdout_classes(scores: Matrix, classes: Any) -> tuple[Labels, tuple[Hashable, ...] | None]:
    """Return the classes of a hold-out's columns, and the column names to find in a batch.

    `classes` names the columns in order. Where it holds just a frame's own column names, it
    cannot mean to rename them, so the frame is put in its order instead.
    """
    if scores.columns == _unnamed_columns(scores.width)[1]:
        scores.columns = None
    if classes is None and scores.columns is None:
        return Labels(tuple(range(scores.width))), None
    columns = None if scores.columns is None else given_classes(scores.columns, scores.name)
    labels = columns if classes is None and columns is not None else given_classes(classes)
    if len(labels) != scores.width:
        raise InputError(
            f"classes names {len(labels):,} classes, but {scores.name} has "
            f"{counted(scores.width, 'column')}."
        )
    if columns is None:
        return labels, None
    # pandas numbers the columns of a bare matrix, and those numbers name nothing.
    if scores.columns != list(range(scores.width)) and (order := _order(scores, labels)):
        scores.reorder(order)
    return labels, columns.values


def align_columns(scores: Matrix, classes: Labels, columns: tuple[Hashable, ...] | None) -> None:
    """Put a batch's columns in the hold-out's order: a frame by name, an array by position."""
    if scores.rows == 0:
        return
    if columns and _is_reordered(columns, classes):
        if scores.columns is None or scores.columns in _unnamed_columns(scores.width):
            raise InputError(
                f"The hold-out's columns are in the order {some(columns)}, and classes in the "
                f"order {some(classes.values)}, so a bare matrix could be in either. Pass "
                f"{scores.name} as a frame with those column names."
            )
        columns = classes.values
    if scores.columns is not None:
        found = _order(scores, Labels(columns)) if columns else None
        unnamed = scores.columns in _unnamed_columns(scores.width)
        if found or (not unnamed and (found := _order(scores, classes))):
            scores.reorder(found)
        elif not unnamed:
            raise InputError(_names_differ(scores, Labels(columns) if columns else classes))
    if scores.width != len(classes):
        raise InputError(
            f"{scores.name} has {counted(scores.width, 'column')}, but the hold-out had "
            f"{len(classes):,}. One row must be given as a matrix of one row."
        )


def is_numbered(scores: Matrix, classes: Any) -> bool:
    """Tell whether a hold-out's classes are only the column numbers of a bare matrix."""
    return classes is None and scores.columns in (None, list(range(scores.width)))


def _is_reordered(columns: tuple[Hashable, ...], classes: Labels) -> bool:
    """Tell whether the hold-out's columns were the classes, in another order."""
    if columns in (classes.values, tuple(range(len(columns)))):
        return False
    codes, in_order = classes.codes(columns).tolist(), list(range(len(classes)))
    return codes != in_order and sorted(codes) == in_order


def _unnamed_columns(width: int) -> tuple[list[int], list[str]]:
    """Return what pandas and Polars call the columns of a bare matrix."""
    return list(range(width)), [f"column_{position}" for position in range(width)]


def _order(scores: Matrix, names: Labels) -> list[int] | None:
    """Return the column that holds each name, or None unless each is held exactly once."""
    codes = names.codes(scores.columns or [])
    known = np.flatnonzero(codes >= 0)
    if not np.array_equal(np.sort(codes[known]), np.arange(len(names))):
        return None
    return list(known[np.argsort(codes[known])].tolist()) if len(known) == len(codes) else None


def _names_differ(scores: Matrix, names: Labels) -> str:
    columns = scores.columns or []
    codes = names.codes(columns).tolist()
    present = set(codes)
    lacking = [name for code, name in enumerate(names.values) if code not in present]
    extra = [column for column, code in zip(columns, codes, strict=True) if code < 0]
    faults = [f"lacks {some(lacking)}"] * bool(lacking) + [f"adds {some(extra)}"] * bool(extra)
    return (
        f"The columns of {scores.name} must be the hold-out's, {some(names.values)}, but it "
        f"{' and '.join(faults) or 'repeats one'}. Pass an array to match them by position."
    )


def true_codes(
    y: Any,
    classes: Labels,
    rows: int,
    *,
    numbered: bool = False,
    later: bool = False,
    open_classes: bool = False,
) -> Codes:
    """Return each true label's class, or UNKNOWN where the model has no column for it.

    `numbered` says that the classes are only the column numbers of a bare matrix, and
    `open_classes` that they are only the labels that the hold-out happened to hold. Rows that
    come `later` than the hold-out may be so few that all are of a new class.
    """
    codes, distinct = factorize(y, "y", rows)
    class_of = classes.codes(distinct)
    truth = look_up(class_of, codes)
    if (class_of == MISSING).any():
        unlabelled = np.flatnonzero(truth == MISSING)
        raise InputError(
            f"y has no true label in {counted(len(unlabelled), 'row')}, the first at position "
            f"{unlabelled[0]}. Label every hold-out row: leaving out the hard ones would break "
            "the guarantee."
        )
    unknown = [value for value, code in zip(distinct, class_of, strict=True) if code == UNKNOWN]
    if open_classes:
        return truth
    if unknown and numbered:
        raise InputError(
            f"y holds {some(unknown)}, but a bare matrix has the classes 0 to {len(classes) - 1}. "
            "Pass classes= with the label of each column, such as model.classes_."
        )
    if unknown and len(unknown) == len(distinct) and not (later and rows < 20):
        raise InputError(
            f"No true label is one of the model's classes: the labels are {some(unknown)}, and "
            f"the classes are {some(classes.values)}. Pass classes= with the label of each column."
        )
    if unknown:
        warn(
            f"The model has no class for the true label {some(unknown)}, so it counts as wrong on "
            f"{counted(int((truth == UNKNOWN).sum()), 'row' if later else 'hold-out row')}."
        )
    return truth
