"""The outcome of a check on new labels: overall, by group, by segment and by both."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demur.base.text import Summarised, Table, counted, percent, share
from demur.inputs.arrays import Floats, Integers
from demur.inputs.strata import Groups, Segments


@dataclass(frozen=True)
class CheckRecord:
    """One test. `scope` is "all", "group", "segment" or "group in segment".

    `rows` are the accepted rows for decisions, and all rows for sets and intervals. `alpha` is the
    share of them that may be `errors`. The p-value allows for the number of tests.
    """

    scope: str
    group: Hashable
    segment: Hashable
    rows: int
    errors: int
    alpha: float
    p_value: float
    passed: bool

    @property
    def name(self) -> str:
        names = {"group": self.group, "segment": self.segment}
        return " in ".join(f"{kind} {names[kind]}" for kind in names if kind in self.scope) or "all"


@dataclass(frozen=True, repr=False)
class CheckResult(Summarised):
    """Whether the promise still holds. It is true in an `if` where it does."""

    records: Sequence[CheckRecord]
    significance: float
    row_name: str
    error_name: str
    notes: Sequence[str] = ()

    @property
    def passed(self) -> bool:
        return all(record.passed for record in self.records)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed} | asdict(self)

    def paragraphs(self) -> list[str | Table]:
        if not self.records:
            return [f"There is nothing to check: the new labels have no {self.row_name}s."]
        worst = min(self.records, key=lambda record: record.p_value)
        shown = self.records[0] if self.passed else worst
        seen = (
            f"{shown.errors:,} of {counted(shown.rows, self.row_name)}"
            f"{'' if shown.scope == 'all' else ' in ' + shown.name} are {self.error_name} "
            f"({share(shown.errors, shown.rows)}), against {share(shown.alpha, 1)} promised"
        )
        if self.passed:
            verdict = (
                f"Passed: {seen}. No excess is beyond chance, though few labels can show only a "
                "large one."
            )
        else:
            verdict = (
                f"Failed: {seen}. If all were well, a check would fail at most "
                f"{percent(self.significance)} of the time. Label a fresh random sample, and "
                "calibrate again on that."
            )
        rows = [
            [
                record.name,
                f"{record.rows:,}",
                f"{record.errors:,}",
                share(record.errors, record.rows),
                share(record.alpha, 1),
                f"{record.p_value:.2g}" if record.p_value > 1e-6 else "<1e-06",
                "passed" if record.passed else "FAILED",
            ]
            for record in sorted(self.records, key=lambda record: record.passed)
        ]
        header = ["where", f"{self.row_name}s", self.error_name, "share", "promised", "p-value", ""]
        return [verdict, Table(header, rows), *self.notes]


@dataclass(frozen=True)
class Tally:
    """The new rows and errors of each cell. `p_value` tests any cells taken together.

    Where the groups share their rows, as an interval's tails do, they are never taken together.
    """

    groups: Groups
    segments: Segments
    rows: Integers
    errors: Integers
    alphas: Floats
    p_value: Callable[[Integers], float]
    groups_share_rows: bool = False

    def records(self, significance: float) -> Iterator[CheckRecord]:
        """Test each scope at an equal part of `significance`, shared equally among its tests."""
        cells = np.flatnonzero(self.rows)
        segment, group = np.divmod(cells, len(self.groups))
        grouped, segmented = len(self.groups) > 1, self.segments.names is not None
        scopes = {
            "all": 0 * cells if not self.groups_share_rows else None,
            "group": group if grouped else None,
            "segment": segment if segmented and not self.groups_share_rows else None,
            "group in segment": cells if grouped and segmented else None,
        }
        used = {scope: keys for scope, keys in scopes.items() if keys is not None and len(cells)}
        for scope, keys in used.items():
            order = np.argsort(keys, kind="stable")
            unions = np.split(cells[order], np.flatnonzero(np.diff(keys[order])) + 1)
            for union in unions:
                p_value = min(1.0, self.p_value(union) * len(unions) * len(used))
                rows = self.rows[union]
                in_segment, in_group = divmod(int(union[0]), len(self.groups))
                yield CheckRecord(
                    scope,
                    self.groups.names.values[in_group] if "group" in scope else None,
                    self.segments.name(in_segment) if "segment" in scope else None,
                    int(rows.sum()),
                    int(self.errors[union].sum()),
                    float(np.average(self.alphas[union], weights=rows)),
                    p_value,
                    p_value > significance,
                )
