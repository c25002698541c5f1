"""The outcome of a check on new labels: overall, by group, by segment and by both."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache

import numpy as np

from demur.base.laws import Law
from demur.base.text import Paragraphs, Summarised, Table, counted, percent, share
from demur.inputs.arrays import Array, Floats, Integers, Mask
from demur.inputs.strata import Strata


@dataclass(frozen=True)
class CheckRecord:
    """One test. `scope` is "all", "group", "segment", "group in segment" or "condition".

    For a condition, `group` names it and the side of it that was tested.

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
        names = {"group": self.group, "segment": self.segment, "condition": self.group}
        return " in ".join(f"{kind} {names[kind]}" for kind in names if kind in self.scope) or "all"


@dataclass(frozen=True, repr=False)
class CheckResult(Summarised):
    """Whether the promise still holds. It is true in an `if` where it does.

    Where each group is a target of its own, `names` has its own `row_name` and `error_name`.
    """

    records: Sequence[CheckRecord]
    significance: float
    row_name: str
    error_name: str
    notes: Sequence[str] = ()
    names: Mapping[Hashable, tuple[str, str]] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return all(record.passed for record in self.records)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, object]:
        return {"passed": self.passed, **asdict(self)}

    def paragraphs(self) -> Paragraphs:
        if not self.records:
            return [f"There is nothing to check: the new labels have no {self.row_name}s."]
        worst = min(self.records, key=lambda record: record.p_value)
        shown = self.records[0] if self.passed else worst
        row, error = self.names.get(shown.group, (self.row_name, self.error_name))
        place = self._place(shown)
        seen = (
            f"{shown.errors:,} of {counted(shown.rows, row)}{place and ' in ' + place} were "
            f"{error} ({share(shown.errors, shown.rows)}), "
            f"against {share(shown.alpha, 1)} promised"
        )
        if self.passed:
            verdict = (
                f"Passed: {seen}. These labels do not show that the promise is broken. With "
                f"{counted(shown.rows, row)}, a small rise could be missed."
            )
        else:
            verdict = (
                f"Failed: {seen}. If all were well, a check would fail at most "
                f"{percent(self.significance)} of the time. Label a fresh random sample, and "
                "calibrate again on that."
            )
        rows: list[list[str | int]] = [
            [
                self._title(record),
                record.rows,
                record.errors,
                share(record.errors, record.rows),
                share(record.alpha, 1),
                f"{record.p_value:.2g}" if record.p_value > 1e-6 else "<1e-06",
                "passed" if record.passed else "FAILED",
            ]
            for record in sorted(self.records, key=lambda record: record.passed)
        ]
        header = ["where", f"{self.row_name}s", self.error_name, "share", "promised", "p-value", ""]
        return [verdict, Table(header, rows), *self.notes]

    def _place(self, record: CheckRecord) -> str:
        """Name the rows of a record, beyond what its row name says."""
        if record.group in self.names:
            return f"segment {record.segment}" if "segment" in record.scope else ""
        return "" if record.scope == "all" else record.name

    def _title(self, record: CheckRecord) -> str:
        if record.group not in self.names:
            return record.name
        return " in ".join(filter(None, [f"{self.names[record.group][0]}s", self._place(record)]))


@dataclass(frozen=True)
class ErrorsByStratum:
    """The new rows and errors of each stratum. `p_value` tests any strata taken together.

    All strata with new rows are `tested`. Those alone that accept something were lucky in the
    hold-out, so new rows would look worse there.
    Where the groups share their rows, as an interval's tails do, they are never taken together.
    """

    strata: Strata
    rows: Integers
    errors: Integers
    alphas: Floats
    p_value: Callable[[Integers], float]
    tested: Mask
    groups_share_rows: bool = False

    def records(self, significance: float) -> Iterator[CheckRecord]:
        """Test each scope at an equal part of `significance`, shared equally among its tests."""
        strata = np.flatnonzero(self.tested)
        group, segment = self.strata.split(strata)
        grouped, segmented = self.strata.is_grouped, self.strata.is_segmented
        scopes = {
            "all": 0 * strata if not self.groups_share_rows else None,
            "group": group if grouped else None,
            "segment": segment if segmented and not self.groups_share_rows else None,
            "group in segment": strata if grouped and segmented else None,
        }
        used = {scope: keys for scope, keys in scopes.items() if keys is not None and len(strata)}
        for scope, keys in used.items():
            order = np.argsort(keys, kind="stable")
            unions = np.split(strata[order], np.flatnonzero(np.diff(keys[order])) + 1)
            for union in (union for union in unions if self.rows[union].any()):
                yield self.record(scope, union, len(unions) * len(used), significance)

    def record(self, scope: str, union: Integers, tests: int, significance: float) -> CheckRecord:
        """Test some strata together, as one of several `tests`."""
        p_value, rows = min(1.0, self.p_value(union) * tests), self.rows[union]
        in_group, in_segment = self.strata.name(int(union[0]))
        return CheckRecord(
            scope,
            in_group if "group" in scope else None,
            in_segment if "segment" in scope else None,
            int(rows.sum()),
            int(self.errors[union].sum()),
            float(np.average(self.alphas[union], weights=rows)),
            p_value,
            p_value > significance,
        )


def records_with_conditions(
    overall: ErrorsByStratum, sides: Mapping[str, ErrorsByStratum], significance: float
) -> Iterator[CheckRecord]:
    """Add a test on each side of each condition. Those share one half of `significance`."""
    if not sides:
        yield from overall.records(significance)
        return
    for record in overall.records(significance / 2):
        yield replace(record, p_value=min(1.0, 2 * record.p_value))
    for name, errors in sides.items():
        strata = np.flatnonzero(errors.tested)
        tail = errors.strata.split(strata)[0] * errors.groups_share_rows
        for each in np.unique(tail).tolist():
            tests = 2 * len(sides) * (1 + errors.groups_share_rows)
            which = f", {errors.strata.name(each)[0]} tail" if errors.groups_share_rows else ""
            record = errors.record("condition", strata[tail == each], tests, significance)
            yield replace(record, group=name + which)


@dataclass(frozen=True)
class ErrorCounts:
    """The errors seen in each stratum, and the chance of each count if all is well."""

    seen: Integers
    laws: Sequence[Law]

    @classmethod
    def under(cls, law: Callable[..., Law], seen: Integers, *shapes: Array) -> ErrorCounts:
        """`shapes` are the parameters of `law` in each stratum."""
        return cls(seen, list(map(cache(law), *(shape.tolist() for shape in shapes), strict=True)))

    def p_value(self, strata: Integers) -> float:
        """Return the chance of at least as many errors as these strata have together."""
        parts = [self.laws[int(stratum)] for stratum in strata]
        while len(parts) > 1:  # in pairs, so that each count is convolved only log(strata) times
            sums = [one + other for one, other in zip(parts[::2], parts[1::2], strict=False)]
            parts = sums + parts[len(sums) * 2 :]
        return parts[0].at_least(self.seen[strata].sum())
