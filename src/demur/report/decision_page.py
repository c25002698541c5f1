"""The page of a batch's decisions, or of a rule."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from demur.base.text import Table, counted, percent, share
from demur.pipeline.holdout import HoldOutTable
from demur.report import content
from demur.report.advice import ways_to_accept_more
from demur.report.content import Content, Figure
from demur.report.outcome import Outcome
from demur.report.plots import decisions as plots

ROWS_OF_A_LONG_TABLE = 12

NOT_ROW_BY_ROW = (
    "The batch was decided whole.",
    "The promise is about the batch as one. For rows that come a few at a time, use a rule.",
)
UNCHANGING = (
    "New rows stay like the hold-out.",
    "The rule is fixed, so make it again when the model or its inputs change.",
)
OVERALL = (
    "The promise is about the accepted rows together.",
    "It says nothing of one row, and one class or kind of row may err more than the whole.",
)
BY_GROUP = (
    "The promise is for each group of predicted labels.",
    "It does not bound how many rows of a true class are missed, nor the error over all groups.",
)


def decision_content(outcome: Outcome, table: HoldOutTable | None) -> Content:
    summary, holdout, levels = outcome.summary, outcome.holdout, outcome.levels
    accepted, rows = share(summary.accepted, summary.rows), summary.rows
    limit = " to ".join(map(percent, sorted({min(levels), max(levels)})))
    sense = "on average"
    if outcome.confidence is not None:
        sense = f"with {percent(outcome.confidence)} confidence"
    if outcome.rule is not None and summary is outcome.rule.summary:
        kind, answer = "Rule", f"This rule accepts about {accepted} of rows"
        facts = [
            (accepted, "of the hold-out accepted"),
            (share(summary.abstained, rows), "for review"),
        ]
    else:
        kind, answer = "Decisions", f"{accepted} of {counted(rows, 'row')} can be accepted"
        facts = [
            (f"{summary.accepted:,}", "accepted"),
            (f"{summary.abstained:,}", "left for review"),
        ]
    if not summary.accepted:
        answer = "Nothing can be accepted" if rows else "The batch has no rows"
    grouped = len(holdout.layout) > 1
    return Content(
        kind,
        answer,
        [
            *facts,
            (limit, f"error limit, {sense}"),
            (f"{len(holdout.score):,}", "labelled rows checked"),
        ],
        summary.promise,
        summary.shift,
        list(_figures(outcome)) if rows else [],
        _details(outcome),
        "What would accept more",
        list(ways_to_accept_more(outcome, table)) if summary.abstained else [],
        [
            content.RANDOM_SAMPLE,
            content.UNSEEN,
            content.TRUE_LABELS,
            NOT_ROW_BY_ROW if outcome.rule is None else UNCHANGING,
            BY_GROUP if len(holdout.layout.groups) > 1 else OVERALL,
        ],
        {
            "Method": "PSP (Sun and Xia)" if outcome.rule is None else f"Fixed cut-offs, {sense}",
            "Alpha": limit,
            "Groups": f"{len(holdout.layout):,}" if grouped else "One, of all rows",
            "Classes": f"{len(holdout.scoring.classes):,}",
            "Ranked by": holdout.score_name.capitalize(),
            "Seed": str(holdout.seed),
            "Hold-out's fingerprint": holdout.fingerprint[:16],
        },
        "Gains are in points of the share accepted, as estimated from this hold-out. Trying many "
        "settings and keeping the best weakens the promise, so settle them on a pilot.",
        summary.accepted / rows if rows else None,
    )


def _details(outcome: Outcome) -> list[str | Table]:
    """Return the summary's table, with the largest groups first, and what follows it."""
    groups = sorted(outcome.summary.groups, key=lambda record: -record.rows)
    details: list[str | Table] = []
    for part in replace(outcome.summary, groups=groups).paragraphs():
        if isinstance(part, Table) and len(groups) > 2 * ROWS_OF_A_LONG_TABLE:
            hidden = len(groups) - ROWS_OF_A_LONG_TABLE
            some = sum(record.accepted > 0 for record in groups)
            details.append(replace(part, rows=part.rows[:ROWS_OF_A_LONG_TABLE]))
            details.append(
                f"These are the largest groups, and the JSON summary has {hidden:,} more. Of all "
                f"{len(groups):,}, {some:,} accept something."
            )
        elif details or isinstance(part, Table):
            details.append(part)
    return details


def _figures(outcome: Outcome) -> Iterator[Figure]:
    one_level = len({*outcome.levels}) == 1
    yield Figure.of(
        "What another alpha would accept",
        content.EXPLORATORY + ("" if one_level else " Here every group has the same alpha."),
        partial(plots.acceptance, outcome),
        exploratory=True,
    )
    grouped = len(outcome.holdout.layout) > 1
    yield Figure.of(
        "Where the cut-offs fall" if grouped else "Where the cut-off falls",
        "The hold-out's rows, by how sure the model was. Rows that score above the cut-off are "
        "accepted. The further apart right and wrong lie, the more can be.",
        partial(plots.scores, outcome),
    )
    if not outcome.summary.accepted:
        return
    yield Figure.of(
        "By group" if grouped else "By predicted class",
        "Errors are counted among the hold-out rows above the cut-off. Those rows set the cut-off, "
        "so this is no independent check."
        if grouped
        else "The hold-out's rows. The promise is for all classes together, so one class may err "
        "more. `--by class` holds it for each.",
        partial(plots.groups, outcome),
    )
    if not (outcome.passing & outcome.holdout.wrong).any():
        return
    yield Figure.of(
        "Mistakes that get through",
        "The commonest errors among the hold-out rows above the cut-off. Expect such kinds, and "
        "others, among the accepted rows.",
        partial(plots.confusion, outcome),
    )
