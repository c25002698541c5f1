"""A model's open-ended answers, such as amounts or transcripts, which have no classes to learn."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from demur.base.errors import InputError
from demur.base.wording import message, option
from demur.inputs.arrays import Array, Floats, Matrix
from demur.inputs.values import Within, as_values, is_open_ended, missing_values, same_values
from demur.labelling.corrections import KEPT
from demur.labelling.given_models import (
    USUAL_ACCURACY,
    GivenModel,
    Outputs,
    as_chance,
    by_model,
    of_chance,
)

# Under this, the middle score is no chance of being right, but such as a long text's likelihood.
LEAST_USUAL_CHANCE = 0.2


def takes_values(
    open_ended: bool | None,
    within: Within | None,
    scores: Outputs,
    predicted: Outputs,
    of_classes: Mapping[str, Any],
) -> bool:
    """Tell whether a pool is one of values. `of_classes` are the options that only classes have."""
    named = [name for name, value in of_classes.items() if value is not None]
    first = next((own for own in by_model(predicted).values() if own is not None), None)
    if within is None and not open_ended:
        if open_ended is not None or named or first is None:
            return False
        widths = (
            Matrix(own, "scores").width for own in by_model(scores).values() if own is not None
        )
        return max(widths, default=1) == 1 and is_open_ended(first)
    asked = "open_ended" if within is None else "within"
    if named or open_ended is False:
        other = option(named[0]) if named else option("open_ended", False)
        problem = message("is for a model's open-ended values, and {} is for classes.", other)
        raise InputError.about(asked, problem, "Leave one out.")
    if first is None:
        problem = message("needs the model's values: give them as {}.", option("predicted"))
        raise InputError.about(asked, problem)
    return True


def read_values(
    scores: Outputs, predicted: Outputs, within: Within | None
) -> tuple[list[GivenModel], Array]:
    """Return the first model's values, and what each model says of whether they are right."""
    numbers, labels = by_model(scores, predicted), by_model(predicted)
    columns = {name: as_values(own, "predicted") for name, own in labels.items() if own is not None}
    if any(own is not None and name not in columns for name, own in numbers.items()):
        raise InputError.about("scores", "has a model that gives no values.")
    values, models = next(iter(columns.values())), []
    for name, own in columns.items():
        matrix = None if numbers.get(name) is None else Matrix(numbers[name], "scores")
        chance = np.full(len(own), USUAL_ACCURACY) if matrix is None else _confidence(matrix)
        is_blank = missing_values(own)
        if own is values:  # an empty field that has no confidence is likely a failed request
            is_failed = is_blank & (np.isnan(chance) | (matrix is None))
            chance = np.where(is_failed, 0.1, np.nan_to_num(chance, nan=0.5))
        else:
            backing = np.where(same_values(values, own, within), 1, -1) * ~is_blank
            chance = (1 + backing * np.nan_to_num(chance, nan=0.5) * USUAL_ACCURACY) / 2
        models.append(of_chance(chance, KEPT, name, matrix))
    return models, values


def _confidence(matrix: Matrix) -> Floats:
    if matrix.width > 1:
        hint = message("If they are those of classes, list these with {}.", option("classes"))
        raise InputError.about("scores", "must be one confidence for each open-ended value.", hint)
    chance, score = as_chance(matrix), matrix.block(slice(None), np.float64)[:, 0]
    given = np.flatnonzero(~np.isnan(score))
    if len(given) and np.median(chance[given]) < LEAST_USUAL_CHANCE:
        below = np.searchsorted(np.sort(score[given]), score[given], side="right")
        chance[given] = (below / (len(given) + 1)) ** (1 / USUAL_ACCURACY - 1)
    return chance


def values_digest(values: Array) -> str:
    """Return a hash that is the same for 1 and 1.0, and for None and NaN, in any container."""
    cells: Sequence[Any] = [
        int(each) if isinstance(each, float) and each.is_integer() else each
        for each in np.where(missing_values(values), None, values).tolist()  # type: ignore[call-overload]
    ]
    return hashlib.sha256(msgspec.json.encode(cells, enc_hook=str)).hexdigest()
