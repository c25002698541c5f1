"""The extra numeric columns that a refinement may learn from."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from demur.base.errors import InputError, check_both_have
from demur.base.text import counted
from demur.inputs.arrays import Matrix, Precision, check_length
from demur.inputs.classes import align_columns, holdout_classes
from demur.inputs.labels import Labels

MAX_EXTRA_COLUMNS = 4_096


@dataclass(frozen=True)
class Extra:
    """The form of the hold-out's extra columns, which every batch must share."""

    width: int
    columns: tuple[Hashable, ...] | None
    precision: Precision

    @classmethod
    def of_holdout(cls, extra: Any) -> "Extra":
        matrix = Matrix(extra, "extra")
        if not 0 < matrix.width <= MAX_EXTRA_COLUMNS:
            raise InputError(
                f"extra has {matrix.width:,} columns, and must have 1 to {MAX_EXTRA_COLUMNS:,}."
            )
        return cls(matrix.width, holdout_classes(matrix, None)[1], matrix.precision)


def extra_matrix(form: Extra | None, extra: Any, rows: int) -> Matrix | None:
    """Check some rows' extra columns against the hold-out's, and put them in the same order."""
    check_both_have("extra columns", form is not None, extra is not None)
    if form is None:
        return None
    matrix = Matrix(extra, "extra")
    check_length(matrix.rows, "extra", rows)
    if rows and matrix.width != form.width:
        raise InputError(
            f"extra has {counted(matrix.width, 'column')}, but the hold-out had {form.width:,}."
        )
    if form.columns is not None:
        align_columns(matrix, Labels(form.columns), form.columns)
    return matrix
