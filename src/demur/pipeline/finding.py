"""Finding columns by their usual names. Where there are two readings, the user must choose."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

from demur.answers import is_cannot_tell
from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import Message, message, one_of, option
from demur.inputs.labels import Labels
from demur.inputs.outputs import ROW_INPUTS
from demur.io.header import match_names, plain_name
from demur.io.source import Source
from demur.pipeline.class_columns import find_class_columns, name_classes, numbers_in
from demur.pipeline.options import COLUMN_OPTIONS, TableOptions
from demur.pipeline.roles import ColumnRoles

# Patterns of plain names. Of two for one role, the second counts only where the first finds none.
TRUTH = (
    r"(true|truth|actual|gold|correct|observed|groundtruth|human)(label|class|value|category)?"
    r"|ytrue|truey|ytest|obs",
    r"labels?|target|y|class|outcome|category",
)
PREDICTED = (
    r"(pred|predict|predicted|predictions?|model)(label|class|value|category)|y(pred|hat)"
    r"|pred|predict|predicted|predictions?",
    r"response|.+predictions",
)
CONFIDENCE = (
    r"(pred|predicted|prediction|model|max|top)?(confidence(score)?|conf|score|prob|proba|probability)",
)
LOWER, UPPER = ((rf"(y|yhat|pred|prediction)?{end}(bound)?",) for end in ("lower", "upper"))

# Ludwig names its class columns after the target.
_LUDWIG = re.compile("(.*?)_probabilities_")
# Without its mark, "prob_a" would be "proba".
_CLASS_A = re.compile(r"[\W_]a$", re.IGNORECASE)


class NoScores(InputError):
    """A table has no column that looks like a model's scores."""


class OneScore(InputError):
    """A table has one score a row, which may be a confidence or one class's probability."""


