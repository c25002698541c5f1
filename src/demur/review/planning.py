"""A plan from files, and the sample that it calls for."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.text import Paragraphs, Summarised
from demur.base.wording import message, option
from demur.inputs.strata import Alpha, By
from demur.inputs.values import Within
from demur.io.reading import Tables, open_tables
from demur.io.source import DecimalMark, Encoding
from demur.pipeline.calibrating import HoldOutSource, calibrate
from demur.pipeline.options import ColumnNames, TableOptions
from demur.pipeline.safeguards import check_output
from demur.planning.plan import Plan, plan
from demur.review.handout import Review, write_sample, write_stratified_sample
from demur.review.tables import Unlabelled
from demur.selection.selector import Selector


@dataclass(frozen=True, repr=False)
class FilePlan(Summarised):
    """The plan, if there was a level to plan for, and the sample, if one was drawn."""

    plan: Plan | None
    sample: Review | None

    def paragraphs(self) -> Paragraphs:
        return [text for part in (self.plan, self.sample) if part for text in part.paragraphs()]

    def to_dict(self) -> dict[str, object]:
        sample = {"sample": self.sample and self.sample.to_dict()}
        return (self.plan.to_dict() if self.plan else {}) | sample


def plan_file(
    pilot: HoldOutSource | None = None,
    *,
    alpha: Alpha | None = None,
    by: By = None,
    confidence: Level = 0.9,
    labels: Iterable[int] | None = None,
    batch: Tables | None = None,
    sample: int | None = None,
    rare: Hashable | None = None,
    output: FilePath | None = None,
    columns: Sequence[str] | None = None,
    seed: int = 0,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | int | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: ColumnNames = None,
    extra: ColumnNames = None,
    confidence_words: Sequence[str] | None = None,
    document: str | None = None,
    correct: ColumnNames = None,
    within: Within | None = None,
    truth_file: Tables | None = None,
    id: str | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
) -> FilePlan:
    """Plan as `demur.plan` does, and draw a random sample of a batch to label.

    Args:
        pilot: A first few labelled rows, as a table or a saved selector.
        alpha, by, confidence, labels, seed: As in `plan`.
        batch: The model's outputs on unlabelled rows. With a pilot, the plan totals their cost in
            labels. Without one, they give the classes.
        sample: How many of its rows, or documents, to write to `output`, with no class shown.
        rare: Draw half of them from the rows predicted as this class, for a promise by class.
            Any other use of that hold-out counts only the other half.
        output: A workbook (.xlsx), a .csv or .tsv, or tasks for Label Studio (.json).
        columns: The batch's columns to show. By default, all but the model's.
        label: The column of the truth. Like the other columns, it is by default found by its usual
            name.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order. With no table, their number will do.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        extra: The columns of more numbers for a refinement to learn from.
        confidence_words: The words of a confidence, from the least sure, if they are unusual.
        document: The column of documents, each of which is accepted only as a whole.
        correct: In place of the truth, the column that says whether the model was right. Of
            several, all must say so.
        within: How far a predicted number may be from the truth and be right: 2.5, or "10%" of it.
        truth_file: A table that has the truth, to join to these rows.
        id: The column that both have, or "mine=theirs" where its names differ.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.

    Returns:
        The `plan`, if there was an alpha, and the `sample`, if one was drawn.

    Raises:
        InputError: If a table cannot be read, or its columns cannot be told apart. Nothing is
            written then.

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> demur.plan_file(batch=batch, sample=30, output="sample.xlsx").sample.rows
        30
    """
    classes = [classes] if isinstance(classes, int) else classes
    chosen = TableOptions.among(locals())
    if (sample is None) != (output is None) or (sample is not None and batch is None):
        needed = map(option, ("batch", "sample", "output"))
        raise InputError(message("A sample takes all three of {}, {} and {}.", *needed))
    if rare is not None and sample is None:
        raise InputError.about("rare", message("goes with {}.", option("sample")))
    if alpha is None and sample is None:
        problem = "Give the share of accepted rows that may be wrong, as in {}."
        raise InputError(message(problem, option("alpha", 0.02)))
    selector, unlabelled, kind, found = None, None, "", None
    if pilot is not None:
        try:
            origin = calibrate(Selector, pilot, None, chosen, by=by)
        except InputError as error:
            if batch is not None:
                hint = " It was taken as the pilot: give each file of the batch to {}."
                error.hint += message(hint, option("batch"))
            raise
        if output is not None:
            check_output(output, origin.files)
        selector, classes = origin.made, origin.made.classes.tolist()
        if selector.format.open_values or selector.format.marked:
            kind = "v" if "predicted" in selector.format.inputs else "m"
            found = (
                replace(origin.columns, label=None, correct=()) if origin.columns.scores else None
            )
    elif segment:
        raise InputError("A plan for segments needs a pilot.", "Each is a group of its own.")
    if batch is not None:
        unlabelled = Unlabelled.read(
            open_tables(batch, chosen.reading), chosen, classes or (), kind, found
        )
        unlabelled = replace(unlabelled, classes=unlabelled.classes.extended(classes or ()))
        classes = None if unlabelled.judging else unlabelled.classes.values
    elif pilot is None and classes and len(classes) == 1 and str(classes[0]).isdecimal():
        classes = int(str(classes[0]))

    planned, drawn = None, None
    if alpha is not None:
        given: dict[str, Any] = {} if selector else {"by": by, "classes": classes}
        if selector and unlabelled and unlabelled.rows:
            documents = unlabelled.document
            given["batch"] = unlabelled.rows if documents is None else int(documents.max()) + 1
        planned = plan(alpha, selector, confidence=confidence, labels=labels, seed=seed, **given)
    if unlabelled is not None and sample is not None and output is not None:
        if rare is None:
            drawn = write_sample(unlabelled, output, sample, columns, seed)
        else:
            drawn = write_stratified_sample(unlabelled, output, sample, rare, columns, seed)
    return FilePlan(planned, drawn)
