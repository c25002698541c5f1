"""Prediction sets, and their summary."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from demur.base.errors import InputError
from demur.base.forks import check_polars_threads
from demur.base.kernels import kernel
from demur.base.lanes import across, each, fold
from demur.base.text import Paragraphs, counted, share
from demur.conformal.results import CoverageResult, CoverageSummary, Measures
from demur.inputs.arrays import Array, Floats, Integers, Mask, kernel_form
from demur.inputs.labels import Labels, gather


class SetSummary(CoverageSummary):
    kind = "sets"
    everything = "a full set"
    other_cause = "too many of which have a label that the model rules out or lacks"

    def measures(self, totals: Floats) -> Measures:
        rows, labels, empty, single, full = map(int, totals)
        mean = labels / rows if rows else None
        return {"rows": rows, "mean_size": mean, "empty": empty, "single": single, "full": full}

    def headline(self) -> str:
        found = self.overall
        if not (rows := found["rows"]):
            return "No rows, so no sets."
        shares = [
            f"{share(found[key], rows)} {holds}"
            for key, holds in (("single", "one label"), ("empty", "none"), ("full", "every label"))
            if found[key]
        ]
        detail = f": {', '.join(shares).replace('% ', '% hold ', 1)}" if shares else ""
        return f"{counted(rows, 'set')}, of {found['mean_size']:.2f} labels on average{detail}."

    def table_row(self, measures: Measures) -> dict[str, str]:
        return {
            "mean size": f"{measures['mean_size']:.2f}",
            "one label": share(measures["single"], measures["rows"]),
        }


@dataclass(frozen=True, repr=False, eq=False)
class PredictionSets(CoverageResult):
    """One set of labels a row. Print it for a summary.

    Args:
        mask: Shape (rows, classes), of bool. `mask[i, j]` says whether row i's set holds class j.
        classes: Shape (classes,). The label of each column.
        other: Shape (rows,), of bool. Whether the set also holds "some other class": any label
            that the model has no column for. By default, none does.
        expects_other: Whether the hold-out had such labels. `to_frame` then has `set_other` too.

    Attributes:
        guarantee: What is promised of them, or None for sets built by hand.
        shift: How the batch differs from the hold-out, or None.

    Raises:
        InputError: If the two shapes do not fit.

    Examples:
        >>> import demur
        >>> demur.PredictionSets([[True, False], [True, True]], ["cat", "dog"]).to_list()
        [['cat'], ['cat', 'dog']]
    """

    summary_type = SetSummary
    per_row: ClassVar[tuple[str, ...]] = ("mask", "other")
    mask: Mask
    classes: Array
    _: KW_ONLY
    other: Mask = None  # type: ignore[assignment]
    expects_other: bool = False

    def __post_init__(self) -> None:
        is_array = isinstance(self.classes, np.ndarray)
        classes = self.classes if is_array else Labels(self.classes).array
        object.__setattr__(self, "classes", classes)
        object.__setattr__(self, "mask", np.asarray(self.mask, bool))
        if self.other is None:
            object.__setattr__(self, "other", np.zeros(len(self.mask), bool))
        object.__setattr__(self, "other", np.asarray(self.other, bool))
        if self.mask.shape[1:] != (len(classes),):
            problem = (
                f"must be rows × {len(classes):,} classes, not of the shape {self.mask.shape}."
            )
            raise InputError.about("mask", problem)

    def __len__(self) -> int:
        return len(self.mask)

    @cached_property
    def sizes(self) -> Integers:
        """The number of labels in each set."""
        return _sizes(kernel_form(self.mask).view(np.uint8))

    def paragraphs(self) -> Paragraphs:
        held = counted(int(self.other.sum()), "set holds", "sets hold")
        note = f'{held} "some other class" too: a label that the model has no column for.'
        return [*super().paragraphs(), *([note] if self.expects_other else [])]

    def _array(self) -> Array:
        return self.mask

    def _measures(self) -> Sequence[Array]:
        return self.sizes, self.sizes == 0, self.sizes == 1, self.sizes == len(self.classes)

    def _members(self) -> tuple[Integers, Integers]:
        """Return the columns of all sets, end to end, and where each set starts."""
        return np.flatnonzero(self.mask) % len(self.classes), np.append(0, self.sizes.cumsum())

    def to_list(self) -> list[list[Hashable]]:
        """Return each row's labels, in the order of `classes`."""
        columns, starts = self._members()
        labels = self.classes.astype(object)[columns].tolist()
        return [labels[start:stop] for start, stop in pairwise(starts.tolist())]

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with the columns `set`, a list of labels, and `set_size`."""
        check_polars_threads()
        columns, starts = self._members()
        labels = gather(self.classes.tolist(), columns)
        spans = pl.DataFrame({"start": starts[:-1], "set_size": self.sizes})
        whole = pl.lit(labels.implode()).first() if len(self) else pl.lit(labels.implode().clear())
        frame = spans.select(set=whole.list.slice("start", "set_size"), set_size="set_size")
        return frame.with_columns(set_other=self.other) if self.expects_other else frame


@kernel
def _sizes(mask: NDArray[np.uint8]) -> Integers:
    sizes = np.empty(len(mask), np.int64)
    for row in each(len(mask)):
        size = 0
        for column in across(0, mask.shape[1]):
            size = fold(np.add, size, np.int64(mask[row, column]))
        sizes[row] = size
    return sizes