class Finder:
    """Gives each column of one table at most one role, those that the user named first."""

    def __init__(self, source: Source, options: TableOptions, *, labelled: bool = True) -> None:
        self.source, self.options = source, options
        self.free = list(source.head.columns)
        self._given: dict[str, tuple[str, ...]] = dict.fromkeys(COLUMN_OPTIONS, ())
        for role in sorted(options.named, key=lambda role: role not in ("label", "predicted")):
            if labelled or role != "label":
                self._given[role] = self._take_given(role)

    def given(self, role: str) -> str | None:
        if len(names := self._given[role]) > 1:
            raise InputError.about(role, f"takes one column, not {some(names)}.")
        return names[0] if names else None

    def _take_given(self, role: str) -> tuple[str, ...]:
        value = self.options.named[role]
        texts = [value] if isinstance(value, str) else value
        names = [name for text in texts for name in self.matching(text, role, self.free)]
        for name in map(self._usable, names):
            # The predicted label may well be the segment, but no column is both truth and answer.
            if name in self.free:
                self.free.remove(name)
            elif role != "segment" or name not in self._given["predicted"]:
                twice = f"The column {name!r} is named twice, the second time by "
                raise InputError(twice + option(role) + ".")
        return tuple(names)

    def matching(self, text: str, role: str, among: Sequence[str]) -> list[str]:
        """Read a column's name, a pattern such as prob_* for some of `among`, or a list."""
        columns = self.source.head.columns
        if found := match_names([text], columns):
            return [found[text]]
        if "," in text:
            return [n for part in text.split(",") for n in self.matching(part.strip(), role, among)]
        pattern = re.compile(".*".join(map(re.escape, text.split("*"))), re.IGNORECASE)
        if names := [name for name in among if pattern.fullmatch(name.strip())]:
            return names
        raise self.fault(f"has no column {text!r}, which " + option(role) + " names")

    def fault(self, what: str, hint: str = "", kind: type[InputError] = InputError) -> InputError:
        columns = f"Its columns are {some(self.source.head.columns, 20)}."
        return kind(f"{self.source.name} " + what + ".", hint + " " + columns if hint else columns)

    def usual(self, role: str, patterns: Sequence[str]) -> str | None:
        """Take the column that the user named, or else the one with a usual name."""
        if (name := self.given(role)) is not None:
            return name
        plain = {name: plain_name(name) for name in self.free}
        if "false" in plain.values():  # the columns of two classes
            plain = {name: own for name, own in plain.items() if own not in ("true", "false")}
        for pattern in patterns:
            names = [name for name in plain if re.fullmatch(pattern, plain[name])]
            if len(names) > 1:
                hint = add_option(role, names)
                raise self.fault(f"has {len(names)} columns that could be meant", hint)
            if names:
                self.free.remove(names[0])
                return self._usable(names[0])
        return None

    def _usable(self, name: str) -> str:
        """Polars takes such a name for a pattern. A column that is only passed on may have it."""
        if re.fullmatch(r"\^.*\$", name):
            problem = f"The column {name!r} of {self.source.name} is named like a pattern."
            raise InputError(problem, "Rename it, without the ^ or the $.")
        return name

    def truth(self, saved: str | None = None, batch: Source | None = None) -> str:
        targets = {found[1] for name in self.free if (found := _LUDWIG.match(name))}
        likeliest = [saved] if saved else sorted(targets)
        label = self.usual("label", [*(re.escape(plain_name(name)) for name in likeliest), *TRUTH])
        if label is None:
            hint = add_option("label", self.like_labels())
            names = map(plain_name, batch.head.columns if batch else ())
            if batch and any(re.fullmatch("|".join(TRUTH), name) for name in names):
                hint = f"{batch.name} has one, and the labelled file must come first. Or: " + hint
            raise self.fault("has no column with a usual name for the truth", hint)
        return label

    def like_labels(self) -> list[str]:
        """Return the free columns that hold a few values many times over, and no fractions."""
        cells = self.source.head
        return [
            name
            for name in self.free
            if not re.fullmatch(PREDICTED[0], plain_name(name))
            and not cells[name].dtype.is_nested()
            and 1 < cells[name].n_unique() <= max(2, len(cells) / 2)
            and not self._has_fractions(name)
        ]

    def _has_fractions(self, name: str) -> bool:
        numbers = numbers_in(self.source, name)
        return numbers is not None and bool((numbers.fill_nan(0) % 1 != 0).any())

    def for_numbers(self, label: str | None) -> ColumnRoles:
        """Find a regression's columns: one prediction, or failing that a low and a high one."""
        band_given = self.given("lower") or self.given("upper")
        point = self.given("score") or (None if band_given else self.usual("predicted", PREDICTED))
        if point is not None:
            scores = [point]
        else:
            scores = [n for n in (self.usual("lower", LOWER), self.usual("upper", UPPER)) if n]
            if len(scores) < 2:
                band = option("lower", "COLUMN") + " and " + option("upper", "COLUMN")
                hint = "Add " + option("predicted", "COLUMN") + ", or both " + band + "."
                raise self.fault("has no column with a usual name for the prediction", hint)
        return replace(self._common(label), scores=tuple(scores), regression=True)

    def for_classes(
        self, label: str | None, labels: Sequence[Hashable], *, matrix: bool = False
    ) -> ColumnRoles:
        """Find a classifier's columns, given some `labels`. `matrix` needs a score for each."""
        options, scores = self.options, self._given["score"]
        common = self._common(label)
        if options.positive is not None:
            return self._positive_only(common, _classes_among(labels))
        found = name_classes(self.source, scores, labels, options) if len(scores) > 1 else None
        if not scores:
            pattern = f"{PREDICTED[0]}|{CONFIDENCE[0]}"
            reserved = {name for name in self.free if re.fullmatch(pattern, plain_name(name))}
            reserved = {name for name in reserved if not _CLASS_A.search(name)}
            found = find_class_columns(self.source, self.free, reserved, labels, options)
        if found is None:
            return self.for_confidence(label, labels, matrix=matrix)
        taken = set(found.scores)
        self.free = [name for name in self.free if name not in taken]
        predicted = None if matrix else self.usual("predicted", PREDICTED)
        found_alone = predicted and not self._given["predicted"]
        if found_alone and not self._holds(predicted or "", found.classes or ()):
            predicted = None
        columns = replace(common, scores=found.scores, classes=found.classes)
        return replace(columns, whole=found.whole if matrix else 1.0).with_predicted(predicted)

    def renamed(self, saved: ColumnRoles) -> ColumnRoles:
        """Return saved columns, with the names that the user gave in place of theirs."""
        given = self._given
        scores = given["score"] or given["lower"] + given["upper"]
        renamed = replace(saved, inputs=saved.inputs | self._common(None).inputs)
        if saved.regression:
            return replace(renamed, scores=scores or given["predicted"] or saved.scores)
        renamed = renamed.with_predicted(self.given("predicted") or saved.predicted)
        return replace(renamed, scores=scores or saved.scores)

    def _common(self, label: str | None) -> ColumnRoles:
        """Return the roles that only the user can give."""
        inputs = {
            key: names if each.holds == "numbers" else (self.given(each.option) or "",)
            for key, each in ROW_INPUTS.items()
            if key != "predicted" and (names := self._given[each.option])
        }
        return ColumnRoles((), label, inputs=inputs, logits=self.options.logits)

    def _holds(self, name: str, classes: Sequence[Hashable]) -> bool:
        """Tell whether most of a column's cells are among the classes."""
        cells = self.source.head[name].drop_nulls()
        if cells.dtype.is_nested():
            return False
        return bool(2 * (Labels(tuple(classes)).encode(cells, name) >= 0).sum() > len(cells))

    def for_confidence(
        self, label: str | None, labels: Sequence[Hashable], *, matrix: bool = False
    ) -> ColumnRoles:
        """Find a predicted label and its confidence, or say which options would settle it."""
        predicted, score = self.usual("predicted", PREDICTED), self.usual("score", CONFIDENCE)
        labels = _classes_among(labels)
        guessed = None if self._given["predicted"] else predicted
        if guessed and self._has_fractions(guessed) and not self._holds(guessed, labels):
            predicted, score = None, score or predicted
        if score is None:
            hint: str = "Name the classes' columns, as in " + option("score", "prob_*")
            hint += "." if matrix else ", or the column of the confidence."
            raise self.fault(
                "has no columns with usual names for the model's scores", hint, NoScores
            )
        if self.source.head[score].dtype.is_nested():
            hint = "Give each class a column of its own."
            raise self.fault(f"holds several scores in each cell of {score!r}", hint)
        # Beside a predicted label, a score is that label's unless it is low for one class.
        high = None if predicted is None else self._high_class(predicted, score, labels)
        if predicted is None or matrix:
            hint = "If it is a confidence, name the model's labels. "
            hint += add_option("predicted", self.like_labels())
            if matrix:
                hint = message("Sets need a probability for every class: add {}.", option("score"))
            if len(labels) <= 2 and (predicted is None or high is not None):
                hint = _as_positive(score, labels) + " " + hint
                raise self.fault(f"has one score a row, {score!r}", hint, OneScore)
            raise self.fault(f"has one score a row, {score!r}", hint)
        if high is not None and not self._given["score"]:
            sides = f"low for every {labels[1 - high]!r} and high for every {labels[high]!r}"
            hint = _as_positive(score, [labels[high]])
            hint += " If it is the predicted label's confidence, add " + option("score", score)
            raise self.fault(f"has a score, {score!r}, that is {sides}", hint + ".")
        classes = None if self.options.classes is None else tuple(self.options.classes)
        columns = replace(self._common(label), scores=(score,), classes=classes)
        return columns.with_predicted(predicted)

    def _high_class(self, predicted: str, score: str, labels: Sequence[Hashable]) -> int | None:
        """Of two classes, return the one with the high scores, if the other's are always low."""
        numbers = numbers_in(self.source, score)
        if len(labels) != 2 or numbers is None:
            return None
        codes = Labels(tuple(labels)).encode(self.source.head[predicted], predicted)
        sides = [numbers.filter(codes == one).drop_nans().drop_nulls().to_numpy() for one in (0, 1)]
        half = 50 if (numbers > 2).any() else 0.5
        for low, high in ((0, 1), (1, 0)):
            if min(map(len, sides)) >= 3 and sides[low].max() <= min(sides[high].min(), half):
                return high
        return None

    def _positive_only(self, common: ColumnRoles, labels: Sequence[Hashable]) -> ColumnRoles:
        positive = self.options.positive
        score = self.usual("score", [*CONFIDENCE, *PREDICTED])
        known = Labels(tuple(self.options.classes or labels))
        code = known.code(positive)
        if len(known) != 2 or code < 0:
            problem = f"{positive} must be one of just two classes, but {self.source.name} has "
            hint = "If it lacks one, name both with " + option("classes") + "."
            raise InputError.about("positive", f"{problem}{some(known.values)}.", hint)
        if score is None:
            hint = add_option("score")
            raise self.fault(f"needs the column of the probability of {positive!r}", hint)
        numbers = numbers_in(self.source, score)
        percent = not common.logits and numbers is not None and (numbers.fill_nan(0) > 2).any()
        whole = 100.0 if percent else 1.0
        return replace(common, scores=(score,), classes=known.values, positive=code, whole=whole)


def _classes_among(labels: Sequence[Hashable]) -> Sequence[Hashable]:
    """Beside two classes, "cannot tell" is a reviewer's answer and no third class."""
    classes = [label for label in labels if not is_cannot_tell(label)]
    return classes if len(classes) == 2 else labels


def add_option(role: str, names: Sequence[str] = ()) -> Message:
    shown = names if 0 < len(names) <= 4 else ["COLUMN"]
    return message("Add {}.", one_of(option(role, name) for name in shown))


def _as_positive(score: str, labels: Sequence[Hashable]) -> Message:
    label = str(labels[-1]) if labels else "CLASS"
    both = option("score", score) + " " + option("positive", label)
    return f"If it is the probability of the class {label!r}, add " + both + "."
