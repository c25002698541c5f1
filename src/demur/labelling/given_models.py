"""The outputs of models that the user has already, each as its likeliest few classes a row."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
lazy from scipy.special import expit, log_softmax

from demur.base.errors import InputError
from demur.base.text import some
from demur.base.threads import BLOCK_VALUES, map_blocks
from demur.base.wording import option
from demur.inputs.arrays import ArrayLike, Codes, Floats, Integers, Matrix
from demur.inputs.classes import holdout_classes
from demur.inputs.factorize import factorize
from demur.inputs.labels import Labels

#: One model's outputs, or those of several by any names.
Outputs = ArrayLike | Mapping[Any, ArrayLike | None] | None

KEPT_CLASSES = 16
# Taken for a model that gives labels and no confidence, until answers tell better.
USUAL_ACCURACY = 0.8
SMALLEST = 1e-9


@dataclass(frozen=True)
class GivenModel:
    """Rows × a few classes: their `codes`, the model's own label first, and their `chances`.

    `own_log_odds` are those of that label, and keep apart chances that round to 1. A row
    with no output has chances of 0.
    """

    codes: Codes
    chances: Floats
    own_log_odds: Floats
    name: Hashable = None
    scores: Matrix | None = None
    predicted: Codes | None = None

    def as_given(self) -> Iterator[Floats | Codes]:
        """Yield the model's outputs, in blocks."""
        if self.predicted is not None:
            yield self.predicted
        if scores := self.scores:
            step = max(1, BLOCK_VALUES // scores.width)
            yield from (scores.block(slice(at, at + step)) for at in range(0, scores.rows, step))

    def dense(self, rows: Integers, classes: int) -> Floats:
        """Return rows × classes of chances. What is left over goes evenly to the other classes."""
        chances, kept = self.chances[rows], self.chances.shape[1]
        others = np.maximum(1 - chances.sum(axis=1, keepdims=True), 0) / max(1, classes - kept)
        matrix = np.repeat(np.minimum(others, 0.5 * chances[:, :1]), classes, axis=1)
        np.put_along_axis(matrix, self.codes[rows], chances, axis=1)
        return matrix

    def log_odds(self, rows: Integers, label: Codes) -> Floats:
        """Return how strongly the model backs a label for each row."""
        is_own = self.codes[rows] == label[:, None]
        chance = np.clip((self.chances[rows] * is_own).sum(axis=1), SMALLEST, 0.5)
        other = np.where(
            is_own.any(axis=1), np.log(chance / (1 - chance)), -np.abs(self.own_log_odds[rows])
        )
        return np.where(is_own[:, 0], self.own_log_odds[rows], other)


def by_model(outputs: Outputs, beside: Outputs = None) -> Mapping[Any, Any]:
    """Return some outputs by their models' names, which those `beside` them must have too."""
    if isinstance(outputs, Mapping) != isinstance(beside, Mapping) and not (
        outputs is None or beside is None
    ):
        raise InputError("For several models, give both scores and predicted by the models' names.")
    return outputs if isinstance(outputs, Mapping) else {None: outputs}


def read_models(
    scores: Outputs, predicted: Outputs, listed: Labels | None, positive: Hashable | None
) -> tuple[list[GivenModel], Labels]:
    """Return each model, and the classes: those `listed`, or else all that the models name."""
    numbers, labels = by_model(scores, predicted), by_model(predicted)
    models, classes = [], listed or Labels(())
    for name in dict.fromkeys(chain(numbers, labels)):
        matrix = None if numbers.get(name) is None else Matrix(numbers[name], "scores")
        if matrix is not None and matrix.width > 1:
            named = listed.array if listed and not _names(matrix, listed) else None
            columns = holdout_classes(matrix, named)[0]
            classes = classes.extended(columns.values) if classes else columns
            model = _of_matrix(matrix, classes.codes(columns.values))
        elif labels.get(name) is not None:
            codes, distinct = factorize(labels[name], "predicted")
            classes = listed or classes.extended(distinct)
            if ((codes := classes.codes(distinct)[codes]) < 0).all():
                problem = f"holds {some(distinct)}, and none of the classes."
                raise InputError.about("predicted", problem)
            model = replace(_of_labels(codes, matrix), predicted=codes)
        elif matrix is not None:
            classes = _with_positive(classes, positive)
            model = _of_positive(matrix, classes, positive)
        else:
            continue
        models.append(replace(model, name=name, scores=matrix))
    return models, classes


def _names(matrix: Matrix, listed: Labels | None) -> bool:
    """Tell whether a frame's columns are named after listed classes, if only some of them."""
    named = matrix.columns not in (None, list(range(matrix.width)))
    return bool(named and listed and (listed.codes(matrix.columns or []) >= 0).all())


def _of_matrix(matrix: Matrix, codes: Codes) -> GivenModel:
    """Read probabilities in any unit, or logits if any score is negative."""
    kept = min(KEPT_CLASSES, matrix.width)

    def read(rows: slice) -> tuple[Codes, Floats, Floats]:
        block = matrix.block(rows, np.float64)
        logits = block if is_logits else np.log(np.maximum(block, 1e-300))
        logits = np.nan_to_num(logits, nan=-1e9, posinf=1e9, neginf=-1e9)
        top = np.argsort(-logits, axis=1, kind="stable")[:, :kept]
        chances = np.exp(np.take_along_axis(log_softmax(logits, axis=1), top, axis=1))
        chances[np.isnan(block).all(axis=1)] = 0
        rest = np.maximum(chances[:, 1:].sum(axis=1), 1 - chances[:, 0])
        return codes[top], chances.astype(np.float32), _log_odds(chances[:, 0], rest)

    negative = map_blocks(
        lambda rows: (matrix.block(rows) < -1e-6).any(), matrix.rows, matrix.width
    )
    is_logits = any(negative)
    parts = zip(*map_blocks(read, matrix.rows, matrix.width), strict=True)
    top_codes, chances, own_log_odds = map(np.concatenate, parts)
    return GivenModel(top_codes, chances, own_log_odds)


def _of_labels(codes: Codes, confidence: Matrix | None) -> GivenModel:
    chance = np.full(len(codes), USUAL_ACCURACY) if confidence is None else as_chance(confidence)
    chance = np.where(codes < 0, 0, np.where(np.isnan(chance), 0.5, np.maximum(chance, SMALLEST)))
    chances = chance.astype(np.float32)[:, None]
    return GivenModel(np.maximum(codes, 0)[:, None], chances, _log_odds(chance, 1 - chance))


def _with_positive(classes: Labels, positive: Hashable | None) -> Labels:
    if positive is None:
        raise InputError.about(
            "scores",
            "has one number a row, which could be a confidence or a probability.",
            "For a confidence, pass the labels as " + option("predicted") + ". For the "
            "probability of one class, name it with " + option("positive") + ".",
        )
    return classes if classes else Labels([positive])


def _of_positive(matrix: Matrix, classes: Labels, positive: Hashable) -> GivenModel:
    """The rest of the chance goes to the first other class, which need not be known yet."""
    if (code := classes.code(positive)) < 0:
        problem = f"{positive!r} is not one of the classes {some(classes.values)}."
        raise InputError.about("positive", problem)
    return of_chance(as_chance(matrix), code)


def of_chance(
    chance: Floats, code: int, name: Hashable = None, scores: Matrix | None = None
) -> GivenModel:
    """Return the model that gives one class this chance."""
    is_positive = chance > 0.5
    codes = np.where(is_positive[:, None], [code, int(not code)], [int(not code), code]).astype(
        np.int32
    )
    pair = np.nan_to_num(np.sort(np.column_stack([chance, 1 - chance]), axis=1)[:, ::-1])
    least = np.nan_to_num(np.where(is_positive, 1 - chance, chance), nan=1)
    return GivenModel(codes, pair.astype(np.float32), _log_odds(pair[:, 0], least), name, scores)


def as_chance(matrix: Matrix) -> Floats:
    """Read one score a row. No guarantee rests on its unit, so any that rises will do."""
    score = matrix.block(slice(None), np.float64)[:, 0]
    finite: Sequence[float] | Floats = score[np.isfinite(score)]
    low, high = np.min(finite, initial=0), np.max(finite, initial=0)
    if low >= 0:
        return np.clip(score / (1 if high < 1.001 else 100 if 10 < high <= 100 else high), 0, 1)
    return np.asarray(np.exp(np.minimum(score, 0)) if high <= 0 else expit(score))


def _log_odds(chance: Floats, rest: Floats) -> Floats:
    odds = np.maximum(chance, SMALLEST) / np.maximum(rest, SMALLEST)
    return np.asarray(np.log(odds), np.float32)
