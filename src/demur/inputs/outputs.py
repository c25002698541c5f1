"""A model's outputs on some rows, with the inputs that go with each row."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypedDict, cast

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.text import counted, some
from demur.base.wording import option
from demur.inputs.arrays import (
    ArrayLike,
    Codes,
    Floats,
    Matrix,
    Precision,
    as_numbers,
    check_finite,
    narrowest,
    refuse_rows,
)
from demur.inputs.classes import (
    align_columns,
    check_class_count,
    check_width,
    given_classes,
    holdout_classes,
    true_codes,
)
from demur.inputs.factorize import factorize
from demur.inputs.labels import Labels
from demur.inputs.order import check_same_order

MAX_HOLDOUT_ROWS = 50_000_000
BROKEN_TIES = " and have ties, which rounding would break"


class SideInputs(TypedDict, total=False):
    """What decisions may know of each row, beside the model's outputs."""

    segments: ArrayLike | None
    extra: ArrayLike | None


class DecisionInputs(SideInputs, total=False):
    predicted: ArrayLike | None
    documents: ArrayLike | None
    weights: ArrayLike | None


class RowInputs(DecisionInputs, total=False):
    """All that may come with a model's outputs, a value or a few for each row."""

    scale: ArrayLike | None
    conditions: ArrayLike | None


class RowInput(NamedTuple):
    """`option` names its column in a table, `noun` is for messages, and `role` for summaries."""

    holds: Literal["label", "labels", "number", "numbers", "flags or numbers"]
    option: str
    noun: str
    role: str

    @property
    def is_wide(self) -> bool:
        """Whether it may have several columns."""
        return self.holds not in ("label", "number")


# Tables, saved files and the match of batch with hold-out all go by this list.
ROW_INPUTS = {
    "predicted": RowInput("label", "predicted", "predicted labels", "the predicted label"),
    "extra": RowInput("numbers", "extra", "extra columns", "further signals"),
    "segments": RowInput("labels", "segment", "segments", "the segment"),
    "conditions": RowInput("flags or numbers", "conditions", "conditions", "the conditions"),
    "documents": RowInput("label", "document", "documents", "the document"),
    "scale": RowInput("number", "scale", "a scale", "the scale"),
    "weights": RowInput("number", "weight", "weights", "the weight"),
}


@dataclass(frozen=True)
class OutputFormat:
    """The form of the hold-out's outputs, which every batch must share.

    Attributes:
        name: The argument that they came in.
        columns: A frame's column names, by which a batch's are matched.
        inputs: The row inputs that came with them.
        classes: For a classifier, each column's label, or with one confidence a row all labels.
        open_classes: Whether `classes` are only those that the hold-out happened to hold.
        open_values: Whether the predictions are no classes at all, and `classes` is a stand-in.
        within: How far a predicted number may be from the true one.
        marked: Whether the hold-out came marked right or wrong, with no truth.
        may_weigh: Whether a batch may have weights, though they are not among `inputs`.
    """

    name: str
    width: int
    columns: tuple[Hashable, ...] | None
    precision: Precision
    inputs: tuple[str, ...] = ()
    classes: Labels = field(default_factory=lambda: Labels(()))
    open_classes: bool = False
    logits: bool = False
    open_values: bool = False
    within: str | None = None
    marked: bool = False
    may_weigh: bool = False

    @property
    def unit(self) -> Literal["row", "document"]:
        return "document" if "documents" in self.inputs else "row"

    def read(self, values: ArrayLike, inputs: DecisionInputs | None = None) -> ModelOutputs:
        """Check that a batch has this form, and put its columns in the hold-out's order."""
        given = cast(RowInputs, inputs or {})
        check_inputs(self.inputs, {**given, "weights": None} if self.may_weigh else given)
        matrix = Matrix(values, self.name)
        if matrix.rows == 0:
            matrix = Matrix(np.empty((0, self.width)), self.name)
        elif self.classes and self.width > 1:
            align_columns(matrix, self.classes, self.columns)
        elif self.columns:
            align_columns(matrix, Labels(self.columns), self.columns)
        check_width(matrix, self.width)
        return ModelOutputs(self, matrix, given)


