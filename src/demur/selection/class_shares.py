"""Weights that give a hold-out's true classes the batch's shares: known ones, or estimates."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.text import share, some
from demur.base.wording import message, option
from demur.inputs.arrays import Codes, Floats, Integers
from demur.inputs.class_weights import weight_of_classes
from demur.inputs.labels import Labels
from demur.inputs.outputs import ModelOutputs
from demur.inputs.strata import REST
from demur.selection.holdout import HoldOut, Placed
from demur.selection.weighting import Weighting
from demur.shift.harm import label_shift_weights

# Shares that were rounded may add up to this much more or less than 1.
ROUNDING = 0.015
MOST_BINS, FEWEST_ROWS_A_BIN = 8, 50
# Near a share of 0, EM takes many steps.
EM_STEPS = 1000
MOST_SHARES_SHOWN = 5


def chances_for_shares(shares: Mapping[Any, float], truth: Codes, classes: Labels) -> Floats:
    """Return each row's chance. Classes that are not named keep their sizes among each other."""
    if not isinstance(shares, Mapping):
        raise InputError.about("class_shares", 'must be a mapping, such as {"fraud": 0.02}.')
    if REST in shares:
        raise InputError.about("class_shares", 'takes no "*": the others share what is left.')
    try:
        given = weight_of_classes({**shares, REST: 0}, classes)
    except InputError as error:
        error.argument = error.argument and "class_shares"
        raise
    is_named = np.isin(np.arange(len(given)), classes.codes(list(shares)))
    sizes = np.bincount(truth % len(given), minlength=len(given))
    left, others = 1 - float(given.sum()), int(sizes[~is_named].sum())
    if left < -ROUNDING or (left > ROUNDING and is_named[:-1].all() and not others):
        raise InputError.about("class_shares", f"adds up to {given.sum():g}, and not to 1.")
    lacking = (given > 0) | (~is_named & (left > ROUNDING) & (others == 0))
    if (lacking := (lacking & (sizes == 0))[:-1]).any():
        problem = (
            f"gives a share to {some(classes.array[lacking].tolist())}, of which the hold-out "
        )
        raise InputError.about("class_shares", problem + "has no row.")
    by_class = np.where(is_named, given / np.maximum(sizes, 1), max(left, 0) / max(others, 1))
    if is_named[:-1].all() and left <= ROUNDING:  # a label that the model lacks is not to be lost
        by_class[-1] = by_class.max()
    return np.asarray(by_class[truth] / by_class.max())


def with_known_shares(holdout: HoldOut, shares: Mapping[Any, float]) -> HoldOut:
    _check_has_shares(holdout, "class_shares")
    chances = chances_for_shares(shares, holdout.truth, holdout.format.classes)
    return holdout.thinned(chances, Weighting("class weights", len(chances)))


def with_estimated_shares(holdout: HoldOut, batch: Iterable[ModelOutputs]) -> HoldOut:
    """Find the mix of the hold-out's classes that best explains a batch's labels and scores."""
    _check_has_shares(holdout, "estimate_shares")
    classes = holdout.format.classes
    bins = int(np.clip(len(holdout.score) // len(classes) // FEWEST_ROWS_A_BIN, 1, MOST_BINS))
    edges = np.quantile(holdout.score, np.arange(1, bins) / bins, method="lower")

    def bin_of(predicted: Codes, score: Floats) -> Integers:
        return np.asarray(predicted * np.int64(MOST_BINS) + np.searchsorted(edges, score))

    def count(placed: Placed) -> Integers:
        rows = placed.rows
        known = (rows.predicted >= 0) & (rows.predicted < len(classes)) & ~np.isnan(rows.score)
        return np.bincount(bin_of(rows.predicted[known], rows.score[known]), minlength=len(wanted))

    wanted = np.zeros(len(classes) * MOST_BINS)
    for outputs in batch:
        wanted += count(holdout.place(outputs))
    own, truth = (
        bin_of(holdout.predicted, holdout.score),
        holdout.truth % np.int64(len(classes) + 1),
    )
    if not wanted[own].any():
        raise InputError("The batch has no row like the hold-out's to estimate the shares from.")
    weights = label_shift_weights(own, truth, wanted, EM_STEPS)
    shares = np.bincount(truth, weights, len(classes) + 1)[:-1] / weights.sum()
    commonest = np.argsort(-shares, stable=True)[:MOST_SHARES_SHOWN]
    words = [f"{share(shares[each], 1)} {classes.values[each]!r}" for each in commonest]
    text = ", ".join(words + ["…"] * (len(classes) > MOST_SHARES_SHOWN))
    weighting = Weighting("estimated shares", len(weights), shares=text)
    return holdout.thinned(weights / weights.max(), weighting)


def _check_has_shares(holdout: HoldOut, argument: str) -> None:
    if not holdout.has_classes or holdout.format.marked:
        raise InputError.about(argument, "needs each row's true class, and no marks or documents.")
    if holdout.weighting is not None:
        raise InputError.about(
            argument, "is not for a hold-out that has weights or shares already."
        )
    if holdout.sampled_by_group:
        problem = message(
            "needs a random sample of each true class, so not {}.", option("sampled_by_group")
        )
        raise InputError.about(argument, problem)
