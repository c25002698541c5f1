"""All that PSP needs to know of a batch. It adds up across blocks, files and machines."""

from collections import Counter
from dataclasses import dataclass, fields

import numpy as np

from demur.base.errors import InputError
from demur.inputs.arrays import Integers, Precision, narrowest
from demur.selection.layout import CellName


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """The rows of a batch, or of one block of it, in each bucket of one selector.

    Add the blocks' counts with `+` or `sum`. Their size depends on the hold-out, not the batch.
    """

    selector: str
    precision: Precision
    buckets: Integers
    unseen: Counter[CellName]
    score_bins: Integers
    class_mix: Integers
    relabelled: int
    withheld: Integers  # the rows of each cell whose label may not be accepted

    @property
    def rows(self) -> int:
        return int(self.buckets.sum())

    def check_selector(self, fingerprint: str) -> None:
        if self.selector != fingerprint:
            raise InputError("These counts were made by another selector. Count with this one.")

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        other.check_selector(self.selector)
        return Counts(
            self.selector,
            narrowest(self.precision, other.precision),
            self.buckets + other.buckets,
            self.unseen + other.unseen,
            self.score_bins + other.score_bins,
            self.class_mix + other.class_mix,
            self.relabelled + other.relabelled,
            self.withheld + other.withheld,
        )

    def __radd__(self, other: int) -> "Counts":
        return self if other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        )

    def __repr__(self) -> str:
        return f"Counts(rows={self.rows})"
