"""The terms of a set predictor's guarantee: weights by class, and the promise in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.text import percent, some
from demur.conformal.calibration import Thresholds
from demur.conformal.results import promise
from demur.inputs.arrays import Floats, as_numbers
from demur.inputs.labels import Labels
from demur.inputs.strata import REST

MOST_LEVELS_SHOWN = 5


def class_weights(weights: Mapping[Any, Any], classes: Labels) -> Floats:
    """Return the weight of each class, and last that of any label that the model lacks."""
    named = {name: weight for name, weight in weights.items() if name != REST}
    codes = classes.codes(list(named))
    if unknown := [name for name, code in zip(named, codes, strict=True) if code < 0]:
        raise InputError(
            f"weights names {some(unknown)}, which is not one of the classes "
            f"{some(classes.values)}."
        )
    lacking = np.setdiff1d(np.arange(len(classes)), codes)
    if len(lacking) and REST not in weights:
        raise InputError(
            f'weights has no weight for {some(classes.array[lacking].tolist())}. Add it, or "*" '
            "for the rest."
        )
    given = as_numbers([*named.values(), weights.get(REST, 1.0)], "weights")
    if not (np.isfinite(given) & (given >= 0)).all():
        raise InputError("The weight of each class must be a finite number, and not negative.")
    by_class = np.full(len(classes) + 1, given[-1])
    by_class[codes] = given[:-1]
    return by_class


def set_promise(thresholds: Thresholds, *, label_shift: bool) -> str:
    groups, levels = thresholds.calibration.groups, thresholds.levels
    kind = "class" if groups.by_class else "group"
    if levels.count(levels[0]) == len(levels):
        claim = f"at least {percent(1 - levels[0])} of the sets hold the true label"
        claim += f", for each true {kind}" * (len(groups) > 1)
    else:
        shown = zip(groups.names.values, levels[:MOST_LEVELS_SHOWN], strict=False)
        parts = [f"{percent(1 - level)} for {name!r}" for name, level in shown]
        claim = (
            f"the share of sets that hold the true label is, by true {kind}, at least "
            f"{', '.join(parts)}{', …' * (len(levels) > MOST_LEVELS_SHOWN)}"
        )
    assuming = None
    if label_shift:
        assuming = "only the shares of the classes have changed, and by the weights given"
    elif len(groups) > 1 and thresholds.calibration.weighting is None:
        assuming = f"each {kind} looks the same in the batch as in the hold-out"
    return promise(thresholds, claim, assuming)
