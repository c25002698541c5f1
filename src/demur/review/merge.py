"""Taking people's answers back: into final labels, or into a hold-out."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace

from demur.answers import is_cannot_tell
from demur.base.atomic import FilePath
from demur.base.errors import InputError, warn
from demur.base.levels import Level
from demur.base.wording import command, message
from demur.io.reading import Tables, open_tables
from demur.io.source import DecimalMark, Encoding
from demur.pipeline.options import ColumnNames, TableOptions
from demur.review.handout import check_origin
from demur.review.merged import Merged
from demur.review.merging import Merge
from demur.review.returned import Returns, read_returned
from demur.review.rows import OPINION, numbered
from demur.review.suggestions import check_suggestions
from demur.review.tables import Run, Unlabelled, holds_decisions, shown_columns
from demur.saving.migrations import version_1

_AS_ONE = "If it is a part of the batch, name all the parts at once: their folder, or 'p*.csv'."


def merge_file(
    table: Tables,
    reviews: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    new_labels: Sequence[Hashable] = (),
    confidence: Level = 0.95,
    rest: FilePath | None = None,
    conflicts: FilePath | None = None,
    second_opinions: FilePath | None = None,
    holdout: Tables | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> Merged:
    """Join people's answers to the table that their rows came from.

    Decisions gain `demur_final_label`, any `demur_note`, and `demur_source`: "model", "person" or
    "hold-out". Of a batch that `plan_file` drew a sample from, the sampled rows become a hold-out,
    with `true_label`; name its columns as you did there. Of open values, an answer is "right",
    "wrong" or the true value, and `demur_correct` says what people made of the model's.

    Every sheet with `row_key` and `your_label` is read, and anything typed elsewhere is named in
    the summary. Several answers to a row settle by majority. A ruling settles its row, unless
    rulings differ; so does Label Studio's ground truth, which only its JSON export marks.

    The audit's interval is Clopper and Pearson's, over all groups together. If x of the n audited
    rows are wrong or unsettled, the file's bound is the largest number of wrong accepted rows under
    which at most x has a hypergeometric probability above 1 − confidence, less those that people
    corrected. Audits are pooled, but of those with one seed only the largest counts. A new class is
    set against the hold-out by Fisher's one-sided test.

    To make the output a later hold-out, n places in the batch are drawn at random. An abstained row
    is taken as it is, and for each accepted one a random row of the largest audit stands in. That
    is a simple random sample of the batch, if n was fixed without a look at the decisions. If the
    audit took in every accepted row, all rows count; that size rests on the decisions, and so is
    outside the proof.

    Args:
        table: The decisions that `review_file` read, or the batch that `plan_file` did.
        reviews: The workbooks that came back, their sheets as CSV, or exports of Label Studio.
        output: A table of any format.
        new_labels: Answers to take although they are not among the model's classes.
        confidence: That of the audit's interval, and of the bound on the whole file's error.
        rest: After a sample, where to write the batch's other rows.
        conflicts: Where to write a sheet of any tied rows. Its answers are rulings.
        second_opinions: Count an answer against the model only once another reviewer has answered
            too, and write the rows that await one here. Use it for hold-out and review alike.
        holdout: The run's hold-out, whose rows then follow the decisions in `output`.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.

    Returns:
        Who labelled what: `by_model`, `by_person` and `unlabelled`; the `disagreement`; the whole
        file's `error_bound`; and with an `audit`, whether the `promise_broken`.

    Raises:
        InputError: If a sheet is of another table, an answer is no class, or a sampled row is not
            settled. Nothing is written then, but the sheets that would settle it.

    Warns:
        DemurWarning: If the promise has broken. The labels are written all the same.

    References:
        Clopper and Pearson (1934), "The Use of Confidence or Fiducial Limits Illustrated in the
            Case of the Binomial".

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> _ = demur.decide_file(rows, batch, "decisions.csv", alpha=0.05)
        >>> _ = demur.review_file("decisions.csv", "review.xlsx", audit=20)
        >>> demur.merge_file("decisions.csv", "review.xlsx", "labels.csv").by_model
        99
    """
    chosen = TableOptions.among(locals())
    listed = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
    answers = Returns([f for one in listed for f in read_returned(one, chosen.reading, _AS_ONE)])
    first_of = {one.key.handout: one for one in reversed(answers.every)}
    for handout, answer in first_of.items():
        if handout.kind == "c":
            problem = f"{answer.place()} is from a campaign's sheet."
            raise InputError(problem, message("Give it to {}.", command("campaign_answer")))
    # Once second opinions are among the answers, leaving the option out must not end the protocol.
    doubts = second_opinions is not None or any(one.key.purpose == OPINION for one in answers.every)
    merge = Merge(
        output,
        [new_labels] if isinstance(new_labels, str) else [*new_labels],
        confidence,
        rest,
        () if holdout is None else open_tables(holdout, chosen.reading, "hold-out"),
        doubts,
        conflicts,
        second_opinions,
        inputs=[file.name for file in answers.files],
    )
    sample = next((handout for handout in first_of if handout.is_sample), None)
    sources = open_tables(table, chosen.reading if sample else None)
    origin: Run | Unlabelled
    if sample and not holds_decisions(sources):
        labels = dict.fromkeys(one.label for one in answers.every if one.label is not None)
        kind, classes = sample.kind, [x for x in labels if not is_cannot_tell(x)]
        origin = Unlabelled.read(sources, chosen, classes, kind, shown_columns(sources, sample))
        merge.check(origin)
        rows, name = origin.pick(numbered(answers.numbers)), sources[0].name
        ids = [origin.id(rows), version_1.sample_id(origin.rows)]
    else:
        origin = Run(table, decimal)
        if origin.sidecar.second_opinions:
            merge.check_protocol(f"The hold-out of {origin.name}")
        merge.check(origin)
        rows = origin.pick(numbered(answers.numbers), scores=doubts or conflicts is not None)
        kind, ids, name = "r", [origin.id], origin.name
    for handout, answer in first_of.items():
        check_origin(handout, kind, ids, answer.place(), name)
    answers.check_rows(rows, name)
    if origin.judging and (said := origin.judging.said(rows.values)) is not None:
        check_suggestions(answers, said)
    answers, known = answers.without_own_names(rows), origin.classes.extended(merge.new_labels)
    merged = replace(merge, columns=answers.shown(rows)).of(origin, rows, answers.given(known))
    strays = answers.strays(rows, known, origin.judging is not None)
    if merged.promise_broken:  # a script reads no summary
        warn(f"The promise has broken for {name}. Do not rely on the model's labels in it.")
    return replace(merged, warnings=[*merged.warnings, *strays], unanswered=answers.unanswered)
