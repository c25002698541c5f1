"""One self-contained page about a run, for those who must trust it."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import resources
from typing import cast

import jinja2
from markupsafe import Markup, escape

import demur
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Table
from demur.base.wording import Spelling, in_python, spelled
from demur.flagging.result import Flagged
from demur.flagging.rule import FlagRule
from demur.flagging.summary import FlagSummary
from demur.intervals.result import Intervals, IntervalSummary
from demur.io import paths
from demur.pipeline.running import FileResult
from demur.pipeline.safeguards import check_output
from demur.report.content import Content
from demur.report.coverage_page import coverage_content
from demur.report.decision_page import decision_content
from demur.report.flag_page import flag_content
from demur.report.merge_page import merge_content
from demur.report.outcome import DecisionResult, Outcome
from demur.review.merged import Merged
from demur.selection.rule import Rule
from demur.selection.summary import DecisionSummary
from demur.sets.result import PredictionSets, SetSummary

MOST_FILES = 5
MOST_WORDS = 60


def check_report_path(path: FilePath, others: Iterable[FilePath] = ()) -> None:
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page, so end its name in .html, unlike {path}.")
    check_output(path, others)


def write_report(
    result: DecisionResult | Flagged | FlagRule | PredictionSets | Intervals | Merged,
    path: FilePath,
) -> None:
    """Write a page that gives the answer, the promise, figures, advice and the assumptions.

    It needs no network, shows none of the rows' own columns, and does not grow with the batch. It
    names classes, segments, files, columns and reviewers, but no password or signed query of a URL.

    The result of a command gives the fullest page. For sets and intervals, about 5,000 of its
    batch's rows are read again. The gain from more labels is estimated up to 50,000 hold-out rows,
    and that from refinement up to 5 million scores.

    Args:
        result: Decisions, flags, a rule, sets or intervals, or the result of a command or a merge.
        path: Where to write it, ending in .html.

    Raises:
        InputError: If the result has no page, or the path does not end in .html.

    Examples:
        >>> import demur
        >>> selector = demur.Selector([[0.9, 0.1]] * 99 + [[0.6, 0.4]] * 9, [0] * 99 + [1] * 9)
        >>> demur.write_report(selector.rule(0.1), "report.html")
    """
    write_page(result, path, (), in_python)


def write_page(result: object, path: FilePath, words: Sequence[str], spelling: Spelling) -> None:
    """`words` are those of the command line that made the result, if one did."""
    check_report_path(path)
    job = result if isinstance(result, FileResult) else None
    summary = getattr(result, "summary", None)
    if type(summary) in (SetSummary, IntervalSummary):  # not that of boxes, whose figures differ
        content = coverage_content(result)
    elif isinstance(result, Merged):
        content = merge_content(result)
    elif isinstance(summary, FlagSummary | FlagRule):
        made = job.calibrated if job else cast(Flagged | FlagRule, result)
        flags = summary.summary if isinstance(summary, FlagRule) else summary
        content = flag_content(made.holdout, flags)
    elif isinstance(summary, DecisionSummary | Rule):
        content = decision_content(Outcome.of(result), job.holdout if job else None)
    else:
        raise InputError(
            f"Pass the result of decide() or a Rule, or sets or intervals: a "
            f"{type(result).__name__} has no page."
        )
    settings = (_inputs(job) if job else {}) | content.settings
    write_content(replace(content, settings=settings), path, words, spelling)


def write_content(
    content: Content, path: FilePath, words: Sequence[str] = (), spelling: Spelling = in_python
) -> None:
    """Write any page, whole or not at all."""
    check_report_path(path)
    words = [_without_secrets(word) for word in words]
    if len(words) > MOST_WORDS:
        words[MOST_WORDS // 2 : -MOST_WORDS // 2] = ["..."]

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["with_code"] = lambda text: _with_code(spelled(text, spelling))
    environment.filters["spelled"] = lambda text: spelled(text, spelling)
    environment.tests["table"] = lambda part: isinstance(part, Table)
    template = resources.files("demur.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        page=content,
        command=shlex.join(words),
        version=demur.__version__,
    )
    with paths.drafting(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _inputs(job: FileResult) -> dict[str, str]:
    files = {"Hold-out": job.holdout_files, "Batch": job.batch_files, "Output": [job.output or ""]}
    listed = {
        role: ", ".join(map(_without_secrets, names[:MOST_FILES]))
        + (f" and {len(names) - MOST_FILES:,} more" if len(names) > MOST_FILES else "")
        for role, names in files.items()
        if any(names)
    }
    return listed | ({"Columns": job.columns.taken} if job.columns.scores else {})


def _without_secrets(word: str) -> str:
    """Drop a URL's password and its signed query, since the page is made to be sent on."""
    return re.sub(r"(?<=://)[^/]*@|\?.*=.*", "", word) if paths.is_url(word) else word


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
