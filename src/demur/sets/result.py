"""Prediction sets, and their summary."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.text import counted, share
from demur.conformal.results import CoverageResult, CoverageSummary
from demur.inputs.arrays import Codes, Floats, Integers, Mask, kernel_form
from demur.inputs.labels import Labels

if TYPE_CHECKING:
    import polars as pl


class SetSummary(CoverageSummary):
    kind = "sets"
    everything = "a full set"

    def measures(self, totals: Floats) -> dict[str, Any]:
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

    def worded(self, measures: dict[str, Any]) -> dict[str, str]:
        return {
            "mean size": f"{measures['mean_size']:.2f}",
            "one label": share(measures["single"], measures["rows"]),
        }

    def group_words(self, group: Hashable) -> str:
        by_class = self.thresholds and self.thresholds.calibration.groups.by_class
        return f" of the {'class' if by_class else 'group'} {group!r}"

    def shortfall(self, group: Hashable) -> str:
        if self.thresholds and len(self.thresholds.levels) > 1:
            return "it is in every set"
        return super().shortfall(group)


@dataclass(frozen=True, repr=False, eq=False)
class PredictionSets(CoverageResult):
    """One set of labels a row: `mask[i, j]` says whether row i's set holds `classes[j]`.

    >>> sets = PredictionSets([[True, False], [True, True]], ["cat", "dog"])
    >>> sets.to_list()
    [['cat'], ['cat', 'dog']]
    """

    mask: Mask
    classes: NDArray[Any]
    promise: str = ""

    def __post_init__(self) -> None:
        classes: Any = self.classes
        if not isinstance(classes, np.ndarray):
            classes = (classes if isinstance(classes, Labels) else Labels(tuple(classes))).array
        object.__setattr__(self, "classes", classes)
        object.__setattr__(self, "mask", np.asarray(self.mask, bool))
        if self.mask.shape[1:] != (len(classes),):
            raise InputError(
                f"mask must be rows × {len(classes):,} classes, but its shape is {self.mask.shape}."
            )

    def __len__(self) -> int:
        return len(self.mask)

    @cached_property
    def sizes(self) -> Integers:
        """The number of labels in each set."""
        return _sizes(kernel_form(self.mask).view(np.uint8))

    def _members(self) -> tuple[Integers, Integers]:
        """Return the columns of all sets, end to end, and where each set starts."""
        return np.flatnonzero(self.mask) % len(self.classes), np.append(0, self.sizes.cumsum())

    def to_list(self) -> list[list[Any]]:
        """Return each row's labels, in the order of `classes`."""
        columns, starts = self._members()
        labels = self.classes.astype(object)[columns].tolist()
        return [labels[start:stop] for start, stop in pairwise(starts.tolist())]

    def to_frame(self) -> "pl.DataFrame":
        """Return a Polars frame with the columns `set`, a list of labels, and `set_size`."""
        import polars as pl

        columns, starts = self._members()
        labels = label_column(self.classes, columns)
        spans = pl.DataFrame({"start": starts[:-1], "set_size": self.sizes})
        whole = pl.lit(labels.implode()).first() if len(self) else pl.lit(labels.implode().clear())
        return spans.select(set=whole.list.slice("start", "set_size"), set_size="set_size")

    def _totals(self, segments: Codes, segment_count: int) -> Floats:
        return _totals(self.sizes, len(self.classes), segments, segment_count).astype(np.float64)

    @cached_property
    def summary(self) -> SetSummary:
        return self._summary(SetSummary, self.promise)


def label_column(labels: NDArray[Any], codes: Any) -> "pl.Series":
    """Return the label of each code as a Polars column, with null for −1."""
    import polars as pl

    return pl.Series([*labels.tolist(), None], strict=False).gather(codes)


@kernel
def _sizes(mask: NDArray[np.uint8]) -> Integers:
    sizes = np.empty(len(mask), np.int64)
    for row in range(len(mask)):
        size = 0
        for column in range(mask.shape[1]):
            size += mask[row, column]
        sizes[row] = size
    return sizes


@kernel
def _totals(sizes: Integers, classes: int, segments: Codes, segment_count: int) -> Integers:
    totals = np.zeros((segment_count, 5), np.int64)
    for row, size in enumerate(sizes):
        segment = np.uint64(segments[row])
        totals[segment, 0] += 1
        totals[segment, 1] += size
        totals[segment, 2] += size == 0
        totals[segment, 3] += size == 1
        totals[segment, 4] += size == classes
    return totals
