"""The page of a batch's decisions, or of a rule."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from demur.base.errors import DemurWarning, InputError
from demur.base.text import Paragraphs, Table, counted, percent, share
from demur.base.wording import command, message, option
from demur.pipeline.holdout import LabelledTable
from demur.planning.forecast import AcceptanceForecast, share_accepted
from demur.report import content
from demur.report.content import Advice, Content, Figure
from demur.report.outcome import Outcome
from demur.report.plots import decisions as plots
from demur.selection.selector import Selector

ROWS_OF_A_LONG_TABLE = 12

NOT_ROW_BY_ROW = (
    "The batch was decided whole.",
    "The promise is about the batch as one. For rows that come a few at a time, use a rule.",
)
UNCHANGING = (
    "New rows stay like the hold-out.",
    "The rule is fixed, so make it again when the model or its inputs change.",
)
WEIGHTED = {
    "weights": (
        "The weights are true.",
        "Each says how much likelier its row is in the batch than in the hold-out, and none of an "
        "accepted row is above the bound. With estimated weights, the promise is as good as they.",
    ),
    "class weights": (
        "Only the classes' shares differ, and as was given.",
        "The hold-out's rows of each true class are a random sample of that class.",
    ),
    "estimated shares": (
        "Only the classes' shares differ, and their estimate is close.",
        "They were estimated from the batch, so the promise is only approximate.",
    ),
}
OVERALL = (
    "The promise is about the accepted rows together.",
    "It says nothing of one row, and one class or kind of row may err more than the whole.",
)
BY_GROUP = (
    "The promise is for each group of predicted labels.",
    "It does not bound how many rows of a true class are missed, nor the error over all groups.",
)


def decision_content(outcome: Outcome, table: LabelledTable | None) -> Content:
    summary, holdout, levels = outcome.summary, outcome.holdout, outcome.guarantee.levels
    accepted, rows = share(summary.accepted, summary.rows), summary.rows
    limit = " to ".join(map(percent, sorted({min(levels), max(levels)})))
    sense, is_rule = outcome.guarantee.sense, outcome.step_up is None
    if summary.headline:  # of a rule by itself
        kind, answer = "Rule", f"This rule accepts about {accepted} of {summary.unit}s"
        left = share(summary.abstained, rows)
        facts = [(accepted, "of the hold-out accepted"), (left, "for review")]
    else:
        kind, answer = "Decisions", f"{accepted} of {counted(rows, summary.unit)} can be accepted"
        left = f"{summary.abstained:,}"
        facts = [(f"{summary.accepted:,}", "accepted"), (left, "left for review")]
    if not summary.accepted:
        answer = "Nothing can be accepted" if rows else "The batch has no rows"
    grouped = len(holdout.strata) > 1
    return Content(
        kind=kind,
        answer=answer,
        facts=[
            *facts,
            (limit, f"error limit, {sense}"),
            (f"{len(holdout.score):,}", f"labelled {summary.unit}s checked"),
        ],
        promise=" ".join(filter(None, (summary.promise, summary.bound))),
        shift=summary.shift,
        figures=list(_figures(outcome)) if rows else [],
        details=_details(outcome),
        advice_title="What would accept more",
        advice=list(ways_to_accept_more(outcome, table)) if summary.abstained else [],
        assumptions=[
            WEIGHTED[holdout.weighting.basis] if holdout.weighting else content.RANDOM_SAMPLE,
            content.NEVER_SEEN,
            content.TRUE_LABELS,
            UNCHANGING if is_rule else NOT_ROW_BY_ROW,
            BY_GROUP if holdout.strata.is_grouped else OVERALL,
        ],
        settings={
            "Method": f"Fixed cut-offs, {sense}" if is_rule else "PSP (Sun and Xia)",
            "Alpha": limit,
            "Groups": f"{len(holdout.strata):,}" if grouped else "One, of all rows",
            "Classes": "None: right or wrong"
            if holdout.format.open_values
            else f"{len(holdout.format.classes):,}",
            "Ranked by": holdout.score_name.capitalize(),
            "Seed": str(holdout.seed),
            "Hold-out's fingerprint": holdout.fingerprint[:16],
        },
        advice_note="Gains are in points of the share accepted, as estimated from this hold-out. "
        "Trying many settings and keeping the best weakens the promise, so settle them on a pilot.",
        filled=summary.accepted / rows if rows else None,
    )


def _details(outcome: Outcome) -> Paragraphs:
    """Return the summary's table, with the largest groups first, and what follows it."""
    groups = sorted(outcome.summary.groups, key=lambda record: -record.rows)
    details: Paragraphs = []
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
    one_level = len({*outcome.guarantee.levels}) == 1
    yield Figure.of(
        "What another alpha would accept",
        content.EXPLORATORY + ("" if one_level else " Here every group has the same alpha."),
        partial(plots.acceptance, outcome),
        exploratory=True,
    )
    grouped = len(outcome.holdout.strata) > 1
    yield Figure.of(
        "Where the cut-offs fall" if grouped else "Where the cut-off falls",
        f"The hold-out's {outcome.summary.unit}s, by how sure the model was. Those that score "
        "above the cut-off are accepted. The further apart right and wrong lie, the more can be.",
        partial(plots.scores, outcome),
    )
    holdout = outcome.holdout
    if not outcome.summary.accepted or not (grouped or holdout.has_classes):
        return
    yield Figure.of(
        "By group" if grouped else "By predicted class",
        "Errors are counted among the hold-out rows above the cut-off. Those rows set the cut-off, "
        "so this is no independent check."
        if grouped
        else "The hold-out's rows. The promise is for all classes together, so one class may err "
        "more. `" + option("by", "class") + "` holds it for each.",
        partial(plots.groups, outcome),
    )
    if (
        holdout.format.marked
        or not holdout.has_classes
        or not (outcome.passing & holdout.wrong).any()
    ):
        return
    yield Figure.of(
        "Mistakes that get through",
        "The commonest errors among the hold-out rows above the cut-off. Expect such kinds, and "
        "others, among the accepted rows.",
        partial(plots.confusion, outcome),
    )


