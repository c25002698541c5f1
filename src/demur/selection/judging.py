"""How a prediction is found right or wrong: by its class, by its value, or by a mark."""

from dataclasses import replace
from typing import cast

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.text import some
from demur.base.wording import message, option
from demur.inputs.arrays import ArrayLike, Codes
from demur.inputs.factorize import tally
from demur.inputs.labels import UNKNOWN, Labels
from demur.inputs.outputs import ModelOutputs, OutputFormat, RowInputs
from demur.inputs.strata import REST, By
from demur.inputs.values import (
    Tolerance,
    Within,
    as_marks,
    as_values,
    is_open_ended,
    numbers_in,
    same_values,
    true_values,
)
from demur.selection.scoring import Scored

FEWEST_TO_DOUBT, MOST_DOUBTS = 10, 5
# Stands for every open value, so that strata and refinement need no case of their own.
ANY_VALUE = Labels([REST])


def holdout_outputs(
    scores: ArrayLike,
    y: ArrayLike | None,
    correct: ArrayLike | None,
    within: Within | None,
    classes: ArrayLike | None,
    by: By,
    inputs: RowInputs,
    logits: bool,
) -> ModelOutputs:
    """Read a hold-out's outputs, as classes or as open values."""
    _check_one_truth(y, correct)
    plain, predicted = ModelOutputs.of_numbers(scores, inputs, "scores"), inputs.get("predicted")
    has_documents = inputs.get("documents") is not None
    if has_documents and by is not None:
        clash = message("cannot go with {}: a document has several labels.", option("documents"))
        raise InputError.about("by", clash, "Segments can tell kinds of document apart.")
    has_classes = plain.matrix.width > 1 or classes is not None or by is not None
    if within is not None:
        Tolerance.of(within)
        if has_classes or predicted is None or correct is not None:
            needs = "compares predicted numbers with true ones, so it needs {} and one confidence "
            lacks = message(needs + "a row, and no classes or marks.", option("predicted"))
            raise InputError.about("within", lacks)
    if correct is not None and plain.matrix.width == 1 and has_classes and predicted is None:
        problem = "is needed where there are classes: the class that the model gave each row."
        raise InputError.about("predicted", problem)
    is_open = not has_classes and (
        correct is not None
        or (predicted is not None and (within is not None or has_documents))
        or (predicted is not None and is_open_ended(predicted))
    )
    if is_open:
        text = None if within is None else str(within).strip()
        form = replace(plain.format, classes=ANY_VALUE, open_values=True, within=text)
        plain = replace(plain, format=replace(form, logits=bool(logits)))
    else:
        known = predicted if y is None else y
        plain = ModelOutputs.of_classifier(scores, known, classes, inputs, logits)
    return replace(plain, format=replace(plain.format, marked=correct is not None))


def truth_of(
    outputs: ModelOutputs, rows: Scored, y: ArrayLike | None, correct: ArrayLike | None
) -> Codes:
    """Return each row's true class. Where only right and wrong are known, a wrong row's is UNKNOWN.

    A mark is about the model's own label, so a row that a refinement relabels counts as wrong.
    """
    _check_one_truth(y, correct)
    form, said = outputs.format, (rows.raw or rows).predicted
    outputs.check_order(y=y, correct=correct)
    if correct is not None:
        right = as_marks(correct, "correct", len(outputs))
    elif form.marked or y is None:
        problem = "cannot be judged, since the hold-out was marked right or wrong."
        raise InputError.about("y", problem, "Give marks, as " + option("correct") + ".")
    elif form.open_values:
        right = same_values(cast(ArrayLike, rows.values), true_values(y), form.within)
        if outputs.is_holdout and not right.any():
            _refuse_other_forms(form, rows.values, y)
    else:
        truth = outputs.true_classes(y, rows.labels)
        if outputs.is_holdout and form.open_classes:
            _doubt_spelling(said, truth, rows.labels)
        return truth
    return np.where(right, said, UNKNOWN).astype(np.int32)


def _doubt_spelling(said: Codes, truth: Codes, labels: Labels) -> None:
    """Warn where a label that is never true mostly stands for one that is never predicted."""
    known = (said >= 0) & (truth >= 0)
    said, truth = said[known], truth[known]
    times_said, times_true = tally(said, len(labels)), tally(truth, len(labels))
    odd = (times_true[said] == 0) & (times_said[truth] == 0)
    pairs, sizes = np.unique(np.column_stack([said[odd], truth[odd]]), axis=0, return_counts=True)
    is_usual = (sizes >= FEWEST_TO_DOUBT) & (2 * sizes > times_said[pairs[:, 0]])
    for ours, theirs, rows in np.column_stack([pairs, sizes])[is_usual][:MOST_DOUBTS].tolist():
        warn(
            f"The model says {labels.values[ours]!r} where the truth is {labels.values[theirs]!r} "
            f"on {rows:,} hold-out rows, and neither ever has the other's label. They count as "
            "wrong. If that is one class, spell it one way."
        )


def _check_one_truth(y: ArrayLike | None, correct: ArrayLike | None) -> None:
    if (y is None) == (correct is None):
        problem = "Give either the truth, as y, or whether each prediction is right, as {}."
        raise InputError(message(problem, option("correct")))


def _refuse_other_forms(form: OutputFormat, predicted: ArrayLike | None, y: ArrayLike) -> None:
    """Explain a hold-out with no right row, unless it is a handful that may simply be all wrong."""
    said, true = as_values(predicted, "predicted"), as_values(y, "y")
    are_numbers = all(np.isfinite(numbers_in(each)).any() for each in (said, true))
    if len(true) < 10 or (are_numbers and form.within is not None):
        return
    hint = "Give both in the same form, or mark each row with " + option("correct") + "."
    if are_numbers:
        hint = "Say how near is right, as in " + option("within", "10%") + "."
    raise InputError(
        f"No predicted value is the true one: the first are {some(said[:3].tolist())}, against "
        f"{some(true[:3].tolist())}.",
        hint,
    )
