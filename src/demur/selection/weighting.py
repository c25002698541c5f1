"""From a user's weights to the chance that each hold-out row counts.

Independent rows that are each kept with the chance weight / bound are an exact sample of the
batch's population. The bound may not come from the rows that it is used on.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.text import counted
from demur.base.wording import message, option
from demur.inputs.arrays import ArrayLike, Codes, Floats, Mask, as_numbers, refuse_rows
from demur.inputs.class_weights import weight_of_classes
from demur.inputs.labels import Labels
from demur.inputs.outputs import checked_amounts
from demur.inputs.strata import REST

Weights = ArrayLike | Mapping[Any, float]

GIVE_A_BOUND = message(
    "Pass {} with the largest weight that any row of a batch could have, such as 1 over the lowest "
    "sampling rate. The hold-out's own largest will not do: it may have missed the heaviest rows.",
    option("max_weight"),
)

# A cap is set on one hold-out row in PILOT_EVERY, to leave out at most this share of their weight.
PILOT_EVERY, MOST_PILOT_ROWS, SHARE_ABOVE_CAP = 10, 1000, 0.02
_PILOT_STREAM = 3
# A weight that was typed, or worked out another way, may be off in its last digits.
_NEARLY = 1 + 1e-6


@dataclass(frozen=True)
class Weighting:
    """How a hold-out of `rows` rows was thinned to be like the batch.

    Attributes:
        bound: Where each row has a weight, the largest that an accepted row may have.
        is_cap: Whether heavier rows may come, so that a batch must show its weights.
        shares: In words, the classes' shares, if they were estimated.
    """

    basis: Literal["weights", "class weights", "estimated shares"]
    rows: int
    bound: float | None = None
    is_cap: bool = False
    shares: str = ""

    def check_bound_is_known(self) -> None:
        """Refuse a batch that has no weights, unless none of its rows can be too heavy."""
        if self.is_cap:
            problem = "The hold-out has a weight for each row, but the batch has none."
            raise InputError(problem, "Give the batch's too, or calibrate again. " + GIVE_A_BOUND)

    def outweighs(self, weights: Floats | None) -> Mask | None:
        """Mark a batch's rows that the hold-out cannot speak for."""
        if weights is None or self.bound is None:
            self.check_bound_is_known()
            return None
        return ~(weights <= self.bound * _NEARLY)

    def note(self, kept: int, outweighed: int) -> str:
        text = f"The classes' shares were estimated as {self.shares}. " if self.shares else ""
        text += (
            f"Drawn by their weights, {kept:,} of the hold-out's {counted(self.rows, 'row')} "
            "count, and the figures here are of those."
        )
        if self.bound is None:
            return text
        text += f" The bound on a weight is {self.bound:.4g}."
        heavier = f" Left for review, as heavier or with no weight: {counted(outweighed, 'row')}."
        return text + heavier if outweighed else text


def chances_under_a_cap(weights: Floats, seed: int) -> tuple[Floats, float]:
    """Return each row's chance, and a cap, for weights with no known bound.

    A random pilot sets the cap, and does not count. The other rows that are no heavier are then
    a sample of the batch's rows that are no heavier, and only those may be accepted.
    """
    size = min(len(weights) // PILOT_EVERY + 1, MOST_PILOT_ROWS)
    pilot = np.random.default_rng([seed, _PILOT_STREAM]).choice(len(weights), size, replace=False)
    rising = np.sort(weights[pilot])
    reached = rising.cumsum()
    cap = float(rising[np.searchsorted(reached, (1 - SHARE_ABOVE_CAP) * reached[-1])])
    if cap == 0:
        raise InputError.about("weights", "is 0 in too many rows to find a bound.", GIVE_A_BOUND)
    chances = np.where(weights <= cap * _NEARLY, weights / cap, 0)
    chances[pilot] = 0
    return chances, cap


def counting_chances(
    weights: Weights | None, truth: Codes, classes: Labels, max_weight: float | None = None
) -> Floats | None:
    """Return `CalibrationSet.weight` for rows whose true classes are the codes `truth`.

    Weights that go by the true class give their own bound. Any others need `max_weight`.
    """
    if weights is None:
        if max_weight is not None:
            raise InputError.about("max_weight", message("needs {}.", option("weights")))
        return None
    own, bound = weights_and_bound(weights, truth, classes, max_weight)
    if bound is None:
        raise InputError.about(
            "weights", "differs within a class, so it needs a bound.", GIVE_A_BOUND
        )
    return own / bound


def weights_and_bound(
    weights: Weights, truth: Codes, classes: Labels, max_weight: float | None
) -> tuple[Floats, float | None]:
    """Return each row's weight, and the largest that any row can have, where that is known."""
    bound: float | None
    if isinstance(weights, Mapping):
        if max_weight is not None:
            raise InputError.about("max_weight", "is only for a weight a row, and not a class.")
        by_class = weight_of_classes(weights, classes)
        if REST not in weights:  # a label that the model lacks is an error, and must not be lost
            by_class[-1] = by_class[:-1].max()
        own, bound = by_class[np.maximum(truth, -1)], float(by_class.max())
    else:
        own = checked_amounts(as_numbers(weights, "weights", len(truth)), "weights", finite=True)
        bound = (
            _bound_by_class(own, truth, classes)
            if max_weight is None
            else _checked(max_weight, own)
        )
    if not own.any():
        raise InputError.about("weights", "is 0 for every hold-out row.")
    return own, bound


def _checked(max_weight: float, weights: Floats) -> float:
    bound = float(as_numbers([max_weight], "max_weight", 1)[0])
    if not 0 < bound < np.inf:
        raise InputError.about("max_weight", f"must be a finite number above 0, not {bound:g}.")
    problem = message(f"is above {{}}, which is {bound:g}.", option("max_weight"))
    refuse_rows(weights > bound * _NEARLY, "weights", problem)
    return bound


def _bound_by_class(weights: Floats, truth: Codes, classes: Labels) -> float | None:
    """Return the largest weight, if the rows only spell out one weight for each class."""
    by_class = np.full(len(classes) + 1, np.nan)
    by_class[codes := np.maximum(truth, -1)] = weights
    has_repeats = 2 * len(classes) <= len(truth)
    if not has_repeats or np.isnan(by_class[:-1]).any() or (by_class[codes] != weights).any():
        return None
    if weights.min() == weights.max() > 0:
        heavier = message("If a batch could have heavier rows, pass {}.", option("max_weight"))
        warn(message("All the hold-out's weights are equal, so they change nothing. {}", heavier))
    return float(weights.max())