@dataclass(frozen=True)
class ModelOutputs:
    """The outputs on a hold-out, which set their `format`, or on a batch, which has that format.

    `numbered` says that a hold-out's classes are only the column numbers of a bare matrix.
    """

    format: OutputFormat
    matrix: Matrix
    inputs: RowInputs
    is_holdout: bool = False
    numbered: bool = False

    def __post_init__(self) -> None:
        self.check_order()

    def check_order(self, **others: object) -> None:
        """Refuse pandas inputs, among these and `others`, with one index in different orders."""
        check_same_order({self.format.name: self.matrix, **self.inputs, **others})

    @classmethod
    def of_numbers(
        cls, values: ArrayLike, inputs: RowInputs, name: str = "predictions", fewest: int = 1
    ) -> ModelOutputs:
        """Read a regressor's outputs, or any other columns of numbers, on a hold-out."""
        if callable(getattr(values, "predict", None)):
            has_classes = hasattr(values, "predict_proba")
            hint = f"Pass model.{'predict_proba' if has_classes else 'predict'}(X) of the hold-out."
            raise InputError.about(name, "must be a model's outputs, not the model.", hint)
        matrix = Matrix(values, name)
        check_holdout_rows(matrix.rows, fewest)
        columns = tuple(matrix.columns) if matrix.columns and matrix.width > 1 else None
        form = OutputFormat(name, matrix.width, columns, matrix.precision, _given(inputs))
        return cls(form, matrix, inputs, is_holdout=True)

    @classmethod
    def of_classifier(
        cls,
        scores: ArrayLike,
        y: ArrayLike | None,
        classes: ArrayLike | None,
        inputs: RowInputs,
        logits: bool = False,
        fewest: int = 1,
    ) -> ModelOutputs:
        """Read a score for each class, or with `predicted` one confidence a row, on a hold-out."""
        plain = cls.of_numbers(scores, inputs, "scores", fewest)
        plain.check_order(y=y)
        matrix, columns, predicted = plain.matrix, None, inputs.get("predicted")
        if matrix.width > 1:
            labels, columns = holdout_classes(matrix, classes)
        elif predicted is None:
            hint = "For the probability p of the second of two classes, pass [1 - p, p]."
            problem = "has one number a row, but sets need a probability for every class."
            if "predicted" in inputs:  # the method would take it
                hint = "For a confidence, pass the labels as " + option("predicted") + f". {hint}"
                problem = "has one number a row, which could be a confidence or a probability."
            raise InputError.about("scores", problem, hint)
        elif classes is None:
            labels = _labels_in_use(y, predicted, matrix.rows)
        else:
            labels = given_classes(classes)
        is_open = classes is None and matrix.width == 1
        numbered = classes is None and matrix.columns in (None, list(range(matrix.width)))
        form = replace(plain.format, columns=columns, classes=labels, open_classes=is_open)
        return replace(plain, format=replace(form, logits=bool(logits)), numbered=numbered)

    def __len__(self) -> int:
        return self.matrix.rows

    @property
    def precision(self) -> Precision:
        """The type to compare in, so that ties hold: the narrower of these and the hold-out's."""
        return narrowest(self.format.precision, self.matrix.precision)

    def amounts(self, name: Literal["scale", "weights"], *, finite: bool = False) -> Floats | None:
        """Return each row's scale or weight. On a hold-out they must be `finite`."""
        if (values := self.inputs.get(name)) is None:
            return None
        amounts = as_numbers(values, name, len(self))
        return checked_amounts(amounts, name, finite or self.is_holdout)

    def true_values(self, y: ArrayLike) -> Floats:
        """Return each row's true number."""
        self.check_order(y=y)
        return as_numbers(y, "y", len(self))

    def true_classes(self, y: ArrayLike, labels: Labels | None = None) -> Codes:
        """Return each true label's class, or UNKNOWN where the model has no column for it."""
        self.check_order(y=y)
        classes, rows = labels or self.format.classes, len(self)
        truth, unknown = true_codes(y, classes, rows)
        if not unknown or self.format.open_classes:
            return truth
        hint = "Pass " + option("classes") + " with the label of each column"
        if self.numbered:
            problem = f"holds {some(unknown)}, but a bare matrix has the classes 0 to "
            raise InputError.about("y", f"{problem}{len(classes) - 1}.", hint + ".")
        # Rows that come later than the hold-out may be so few that all are of a new class.
        if (truth < 0).all() and (self.is_holdout or rows >= 20):
            raise InputError(
                f"No true label is one of the model's classes: the labels are {some(unknown)}, and "
                f"the classes are {some(classes.values)}.",
                hint + ".",
            )
        wrong = counted(int((truth < 0).sum()), "hold-out row" if self.is_holdout else "row")
        lacks = f"The model has no class for the true label {some(unknown)}"
        warn(f"{lacks}, so it counts as wrong on {wrong}.")
        return truth

    def refuse_half_precision(self, because: str) -> None:
        """Refuse numbers that are rounded more coarsely than the hold-out's, and than float32."""
        expected, own = narrowest(self.format.precision, "float32"), self.matrix.precision
        if len(self) and narrowest(own, expected) != expected:
            problem = f"is in {own}, but the hold-out's were in {self.format.precision}{because}."
            raise InputError.about(self.format.name, problem, f"Calibrate on {own} too.")


def check_inputs(in_holdout: Sequence[str], inputs: RowInputs) -> None:
    for name in set(_given(inputs)).symmetric_difference(in_holdout):
        has, lacks = ("hold-out", "batch") if name in in_holdout else ("batch", "hold-out")
        noun = ROW_INPUTS[name].noun
        problem = f"The {has} has {noun}, but the {lacks} has none."
        raise InputError(problem, f"Give {noun} for both or neither.")


def check_holdout_rows(rows: int, fewest: int = 1) -> None:
    if rows < fewest:
        raise InputError("The hold-out has no rows.")
    if rows > MAX_HOLDOUT_ROWS:
        raise InputError(
            f"The hold-out has {rows:,} rows, and the limit is {MAX_HOLDOUT_ROWS:,}.",
            "A random sample of that size gives nearly the same result.",
        )


def checked_amounts(amounts: Floats, name: str, finite: bool) -> Floats:
    if not amounts.min(initial=0) >= 0 and (negative := amounts < 0).any():
        refuse_rows(negative, name, f"must not be negative, but is {amounts[negative][0]:g}.")
    if finite:
        check_finite(amounts, name)
    return amounts


def _given(inputs: RowInputs) -> tuple[str, ...]:
    return tuple(name for name, values in inputs.items() if values is not None)


def _labels_in_use(y: ArrayLike | None, predicted: ArrayLike, rows: int) -> Labels:
    true, said = factorize(y, "y", rows)[1], factorize(predicted, "predicted", rows)[1]
    check_class_count(max(len(true), len(said)))  # before the slow step
    labels = Labels.found_in(said, true)
    check_class_count(len(labels))
    shared = {*labels.codes(true).tolist()} & {*labels.codes(said).tolist()}
    # A handful of rows, or a single label, may simply be all wrong.
    if rows >= 10 and min(len(true), len(said)) > 1 and max(shared, default=-1) < 0:
        raise InputError(
            f"No true label is ever predicted: y holds {some(true)}, and predicted holds "
            f"{some(said)}.",
            "Give both in the same form, such as names for both.",
        )
    return labels
