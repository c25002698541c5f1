"""A rule's terms, and their wording: on its own hold-out, and on the rows it was applied to."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from demur.base.ranks import rows_needed
from demur.base.text import counted, percent, share
from demur.inputs.arrays import Floats, Integers
from demur.selection.counts import Counts
from demur.selection.cutoffs import failure_per_cell
from demur.selection.explanation import (
    bound_text,
    refinement_fields,
    too_few_labels,
    withheld_notes,
)
from demur.selection.holdout import HoldOut
from demur.selection.summary import DecisionSummary, GroupRecord


@dataclass(frozen=True)
class RuleTerms:
    """The alpha of each group, and the score above which each cell of `holdout.layout` accepts."""

    levels: tuple[Fraction, ...]
    confidence: Fraction
    cutoffs: Floats
    holdout: HoldOut

    @cached_property
    def fingerprint(self) -> str:
        return self.holdout.fingerprint + hashlib.sha256(self.cutoffs.tobytes()).hexdigest()

    @cached_property
    def holdout_rows(self) -> Integers:
        return np.bincount(self.holdout.cell, minlength=len(self.cutoffs))

    @cached_property
    def failure(self) -> float:
        alphas = np.resize(np.array(self.levels, float), len(self.cutoffs))
        return failure_per_cell(self.holdout_rows, alphas, self.confidence)


def describe_rule(terms: RuleTerms) -> DecisionSummary:
    holdout = terms.holdout
    above = holdout.score > terms.cutoffs[holdout.cell]
    accepted = np.bincount(holdout.cell[above], minlength=len(terms.cutoffs))
    summary = _summary(terms, list(_records(terms, terms.holdout_rows, accepted)), 0, None, None)
    headline = (
        f"This rule accepts {share(above.sum(), len(above))} of its "
        f"{counted(len(above), 'hold-out row')}, and should accept about as much of new rows."
    )
    return replace(summary, headline=headline)


def summarise_use(terms: RuleTerms, counts: Counts, shift: str | None) -> DecisionSummary:
    by_cell = counts.buckets[:-2].reshape(-1, 2)
    records = list(_records(terms, by_cell.sum(axis=1), by_cell[:, 1]))
    for (group, segment), rows in sorted(counts.unseen.items(), key=repr):
        level = terms.holdout.layout.level_of(group, terms.levels)
        why = _why_nothing(terms, 0, level)
        records.append(
            GroupRecord(group, segment, float(level), rows, 0, rows, np.inf, 0, 0, **why)
        )
    summary = _summary(terms, records, int(counts.buckets[-1]), shift, counts.relabelled)
    return replace(summary, notes=(*summary.notes, *withheld_notes(counts)))


def _summary(
    terms: RuleTerms,
    records: list[GroupRecord],
    set_aside: int,
    shift: str | None,
    relabelled: int | None,
) -> DecisionSummary:
    holdout = terms.holdout
    promise = (
        f"With {percent(terms.confidence)} confidence, at most "
        f"{bound_text(holdout.layout, terms.levels)} are wrong in the long run, however the rows "
        "arrive, if the hold-out is a random sample of the same kind of rows."
    )
    return DecisionSummary(
        records,
        promise,
        set_aside,
        holdout.set_aside,
        holdout.score_name,
        shift,
        **({} if relabelled is None else refinement_fields(holdout, relabelled)),
    )


def _records(terms: RuleTerms, rows: Integers, accepted: Integers) -> Iterator[GroupRecord]:
    holdout = terms.holdout
    errors = np.bincount(holdout.cell[holdout.wrong], minlength=len(rows))
    for cell in np.flatnonzero(terms.holdout_rows + rows).tolist():
        level, labels = terms.levels[cell % len(terms.levels)], int(terms.holdout_rows[cell])
        cutoff, taken = float(terms.cutoffs[cell]), int(accepted[cell])
        yield GroupRecord(
            *holdout.layout.name(cell),
            float(level),
            int(rows[cell]),
            taken,
            int(rows[cell]) - taken,
            cutoff,
            labels,
            int(errors[cell]),
            **(_why_nothing(terms, labels, level) if cutoff == np.inf and rows[cell] else {}),
        )


def _why_nothing(terms: RuleTerms, labels: int, level: Fraction) -> dict[str, Any]:
    if labels < (needed := rows_needed(float(level), terms.failure)):
        return too_few_labels(labels, needed, level)
    return {
        "reason": f"its {counted(labels, 'hold-out row')} do not show an error under "
        f"{percent(level)} at any cut-off with this confidence. More labels, a higher alpha or a "
        "better model would help."
    }
