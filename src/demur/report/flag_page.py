"""The page of a batch's flags, or of a rule for flagging."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from demur.base.text import counted, percent, share
from demur.flagging.holdout import FlagHoldOut
from demur.flagging.summary import FlagSummary
from demur.report import content
from demur.report.content import Content, Figure
from demur.report.decision_page import NOT_ROW_BY_ROW, UNCHANGING
from demur.report.plots import style

BINS, MOST_POINTS = 50, 400
STILL_NORMAL = (
    "The batch's normal rows are like the hold-out's.",
    "A change in them cannot be told from anomalies without labels.",
)


def flag_content(holdout: FlagHoldOut, summary: FlagSummary) -> Content:
    targets, sense, rows = summary.targets, summary.guarantee.sense, summary.rows
    levels = {"precision": targets.precision, "recall": targets.recall}
    totals = {
        "flagged": summary.flagged,
        "for review": summary.to_review,
        "cleared": summary.cleared,
    }
    answer = f"{summary.flagged:,} of {counted(rows, 'row')} are flagged"
    facts = [(f"{count:,}", name) for name, count in totals.items() if count or name == "flagged"]
    if summary.is_of_holdout:
        answer = f"This rule flags about {share(summary.flagged, rows)} of rows"
        facts = [(share(count, rows), name) for name, count in totals.items()]
    caption = "The hold-out's rows, by score. With segments, each has cut-offs of its own."
    figures = [Figure.of("Where the cut-offs fall", caption, partial(_scores, holdout, summary))]
    assumptions = [STILL_NORMAL, content.NEVER_SEEN]
    if not holdout.is_all_normal:
        assumptions = [content.RANDOM_SAMPLE, content.NEVER_SEEN, content.TRUE_LABELS]
        caption = "All the hold-out's rows together. The promise is for targets chosen beforehand."
        draw = partial(_trade_off, holdout, summary)
        figures.append(Figure.of("Precision against recall", caption, draw, exploratory=True))
    return Content(
        kind="Flagging rule" if summary.is_of_holdout else "Flags",
        answer=answer,
        facts=[
            *facts,
            *((percent(own), f"{name}, {sense}") for name, own in levels.items() if own),
        ],
        promise=" ".join(filter(None, (summary.promise, summary.bound))),
        shift=summary.shift,
        figures=figures,
        details=summary.details(),
        assumptions=[*assumptions, UNCHANGING if targets.confidence else NOT_ROW_BY_ROW],
        settings={
            "Flags": str(holdout.positives.name),
            "Ranked by": holdout.score_name.capitalize(),
            "Seed": str(holdout.seed),
            "Hold-out's fingerprint": holdout.fingerprint[:16],
        },
    )


def _scores(holdout: FlagHoldOut, summary: FlagSummary, ax: Axes) -> None:
    style.prepared(ax, holdout.score_name, "share of each kind")
    if not (finite := np.isfinite(holdout.score)).any():
        style.say(ax, "No hold-out row has a finite score.")
        return
    edges = np.histogram_bin_edges(holdout.score[finite], BINS)
    score = np.clip(holdout.score, edges[0], edges[-1])
    kinds = (
        (~holdout.is_positive, style.BLUE, "other"),
        (holdout.is_positive, style.RED, "positive"),
    )
    for own, colour, name in kinds:
        if rows := int(own.sum()):
            heights = np.histogram(score[own], edges)[0] / rows
            ax.stairs(heights, edges, fill=True, color=colour, alpha=0.6, label=f"{rows:,} {name}")
    for record in summary.segments if len(summary.segments) == 1 else ():
        for cutoff, line, name in (
            (record.clear_below, ":", "clear"),
            (record.flag_above, "--", "flag"),
        ):
            if cutoff is not None and np.isfinite(cutoff):
                ax.axvline(cutoff, color=style.INK, linestyle=line, linewidth=1.2, label=name)
    ax.yaxis.set_major_formatter(style.PERCENT)
    style.legend(ax)


def _trade_off(holdout: FlagHoldOut, summary: FlagSummary, ax: Axes) -> None:
    style.as_shares(style.prepared(ax, "recall", "precision"))
    order = np.argsort(-holdout.score)
    weight = (np.ones(len(order)) if holdout.weight is None else holdout.weight)[order]
    score, found = holdout.score[order], np.cumsum(weight * holdout.is_positive[order])
    if not found[-1]:
        style.say(ax, "No positive row has a score.")
        return
    ends = np.flatnonzero(np.append(score[1:] != score[:-1], True) & (found > 0))
    ends = ends[np.diff(found[ends], prepend=0) > 0]
    ends = ends[:: -(-len(ends) // MOST_POINTS)]
    ax.plot(found[ends] / found[-1], found[ends] / weight.cumsum()[ends], color=style.BLUE)
    for level, line in (
        (summary.targets.precision, ax.axhline),
        (summary.targets.recall, ax.axvline),
    ):
        if level:
            line(float(level), color=style.RED, linestyle="--", linewidth=1.2)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(style.PERCENT)
