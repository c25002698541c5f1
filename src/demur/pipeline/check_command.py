"""The command that tests a guarantee on a table of new labels."""

from collections.abc import Hashable, Sequence
from functools import partial

import demur
from demur.base.atomic import FilePath
from demur.base.levels import Level
from demur.inputs.strata import Alpha
from demur.io.reading import Tables
from demur.io.source import DecimalMark, Encoding
from demur.pipeline.calibrating import labelled_for
from demur.pipeline.options import ColumnNames, TableOptions
from demur.pipeline.running import FileResult
from demur.saving.saveable import Saveable
lazy from demur.pipeline.cascade.command import check_cascade


def check_file(
    saved: FilePath | Saveable,
    labelled: Tables,
    *,
    alpha: Alpha | None = None,
    confidence: Level | None = None,
    significance: Level = 0.01,
    costly: Tables | None = None,
    precision: Level | None = None,
    recall: Level | None = None,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: ColumnNames = None,
    extra: ColumnNames = None,
    lower: str | None = None,
    upper: str | None = None,
    scale: str | None = None,
    weight: str | None = None,
    confidence_words: Sequence[str] | None = None,
    document: str | None = None,
    correct: ColumnNames = None,
    truth_file: Tables | None = None,
    id: str | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
) -> FileResult:
    """Test a guarantee on a table of new labels, as `check` does.

    Args:
        saved: A selector, rule or predictor, or the .json that it was saved in.
        labelled: The model's outputs on a fresh random sample, with its truth. Or what
            `merge_file` wrote of a review with an audit.
        alpha, confidence, significance, precision, recall: As in `check`.
        costly: For a cascade, the costly model's outputs on those rows, with their ids.
        label: The column of the truth. Like the other columns, it is by default found by its usual
            name.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        extra: The columns of more numbers for a refinement to learn from.
        lower, upper: The columns of a low and a high quantile, in place of one prediction.
        scale: The column of each row's expected error.
        weight: The column of density ratios, under covariate shift.
        confidence_words: The words of a confidence, from the least sure, if they are unusual.
        document: The column of documents, each of which is accepted only as a whole.
        correct: In place of the truth, the column that says whether the model was right. Of
            several, all must say so.
        truth_file: A table that has the truth, to join to these rows.
        id: The column that both have, or "mine=theirs" where its names differ.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.

    Returns:
        A `FileResult`, which has `passed`.

    Raises:
        InputError: If a table cannot be read, or its columns cannot be told apart. Nothing is
            written then.

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> _ = demur.rule_file(rows, "rule.json", alpha=0.05)
        >>> demur.check_file("rule.json", rows).passed
        True
    """
    tables = TableOptions.among(locals())
    if costly is not None:
        levels = {"alpha": alpha, "confidence": confidence, "significance": significance}
        return check_cascade(saved, labelled, costly, tables, **levels)
    origin, table = labelled_for(saved, labelled, tables)
    check = partial(demur.check, origin.made, confidence=confidence, significance=significance)
    found = table.call(check, alpha=alpha, precision=precision, recall=recall)
    return FileResult(origin.made, found, table.columns, table, [*origin.files, *table.files], None)
