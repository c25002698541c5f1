"""The shift check for sets and intervals, which compares some numbers a row in each segment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from demur.inputs.arrays import Codes, Integers
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Segments
from demur.shift.histograms import FEWEST_ROWS, Finding, ShiftCheck, verdict

# Counts that describe some rows. Those of blocks add up, entry by entry.
Profile = tuple[Integers, ...]
Columns = Sequence[NDArray[Any]]
# Gives the compared numbers of every n-th row of a batch.
Reader = Callable[[int], Columns]

FEWEST_SAMPLED, SAMPLED_SHARE = 4096, 128
FEWEST_SAMPLED_A_SEGMENT = 50
ENOUGH_ROWS, ENOUGH_ROWS_A_CELL = 50_000, 1000


class Comparison(Protocol):
    """The hold-out's side of the check."""

    def count(self, columns: Columns, segment: Codes) -> Profile: ...
    def findings(self, profile: Profile, segments: Segments) -> list[Finding]: ...


def place(segments: Segments, segment: int) -> str:
    return "" if segments.names is None else f" in the segment {segments.name(segment)!r}"


def reference_rows(rows: int, cells: int) -> Integers | slice:
    """Choose the hold-out rows to compare with: of very many, one at random from each short run."""
    run = rows // max(ENOUGH_ROWS, ENOUGH_ROWS_A_CELL * cells)
    if run < 2:
        return slice(None)
    return np.arange(rows // run) * run + np.random.default_rng(0).integers(run, size=rows // run)


@dataclass(frozen=True)
class ColumnComparison:
    """Compares each of some columns by itself. `names` word them, in the plural."""

    names: tuple[str, ...]
    checks: tuple[ShiftCheck, ...]

    @classmethod
    def of(
        cls, names: Sequence[str], columns: Columns, segment: Codes, segments: Segments
    ) -> "ColumnComparison":
        rows = reference_rows(len(segment), len(segments))
        ordered = (SortedScores.of(one[rows], segment[rows], len(segments)) for one in columns)
        return cls(tuple(names), tuple(map(ShiftCheck.of, ordered)))

    def count(self, columns: Columns, segment: Codes) -> Profile:
        return tuple(
            check.count(column, segment) for check, column in zip(self.checks, columns, strict=True)
        )

    def findings(self, profile: Profile, segments: Segments) -> list[Finding]:
        return [
            finding
            for name, check, counts in zip(self.names, self.checks, profile, strict=True)
            for finding in check.findings(counts, partial(place, segments), name, len(self.checks))
        ]


def screening_stride(rows: int, holdout_rows: int) -> int:
    """Space a batch's sample. Past a few times the hold-out's size, rows add little evidence."""
    return max(1, rows // max(FEWEST_SAMPLED, min(2 * holdout_rows, rows // SAMPLED_SHARE)))


def judge(
    comparison: Comparison,
    read: Reader,
    segment: Codes,
    segments: Segments,
    holdout_rows: int,
    allow_shift: bool,
) -> str | None:
    """Return the verdict on a whole batch in memory.

    A large batch is screened on evenly spaced rows, and counted whole only if they raise a doubt.
    """
    rows = len(segment)
    if rows < FEWEST_ROWS:
        return None
    stride = screening_stride(rows, holdout_rows)
    if stride > 1 and _shows_every_segment(segment[::stride], len(segments)):
        sample = comparison.count(read(stride), segment[::stride])
        # Counting each row twice makes the screen quicker to doubt than the sample warrants.
        if not comparison.findings(tuple(2 * counts for counts in sample), segments):
            return None
    return verdict(comparison.findings(comparison.count(read(1), segment), segments), allow_shift)


def _shows_every_segment(sampled: Codes, segments: int) -> bool:
    if segments == 1:
        return True
    return bool(
        np.bincount(sampled, minlength=segments)[:segments].min() >= FEWEST_SAMPLED_A_SEGMENT
    )