# Past these, the page would take longer than the run.
MOST_ROWS_TO_FORECAST = 50_000
MOST_SCORES_TO_REFINE = 5_000_000
LABELS_TIMES = 3
# A smaller gain is within the noise of these estimates.
FEWEST_POINTS = 2


def ways_to_accept_more(outcome: Outcome, table: LabelledTable | None) -> Iterator[Advice]:
    holdout, levels = outcome.holdout, outcome.procedure.levels
    confidence = outcome.guarantee.confidence
    held, rows = holdout.calibration_set(), len(holdout.score)
    now = share_accepted(held, levels, confidence)
    left = outcome.summary.abstained / max(outcome.summary.rows, 1)

    def in_points(gain: float) -> str:
        points = round(100 * min(gain, left))
        return "no clear gain" if points < FEWEST_POINTS else f"about +{points} points"

    gain = ""
    if rows <= MOST_ROWS_TO_FORECAST:
        forecast = AcceptanceForecast(held, holdout.seed)
        found = forecast.estimates([rows, LABELS_TIMES * rows], levels, confidence)
        fewer, more = (estimate for _, [estimate] in found)
        gain = in_points(more.mean - fewer.mean)
    how = f"A hold-out {LABELS_TIMES} times as large, drawn at random. `{{}}` gives the curve."
    yield Advice("More labels", message(how, command("plan")), gain)

    if len(holdout.strata) > 1:
        merged = replace(held, stratum=np.zeros_like(held.stratum), strata=1)
        how = (
            f"One promise of {percent(min(levels))} over all rows, in place of one for each of "
            f"{len(holdout.strata):,} groups. Some groups may then err more. "
        )
        how += message("`{}` can merge just the ones that you name.", option("by"))
        gain = in_points(share_accepted(merged, [min(levels)], confidence) - now)
        yield Advice("Merged groups", how, gain)

    if holdout.refinement is None and holdout.format.unit == "row" and outcome.procedure.can_refine:
        refined = _share_if_refined(outcome, table)
        how = "`{}` learns a better score on part of the hold-out. The promise is the same."
        how = message(how, option("refine", True))
        yield Advice("A refined score", how, "" if refined is None else in_points(refined - now))

    if confidence is not None:
        how = "`{}` holds the error on average, which asks less than a rule does."
        how = message(how, command("decide"))
        yield Advice("Deciding whole batches", how, in_points(share_accepted(held, levels) - now))


def _share_if_refined(outcome: Outcome, table: LabelledTable | None) -> float | None:
    if outcome.holdout.weighting or outcome.holdout.sampled_by_group:
        return None  # the table's rows are not like the batch
    if table is None or len(table.values) * table.columns.width > MOST_SCORES_TO_REFINE:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DemurWarning)  # the run itself has given them
            refined = table.calibrate(Selector, refine=True, seed=outcome.holdout.seed).holdout
    except InputError:  # too few rows to learn from
        return None
    grouped = replace(refined, strata=outcome.holdout.strata).calibration_set()
    return share_accepted(grouped, outcome.procedure.levels, outcome.guarantee.confidence)
