"""The page of a merge: who gave the labels, and how wrong the whole file can be."""

from functools import partial

from matplotlib.axes import Axes

from demur.base.text import counted, percent, share, share_above
from demur.pipeline.sidecar import NO_ALPHA
from demur.report import content
from demur.report.content import Advice, Content, Figure
from demur.report.plots import style
from demur.review.audit import Audit
from demur.review.merged import Merged

TERMS = (
    "The model labelled the rows that it could be trusted on, and people the others. An audit is a "
    "random sample of the model's rows, which people labelled too."
)
REVIEWERS_ARE_RIGHT = (
    "The reviewers' answers are the truth.",
    "A label counts as wrong if they would give another, so their own mistakes are not counted.",
)
BLIND_AUDIT = (
    "The audit was blind, and its size was fixed beforehand.",
    "Reviewers did not see the model's labels, and no audit was dropped or added for its outcome.",
)
WHOLE_FILE = (
    "The bound is about all the labels together.",
    "Its confidence is over the audit's random draw. One class may err more than the whole.",
)


def merge_content(merged: Merged) -> Content:
    disagreement, audit = merged.disagreement, merged.audit
    to_do = [Advice("Settle rows", text) for text in disagreement.unsettled()]
    settings = {
        "Output": merged.output,
        "Second opinions": "Yes" if merged.second_opinions else "No",
    }
    agreed = []
    if disagreement.agreement is not None:
        agreed = [(share(disagreement.agreement, 1), "agreement between reviewers")]
    if merged.alpha is None:
        return Content(
            kind="Hold-out",
            answer=f"People labelled a random sample of {counted(merged.rows, 'row')}",
            facts=[(f"{merged.rows:,}", "labelled by people"), *agreed],
            promise="",
            details=merged.details(),
            assumptions=[content.NEVER_SEEN, content.TRUE_LABELS],
            settings=settings,
        )
    answer = f"{merged.labelled:,} of {counted(merged.rows, 'row')} have a label"
    facts = [
        (f"{merged.by_model:,}", "labelled by the model"),
        (f"{merged.by_person + merged.from_holdout:,}", "labelled by people"),
    ]
    figures = [Figure.of("Who gave the labels", "", partial(_sources, merged))]
    assumptions = [REVIEWERS_ARE_RIGHT, content.RANDOM_SAMPLE, content.NEVER_SEEN]
    for own in merged.flag_audits:
        if own.audit.answered:
            seen = f"{own.audit.wrong:,} of {own.audit.answered:,}"
            facts.append((seen, f"audited {own.kind} rows are wrong"))
    if merged.error_bound is not None and not merged.is_audit_blank:
        most, sure = share_above(merged.error_bound), percent(merged.bound_confidence)
        noun = "label" if merged.documents is None else "document"
        whole = counted(merged.documents or merged.labelled, noun)
        answer = f"With {sure} confidence, at most {most} of {whole} are wrong"
        facts.append((most, f"wrong at most, with {sure} confidence"))
    if audit is not None:
        parts = [(own.kind, own.audit, own.alpha) for own in merged.flag_audits]
        parts = parts or [("accepted", audit, merged.alpha if merged.alpha < NO_ALPHA else None)]
        for (kind, found, aim), text in zip(parts, merged.audited(), strict=True):
            drawn = partial(_audit, kind, found, aim)
            figures.append(Figure.of(f"Error among the {kind} rows", text, drawn))
        assumptions = [REVIEWERS_ARE_RIGHT, BLIND_AUDIT, WHOLE_FILE]
    return Content(
        kind="Final labels",
        answer="The run's promise has broken" if merged.promise_broken else answer,
        facts=[*facts, *agreed],
        promise=merged.bound() or "",
        figures=figures,
        details=merged.details(),
        advice_title="What is left to do",
        advice=to_do,
        assumptions=assumptions,
        settings=settings | ({"Alpha": percent(merged.alpha)} if merged.alpha < NO_ALPHA else {}),
        filled=merged.labelled / merged.rows if merged.rows else None,
        terms=TERMS,
        alarms=[*merged.unsaved(), *merged.alarms()],
    )


def _sources(merged: Merged, ax: Axes) -> None:
    counts = {
        "The model": merged.by_model,
        "Reviewers": merged.by_person,
        "The hold-out": merged.from_holdout,
        "No label yet": merged.unlabelled,
    }
    counts = {name: count for name, count in counts.items() if count}
    style.prepared(ax, "rows").barh(range(len(counts)), [*counts.values()], 0.34, color=style.BLUE)
    figures = [f"{count:,} ({share(count, merged.rows)})" for count in counts.values()]
    style.name_bars(ax, list(counts), figures)


def _audit(kind: str, audit: Audit, aim: float | None, ax: Axes) -> None:
    style.prepared(ax, f"share of the {kind} rows that is wrong")
    sure = f"{percent(audit.confidence)} interval"
    ax.barh(0, audit.high - audit.low, 0.2, audit.low, color=style.GREY, label=sure)
    if audit.error is not None:
        ax.plot(audit.error, 0, "o", color=style.BLUE, label="found", clip_on=False)
    if aim:
        ax.axvline(aim, color=style.RED, linestyle="--", linewidth=1.2, label="aimed at")
    ax.set(xlim=(0, min(1, 1.2 * max(audit.high, aim or 0))), ylim=(-1, 1), yticks=[])
    ax.xaxis.set_major_formatter(style.PERCENT)
    ax.spines["left"].set_visible(False)
    style.legend(ax)
