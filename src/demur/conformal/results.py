"""What is counted and said about a batch of sets or intervals."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from demur.base.errors import warn
from demur.base.ranks import rows_needed
from demur.base.text import Summarised, Table, counted, percent, some
from demur.conformal.calibration import Thresholds
from demur.inputs.arrays import Codes, Floats, kernel_form
from demur.shift.check import Profile


@dataclass(frozen=True, eq=False)
class Findings:
    """What was noticed in some rows while they were predicted. Those of blocks add up.

    `unscored` rows had a missing number, and `outweighed` ones too high a weight for any finite
    threshold. `profile` is for the shift check.
    """

    unscored: int = 0
    outweighed: int = 0
    new_segments: frozenset[Hashable] = frozenset()
    profile: Profile = ()

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            self.unscored + other.unscored,
            self.outweighed + other.outweighed,
            self.new_segments | other.new_segments,
            tuple(np.add(a, b) for a, b in zip_longest(self.profile, other.profile, fillvalue=0)),
        )


@dataclass(frozen=True, eq=False)
class CoverageCounts:
    """All that a summary needs of some rows. Those of a batch's blocks add up with `+`.

    `totals` is segments × measures, and its first measure is the number of rows.
    """

    totals: Floats
    findings: Findings = field(default_factory=Findings)

    @property
    def rows(self) -> int:
        return int(self.totals[:, 0].sum())

    def __add__(self, other: Self) -> "CoverageCounts":
        return CoverageCounts(self.totals + other.totals, self.findings + other.findings)

    def __radd__(self, zero: int) -> Self:  # for sum()
        return self if zero == 0 else NotImplemented


@dataclass(frozen=True, eq=False)
class Origin:
    """How a split conformal result came about, for its summary."""

    thresholds: Thresholds
    segments: Codes
    findings: Findings

    @property
    def is_troubled(self) -> bool:
        """Whether there may be something to warn of. Unlike the summary, it costs no pass."""
        found = self.findings
        noticed = found.unscored or found.outweighed or found.new_segments
        return bool(noticed) or self.thresholds.any_infinite


def promise(thresholds: Thresholds, claim: str, assuming: str | None = None) -> str:
    """Word the guarantee of a `claim` such as "at least 90% of the sets hold the true label"."""
    calibration = thresholds.calibration
    if calibration.segments.names is not None:
        claim += ", in each segment"
    if assuming is None and calibration.weighting is not None:
        assuming = "the weights are the true ratio of the batch's density to the hold-out's"
    if thresholds.confidence is None:
        sense = "On average over hold-outs and batches"
    else:
        sense = f"For {percent(thresholds.confidence)} of hold-outs, in the long run"
    return f"{sense}, {claim}, provided that {assuming or 'the batch is drawn like the hold-out'}."


@dataclass(frozen=True, repr=False, eq=False)
class CoverageSummary(Summarised):
    """A batch's sets or intervals in a few sentences, and as records.

    `shift` says how the batch differs from the hold-out, if it does.
    """

    kind: ClassVar[str]
    # What a row gets when nothing can be ruled out.
    everything: ClassVar[str]
    # Why a threshold is infinite, if not for too few rows.
    other_cause: ClassVar[str] = "too many of which the model rules out altogether"

    counts: CoverageCounts
    promise: str = ""
    thresholds: Thresholds | None = None
    shift: str | None = None

    def measures(self, totals: Floats) -> dict[str, Any]:
        """Name the figures in one row of totals."""
        raise NotImplementedError

    def headline(self) -> str:
        raise NotImplementedError

    def worded(self, measures: dict[str, Any]) -> dict[str, str]:
        """Return a segment's cells of the table, by heading."""
        raise NotImplementedError

    def group_words(self, group: Hashable) -> str:
        return ""

    def shortfall(self, group: Hashable) -> str:
        """Say what follows from having too few hold-out rows in a group."""
        return f"every row gets {self.everything}"

    @cached_property
    def overall(self) -> dict[str, Any]:
        """The figures for the whole batch."""
        return self.measures(self.counts.totals.sum(axis=0))

    @property
    def segments(self) -> list[dict[str, Any]]:
        """The figures for each of the hold-out's segments."""
        if self.thresholds is None or self.thresholds.calibration.segments.names is None:
            return []
        name = self.thresholds.calibration.segments.name
        return [
            {"segment": name(code), **self.measures(totals)}
            for code, totals in enumerate(self.counts.totals[:-1])
        ]

    @property
    def cells(self) -> list[dict[str, Any]]:
        """For each group in each segment: its level, and the hold-out rows it has and needs."""
        if self.thresholds is None:
            return []
        return list(map(self._cell, range(self.thresholds.table[:-1].size)))

    def _cell(self, cell: int) -> dict[str, Any]:
        assert self.thresholds is not None
        calibration = self.thresholds.calibration
        segment, group = divmod(cell, len(calibration.groups))
        level = self.thresholds.levels[group]
        return {
            "segment": calibration.segments.name(segment),
            "group": calibration.groups.names.values[group],
            "alpha": float(level),
            "holdout_rows": len(calibration.scores[cell]),
            "rows_needed": rows_needed(level, self.thresholds.risk),
        }

    @cached_property
    def warnings(self) -> list[str]:
        """Why some rows got no useful answer."""
        found = self.counts.findings
        notes = list(self._too_few_rows())
        if found.new_segments:
            notes.append(
                f"The hold-out lacks the segment {some(sorted(found.new_segments, key=str))}, so "
                f"{self._fate(int(self.counts.totals[-1, 0]))}."
            )
        if found.unscored:
            notes.append(f"A missing number means that {self._fate(found.unscored)}.")
        if found.outweighed:
            notes.append(
                f"Too little of the hold-out's weight lies beside their own, so no finite "
                f"threshold exists for {counted(found.outweighed, 'row')}. Label more rows that "
                "are like them."
            )
        return notes

    def _fate(self, rows: int) -> str:
        return f"{counted(rows, 'row gets', 'rows get')} {self.everything}"

    def _too_few_rows(self) -> Iterator[str]:
        if self.thresholds is None or self.thresholds.calibration.weighting is not None:
            return
        short = np.isinf(self.thresholds.table[:-1]) & (self.counts.totals[:-1, :1] > 0)
        if not short.any():
            return
        cell = self._cell(int(short.argmax()))
        places = [self.group_words(cell["group"])] * (short.shape[1] > 1)
        if self.thresholds.calibration.segments.names is not None:
            places.append(f" in the segment {cell['segment']!r}")
        holds = f"The hold-out has {counted(cell['holdout_rows'], 'row')}{''.join(places)}"
        if cell["holdout_rows"] < cell["rows_needed"]:
            cause = f"and {cell['rows_needed']:,} are needed at this level"
        else:
            cause = self.other_cause
        others = int((short if self.group_words(None) else short.any(axis=1)).sum()) - 1
        also = f" The same goes for {others:,} more." if others else ""
        there = " there" if self.thresholds.calibration.segments.names is not None else ""
        yield f"{holds}, {cause}, so {self.shortfall(cell['group'])}{there}.{also}"

    def warn(self) -> None:
        for note in self.warnings:
            warn(note)

    def paragraphs(self) -> list[str | Table]:
        parts: list[str | Table] = [self.headline(), self.promise, self.shift or ""]
        rows = [
            {
                "segment": "(blank)" if record["segment"] is None else str(record["segment"]),
                "rows": f"{record['rows']:,}",
            }
            | self.worded(record)
            for record in self.segments
            if record["rows"]
        ]
        if rows:
            parts.append(Table(list(rows[0]), [list(row.values()) for row in rows]))
        return [part for part in (*parts, *self.warnings) if part]

    def to_dict(self) -> dict[str, Any]:
        confidence = self.thresholds and self.thresholds.confidence
        return {
            "kind": self.kind,
            **self.overall,
            "unscored": self.counts.findings.unscored,
            "promise": self.promise,
            "confidence": float(confidence) if confidence else None,
            "shift": self.shift,
            "segments": self.segments,
            "cells": self.cells,
            "warnings": self.warnings,
        }


Summary = TypeVar("Summary", bound=CoverageSummary)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CoverageResult(Summarised):
    """What sets and intervals share: a promise, counts that add up, and a summary."""

    origin: Origin | None = None
    shift: str | None = None

    def _summary(self, kind: type[Summary], promise: str) -> Summary:
        return kind(
            self.counts,
            promise,
            None if self.origin is None else self.origin.thresholds,
            self.shift,
        )

    def __len__(self) -> int:
        raise NotImplementedError

    def _totals(self, segments: Codes, segment_count: int) -> Floats:
        raise NotImplementedError

    @property
    def summary(self) -> CoverageSummary:
        raise NotImplementedError

    @cached_property
    def counts(self) -> CoverageCounts:
        """What these rows add to the summary of a larger batch."""
        if self.origin is None:
            return CoverageCounts(self._totals(kernel_form(np.zeros(len(self), np.int32)), 1))
        segment_count = len(self.origin.thresholds.table)
        return CoverageCounts(
            self._totals(self.origin.segments, segment_count), self.origin.findings
        )

    def paragraphs(self) -> list[str | Table]:
        return self.summary.paragraphs()
