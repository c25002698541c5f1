"""Which column of a table stands for what, and those columns as a model's outputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, cast

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.text import some
from demur.inputs.arrays import Floats
from demur.inputs.labels import Labels
from demur.inputs.outputs import ROW_INPUTS, RowInputs
from demur.io.numbers import parse_flags_or_numbers
from demur.io.source import Needed
from demur.pipeline import chat, shapes
from demur.pipeline.shapes import OutputShape

_TEXTS, _NUMBERS = pl.List(pl.String), pl.List(pl.Float64)


def _column_of(row_input: str) -> Any:
    return property(lambda roles: roles.inputs.get(row_input, [None])[0])


def _condition(cells: pl.Series) -> pl.Series:
    numbers, row = parse_flags_or_numbers(cells)
    if row is not None:
        raise InputError(
            f"{cells[row]!r:.80} in the column {cells.name!r} is no number, true or false.",
            "Give each group a column of its own, with 1 for its rows and 0 for the rest.",
        ).in_row(row)
    return numbers


@dataclass(frozen=True)
class ColumnRoles:
    """The columns that a command takes. Each is named as in the table, or by a path into one.

    Attributes:
        scores: One column for each of `classes`; or one confidence; or, with two classes, the
            probability of the one at `positive`. For a number: the prediction, or a low and a high.
            `shape` tells of any other layout.
        label: The truth.
        correct: In place of the truth, marks that must all say that a row is right. If
            `marks_errors`, none may say that it is wrong.
        within: How near to the truth a number is right.
        inputs: The columns of each row input, such as "segments".
        whole: What probabilities add up to: 1, or 100 for percentages.
    """

    scores: tuple[str, ...]
    label: str | None = None
    classes: tuple[Any, ...] | None = None
    inputs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    positive: int = 1
    logits: bool = False
    whole: float = 1.0
    regression: bool = False
    shape: OutputShape = field(default_factory=OutputShape)
    correct: tuple[str, ...] = ()
    marks_errors: bool = False
    within: str | None = None

    predicted, segment = _column_of("predicted"), _column_of("segments")
    scale, weight = _column_of("scale"), _column_of("weights")

    @property
    def extra(self) -> tuple[str, ...]:
        return self.inputs.get("extra", ())

    @property
    def columns(self) -> list[str]:
        """The names under which the table itself holds the model's outputs."""
        return [*dict.fromkeys(filter(None, [*self.scores, self.predicted, *self.shape.holders]))]

    def with_predicted(self, name: str | None) -> ColumnRoles:
        others = {key: own for key, own in self.inputs.items() if key != "predicted"}
        return replace(self, inputs=others if name is None else {"predicted": (name,), **others})

    def with_shape(self, **fields: Any) -> ColumnRoles:
        return replace(self, shape=replace(self.shape, **fields))

    @property
    def is_positive_only(self) -> bool:
        is_lone = len(self.scores) == 1 and self.shape.kind == "columns" and not self.regression
        is_lone = is_lone and self.predicted is None and self.classes is not None
        return is_lone or self.shape.kind == "one class"

    @property
    def is_matrix(self) -> bool:
        """Whether the table has a score for each class."""
        if self.shape.kind in ("pairs", "votes", "chat"):
            return self.predicted is None
        is_wide = len(self.scores) > 1 and self.shape.kind != "lowest" and not self.regression
        return is_wide or self.shape.kind == "list"

    @property
    def width(self) -> int:
        """The number of scores that are read of each row."""
        return len(self.classes or ()) if self.is_matrix else len(self.scores)

    def needed(self, *, labelled: bool = False) -> Needed:
        numbers, labels, lists = self._holding_scores()
        is_derived = self.shape.kind in ("pairs", "votes", "chat")
        for key, names in self.inputs.items():
            if key != "predicted" or not is_derived:
                are_numbers = ROW_INPUTS[key].holds in ("number", "numbers")
                (numbers if are_numbers else labels).extend(names)
        if labelled:
            (numbers if self.regression else labels).extend(filter(None, [self.label]))
            labels.extend(self.correct)
        return Needed(numbers, labels, lists, self._flatten, may_lack=self._is_chat)

    @property
    def _is_chat(self) -> bool:
        return self.shape.kind == "chat" or bool(chat.choices_among(self.scores[:1]))

    def _holding_scores(self) -> tuple[list[str], list[str], dict[str, Any]]:
        """Return the numbers, the texts and the lists that the scores are made from."""
        match self.shape.kind, list(self.scores):
            case "chat", [choices]:
                completions = chat.Completions(choices, self.shape.reply_key)
                return [], [completions.reply], completions.lists(self.is_matrix)
            case "list" | "pairs", [name]:
                keys = {self.shape.keys: _TEXTS} if self.shape.keys else {}
                return [], [], keys | {name: _NUMBERS}
            case "votes", [name]:
                return [], [], {name: _TEXTS}
            case "votes" | "words", names:
                return [], names, {}
            case _, names:
                return names, [], {}

    def _flatten(self, values: pl.DataFrame) -> pl.DataFrame:
        """Put a number or an array a row under the first score's name, and labels under theirs."""
        name, said, scores = next(iter(self.scores), ""), None, None
        if conditions := self.inputs.get("conditions"):
            values = values.with_columns(_condition(values[one]) for one in conditions)
        if self.shape.kind == "words":
            scores = shapes.word_ranks(values[name], self.shape.ranks)
        elif self.shape.kind == "list":
            scores = shapes.list_matrix(values[name], self.width)
        elif self.shape.kind in ("pairs", "votes", "chat"):
            said, scores = self._from_lists(values)
        if self.predicted and (said is not None or self.shape.spellings):
            said = self.shape.respelled(values[self.predicted] if said is None else said)
            values = values.with_columns(said.alias(self.predicted))
        return values if scores is None else values.with_columns(scores.alias(name))

    def _from_lists(self, values: pl.DataFrame) -> tuple[pl.Series | None, pl.Series]:
        shape, cells, classes = self.shape, self.scores[0], Labels(self.classes or ())
        if shape.kind == "chat":
            completions = chat.Completions(cells, shape.reply_key)
            if self.is_matrix:
                return None, pl.Series(completions.matrix(values, classes))
            said, chance, _ = completions.answers(values)
            return said, pl.Series(chance)
        pairs = self.pairs(values)
        if not self.is_matrix:
            return shapes.top_pair(pairs, len(values), self.logits and shape.keys is None)
        pairs = pairs.with_columns(shape.respelled(pairs["label"]))
        return None, pl.Series(shapes.pair_matrix(pairs, len(values), classes, self.logits))

    def pairs(self, values: pl.DataFrame) -> pl.DataFrame:
        """Return a row, a label and a score for each pair, or for each answer that has a vote."""
        if self.shape.kind == "pairs":
            keys = self.shape.keys
            return shapes.paired(values[keys] if keys else None, values[self.scores[0]])
        answers = values[self.scores[0]]
        if len(self.scores) > 1:
            each = pl.selectors.by_name(self.scores).cast(pl.String)
            answers = values.select(pl.concat_list(each)).to_series()
        rows, texts = shapes.items(answers)
        texts = chat.answers_in(texts, None) if self._is_chat else texts
        return shapes.votes_of(rows, texts, self.shape.samples)

    @property
    def flat_scores(self) -> list[str]:
        """The names under which what `needed` reads has the scores."""
        return list(self.scores[:1] if self.shape.kind == "votes" else self.scores)

    def matrix(self, values: pl.DataFrame) -> Floats:
        """Return the first argument of a calibrated object's methods."""
        first = values[self.scores[0]]
        is_array = first.dtype.is_nested()
        scores = first.to_numpy() if is_array else values[self.flat_scores].to_numpy(order="c")
        if self.shape.kind == "lowest":
            scores = scores.min(axis=1, keepdims=True)
        elif self.shape.kind == "top list":
            scores = shapes.with_unlisted(scores)
        if self.whole != 1 or self.shape.is_reversed:
            scores = scores / (-self.whole if self.shape.is_reversed else self.whole)
        if self.is_positive_only:
            scores = scores if self.logits else np.where(scores < 0, np.nan, scores)  # -1: failed
            other = np.zeros_like(scores) if self.logits else 1 - scores
            return np.hstack([other, scores] if self.positive else [scores, other])
        return scores

    def row_inputs(self, values: pl.DataFrame) -> RowInputs:
        found = {
            key: values[list(names)].to_numpy(order="c")
            if ROW_INPUTS[key].holds == "numbers"
            else values[list(names)]
            if ROW_INPUTS[key].is_wide
            else values[names[0]]
            for key, names in self.inputs.items()
        }
        return cast(RowInputs, found)

    @contextmanager
    def locating(self, source: str, place: Callable[[int], str]) -> Iterator[None]:
        """Give an error about these columns its file, and its columns and line in that."""
        try:
            yield
        except InputError as error:
            own: dict[str | None, Sequence[str]] = {None: (), "y": (self.label or "",)}
            own.update(self.inputs, scores=self.scores, predictions=self.scores)
            own.update({"correct": self.correct} if self.correct else {})
            if (columns := own.get(error.argument)) is not None:  # not an option
                error.source, error.columns = source, columns
                error.place = None if error.row is None else place(error.row)
            raise

    def to_dict(self) -> dict[str, object]:
        """Return the roles for JSON, each row input under the name of its option."""
        found = asdict(self)
        for key, each in ROW_INPUTS.items():
            names = self.inputs.get(key, ())
            is_list = len(names) > 1 if each.holds == "labels" else each.is_wide
            found[each.option] = names if is_list else next(iter(names), None)
        del found["inputs"]
        return found

    @property
    def taken(self) -> str:
        """Word what was taken for what."""
        truth = "the truth" + (f", which a number may miss by {self.within}" if self.within else "")
        marks = "whether the model was " + ("wrong" if self.marks_errors else "right")
        roles = {truth: [self.label], marks: self.correct, ROW_INPUTS["predicted"].role: []}
        roles[self._role_of_scores] = self.scores
        roles |= {each.role: self.inputs.get(key, ()) for key, each in ROW_INPUTS.items()}
        if self.shape.kind in ("votes", "chat"):
            del roles[ROW_INPUTS["predicted"].role]
        parts = [f"{some(names, 3)} as {role}" for role, names in roles.items() if any(names)]
        parts += [f"its {said!r} as {true!r}" for said, true in self.shape.spellings[:3]]
        return "; ".join(parts) + (", …" if len(self.shape.spellings) > 3 else ".")

    @property
    def _role_of_scores(self) -> str:
        shape, classes = self.shape, self.classes or ()
        if shape.kind == "ranking" and not self.predicted:
            return "the score"
        if self.regression:
            return "the prediction" if len(self.scores) == 1 else "the low and high predictions"
        if shape.kind == "chat":
            key = f", with the answer under {shape.reply_key!r}" if shape.reply_key else ""
            return f"chat completions{key}, scored by the probability of the answer's tokens"
        if shape.kind == "votes":
            return "sampled answers, scored by their share of the votes"
        if shape.kind == "words":
            return "its confidence, in words"
        if self.is_matrix:
            gaps = ", empty outside the top few" if shape.kind == "top list" else ""
            kind = "logits" if self.logits else "scores"
            return f"the {kind} of the {len(classes):,} classes {some(classes, 3)}{gaps}"
        if self.is_positive_only:
            kind = "logit" if self.logits else "probability"
            return f"the {kind} of the class {classes[self.positive]!r}"
        if shape.kind == "pairs":
            return "the labels' scores, of which the highest counts"
        if shape.kind == "lowest":
            return "the fields' confidences, of which the lowest counts"
        return "its uncertainty, so negated" if shape.is_reversed else "its confidence"

    def __str__(self) -> str:
        return f"Columns taken: {self.taken}"
