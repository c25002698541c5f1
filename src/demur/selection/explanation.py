"""Wording PSP's outcome: the promise, a record for each cell, and why one accepts nothing."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from demur.base.ranks import rows_needed
from demur.base.text import counted, percent
from demur.selection.counts import Counts
from demur.selection.holdout import HoldOut
from demur.selection.layout import Layout
from demur.selection.step_up import StepUp
from demur.selection.summary import DecisionSummary, GroupRecord

# Past this many times the labels in hand, the model is the limit, not the labels.
MORE_LABELS_WORTH_NAMING = 10


def summarise(
    holdout: HoldOut, step_up: StepUp, counts: Counts, shift: str | None, notes: tuple[str, ...]
) -> DecisionSummary:
    layout = holdout.layout
    records = list(_records(layout, step_up))
    for (group, segment), rows in sorted(counts.unseen.items(), key=repr):
        level = layout.level_of(group, step_up.levels)
        why = too_few_labels(0, rows_needed(level), level)
        records.append(
            GroupRecord(group, segment, float(level), rows, 0, rows, np.inf, 0, 0, **why)
        )
    promise = (
        f"On average, at most {bound_text(layout, step_up.levels)} are wrong, if the hold-out is a "
        "random sample of the same kind of rows as the batch; any one batch may land above or "
        "below that."
    )
    summary = DecisionSummary(
        records,
        promise,
        int(counts.buckets[-1]),
        holdout.set_aside,
        holdout.score_name,
        shift,
        **refinement_fields(holdout, counts.relabelled),
    )
    return replace(summary, notes=(*summary.notes, *withheld_notes(counts), *notes))


def withheld_notes(counts: Counts) -> tuple[str, ...]:
    if not (rows := int(counts.withheld.sum())):
        return ()
    return (
        f"Not accepted, for a label that the model never gave in the hold-out: "
        f"{counted(rows, 'row')}. If such labels are valid, list all the classes.",
    )


def refinement_fields(holdout: HoldOut, relabelled: int) -> dict[str, Any]:
    """Return what a summary says of a refinement."""
    if (refinement := holdout.refinement) is None:
        return {}
    note = refinement.note(len(holdout.score), relabelled)
    return {"notes": (note,), "learnt_rows": refinement.learnt_rows, "relabelled": relabelled}


def bound_text(layout: Layout, levels: Any) -> str:
    """Word what is bounded: "2% of the accepted rows of each predicted class"."""
    level = percent(levels[0]) if len(set(levels)) == 1 else "the share alpha (see the table)"
    scope = ""
    if len(layout.groups) > 1:
        scope = " of each predicted class" if layout.groups.by_class else " of each group"
    if layout.segments.names is not None:
        scope += " in each segment"
    return f"{level} of the accepted rows{scope}"


def too_few_labels(have: int, need: int, level: Fraction) -> dict[str, Any]:
    reason = (
        f"too few labels. An error of {percent(level)} takes at least "
        f"{counted(need, 'hold-out row')} there, and it has {have:,}."
    )
    return {"reason": reason, "labels_needed": need}


def _records(layout: Layout, step_up: StepUp) -> Iterator[GroupRecord]:
    buckets, last = step_up.buckets, step_up.last
    accepted = np.where(last >= 0, step_up.batch_total[last], 0)
    cutoffs = np.where(accepted > 0, buckets.floors[last], np.inf)
    errors, ranked = buckets.wrong.sizes, step_up.batch_total[buckets.starts[1:] - 1]
    # Empty cells are left out, as they can outnumber the rows.
    for cell in np.flatnonzero(buckets.holdout_rows + step_up.batch_rows).tolist():
        rows, taken = int(step_up.batch_rows[cell]), int(accepted[cell])
        yield GroupRecord(
            *layout.name(cell),
            float(step_up.alpha[cell]),
            rows,
            taken,
            rows - taken,
            float(cutoffs[cell]),
            int(buckets.holdout_rows[cell]),
            int(errors[cell]),
            **(_why_nothing(step_up, cell) if ranked[cell] and not taken else {}),
        )


def _why_nothing(step_up: StepUp, cell: int) -> dict[str, Any]:
    level = step_up.levels[cell % len(step_up.levels)]
    own = slice(*step_up.buckets.starts[cell : cell + 2])
    labels, rows = int(step_up.buckets.holdout_rows[cell]), int(step_up.batch_rows[cell])
    best = own.start + int(np.argmax(step_up.counts[own] > 0))
    lowest = float(step_up.q_values[best])
    rounded_up = Context(3, ROUND_CEILING).create_decimal(Decimal(repr(lowest)))
    hint = f" The lowest alpha that would accept something is {percent(Fraction(rounded_up))}."
    if rounded_up >= 1:
        hint = " No alpha would accept anything."

    if labels < rows_needed(level):
        why = too_few_labels(labels, rows_needed(level), level)
    elif step_up.plain_q_values[best] <= float(level):
        why = {
            "reason": f"the batch has only {counted(rows, 'row')} there, too few to show an error "
            f"of {percent(level)}. Decide more rows together, or use a rule."
        }
    elif (needed := _labels_that_would_do(step_up, cell, own)) <= MORE_LABELS_WORTH_NAMING * labels:
        why = {
            "reason": f"too few labels. About {needed:,.0f} hold-out rows there, not {labels:,}, "
            "would do if the model errs as often on those.",
            "labels_needed": int(needed),
        }
    else:
        why = {"reason": f"the model is not accurate enough there for {percent(level)}."}
    return why | {"reason": why["reason"] + hint, "lowest_alpha": lowest if lowest < 1 else None}


def _labels_that_would_do(step_up: StepUp, cell: int, own: slice) -> float:
    """Solve the inequality for n, with V growing in proportion."""
    labels = int(step_up.buckets.holdout_rows[cell])
    allowed = step_up.alpha[cell] * step_up.batch_total[own] / step_up.batch_rows[cell]
    slack = allowed - step_up.buckets.errors[own] / labels
    needed = np.min((1 - allowed[slack > 0]) / slack[slack > 0], initial=np.inf)
    return max(float(np.ceil(needed)), labels + 1)
