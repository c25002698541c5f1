"""A classifier's outputs as checked probabilities, one block of rows at a time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.lanes import across, count, each, either, fold, larger, smaller
from demur.base.threads import map_blocks
from demur.base.wording import option
from demur.inputs.arrays import ROUNDING, Codes, Floats, Mask, kernel_form, round_to
from demur.inputs.outputs import BROKEN_TIES, ModelOutputs
from demur.inputs.strata import Strata
from demur.inputs.top import find_top, row_sums
from demur.shift.check import ShiftCheck
from demur.shift.harm import LabelledRows, Signals

# 1 − p is a little under 0 where a model gave a p just above 1.
LOWEST = -1e-3


@dataclass(frozen=True)
class Probabilities:
    """Rows × classes of probabilities, each row's highest, and its random draw, or else 0.

    The `unscored` rows have a missing number. Their `top` is NaN, and their scores mean nothing.
    """

    values: Floats
    top: Floats
    draws: Floats
    unscored: int

    @classmethod
    def of(cls, outputs: ModelOutputs, rows: slice) -> Probabilities:
        """Read and check some rows."""
        values = unchecked_probabilities(outputs, rows)
        top, draws = np.empty(len(values), values.dtype), _no_draws(len(values))
        tolerance = sum_tolerance(values.shape[1])
        if survey(values, tolerance, top):
            return cls(values, top, draws, 0)
        missing = _missing_rows(values, tolerance, rows.start or 0)
        # Kernels are given a row that they can work on, and its result is set aside.
        values = kernel_form(np.where(missing[:, None], values.dtype.type(0), values))
        top[missing] = np.nan
        return cls(values, top, draws, int(missing.sum()))


@lru_cache(maxsize=2)
def _no_draws(rows: int) -> Floats:
    """Blocks share their zeros, which nothing writes to: new ones would slow narrow rows."""
    return np.zeros(rows)


def sum_tolerance(classes: int) -> float:
    """Files round: to two decimals, each class can be half a hundredth out."""
    return min(0.02 + 0.005 * classes, 0.25)


def unchecked_probabilities(outputs: ModelOutputs, rows: slice) -> Floats:
    form, narrower = outputs.format, outputs.precision
    # Logits are always read as float32: rounding one moves its probability many times as far.
    wide = narrower == "float64" and not form.logits
    values = outputs.matrix.block(rows, np.float64 if wide else np.float32)
    if narrower not in (outputs.matrix.precision, "float32"):  # so that ties stay tied
        values = kernel_form(round_to(values, narrower))
    if not form.logits:
        return values
    return _softmax(kernel_form(values, np.float64) if form.precision == "float64" else values)


def probability_rounding(outputs: ModelOutputs, has_ties: bool) -> float:
    """Return how far a narrower batch's probabilities can be from those that they tie with."""
    if has_ties and outputs.format.logits:
        outputs.refuse_half_precision(BROKEN_TIES)
    is_narrower = outputs.precision != outputs.format.precision and not outputs.format.logits
    return ROUNDING[outputs.precision] if has_ties and is_narrower else 0.0


class Likeliest:
    """The shift check's signals: every `stride`-th row's highest probability, and its class.

    A pass over the matrix should `note` each block, which costs little while it is in the cache.
    """

    def __init__(self, outputs: ModelOutputs, stride: int = 1) -> None:
        self.outputs, self.stride, rows = outputs, stride, -(-len(outputs) // stride)
        self.top, self.predicted = np.empty(rows), np.empty(rows, np.int32)

    def note(self, rows: slice, values: Floats | None = None) -> None:
        values = unchecked_probabilities(self.outputs, rows) if values is None else values
        chosen = kernel_form(values[-rows.start % self.stride :: self.stride])
        part = slice(-(-rows.start // self.stride), -(-rows.stop // self.stride))
        find_top(chosen, self.predicted[part], self.top[part])

    def signals(self, segment: Codes, stride: int = 1) -> Signals:
        """Return what was noted, or make another pass if that lacks some of these rows."""
        if stride % self.stride == 0:
            noted = Signals([self.top], segment[:: self.stride], self.predicted)
            return noted.take(slice(None, None, stride // self.stride))
        other = Likeliest(self.outputs, stride)
        map_blocks(other.note, len(self.outputs), self.outputs.format.width)
        return other.signals(segment, stride)

    def shift_check(
        self,
        strata: Strata,
        segment: Codes,
        scores: Floats,
        truth: Codes | None = None,
        stratum: Codes | None = None,
        weights: Floats | None = None,
        conditions: Floats | None = None,
    ) -> ShiftCheck:
        """Return the check against these rows. `scores` and `stratum` go by their true labels."""
        by_truth, form = stratum if strata.is_grouped else None, self.outputs.format
        rows = LabelledRows(self.signals(segment), [scores], truth, by_truth, conditions)
        return ShiftCheck.of(Strata(segments=strata.segments), ["scores"], rows, form, weights)


def _missing_rows(values: Floats, tolerance: float, first_row: int) -> Mask:
    """Tell which rows have a missing number, and refuse any other that is not probabilities."""
    with np.errstate(all="ignore"):
        lowest, totals = values.min(axis=1), values.sum(axis=1)
    if not (bad := (lowest < LOWEST) | (abs(totals - 1) > tolerance)).any():
        return np.asarray(np.isnan(totals))
    row = int(bad.argmax())
    fault, hint = f"sums to {totals[row]:.4g}", "Divide each row by its sum, or for logits pass "
    if lowest[row] < LOWEST:
        fault, hint = f"holds {lowest[row]:.4g}", "For logits or log-probabilities, pass "
    problem = f"must be probabilities, which are at least 0 and sum to 1, but a row {fault}."
    hint += option("logits", True) + "."
    raise InputError.about("scores", problem, hint, row=first_row + row)


def _softmax(logits: Floats) -> Floats:
    powers = _less_highest(logits)
    with np.errstate(under="ignore", invalid="ignore"):
        np.exp(powers, out=powers)  # NumPy's is vectorised, and Numba's is not
    _divide(powers, row_sums(powers))
    return kernel_form(powers)


@kernel
def _less_highest(logits: Floats) -> Floats:
    shifted = np.empty(logits.shape, logits.dtype)
    for row in each(len(logits)):
        highest = logits.dtype.type(-np.inf)
        for column in across(0, logits.shape[1]):
            highest = fold(larger, highest, logits[row, column])
        for column in across(0, logits.shape[1]):
            shifted[row, column] = logits[row, column] - highest
    return shifted


@kernel
def _divide(powers: Floats, totals: Floats) -> None:
    for row in each(len(powers)):
        total = totals[row]
        for column in across(0, powers.shape[1]):
            powers[row, column] /= total


@kernel(fastmath={"reassoc"})
def survey(values: Floats, tolerance: float, top: Floats) -> bool:
    """Fill `top`, and tell whether every row is surely probabilities, with no number missing."""
    flat, number = values.reshape(-1), values.dtype.type
    # The order of these sums is not fixed, so a row at the very edge is left to a second look.
    allowed, floor, faults = number(0.999 * tolerance), number(LOWEST), 0
    if values.shape[1] == 2:  # too short a row to vectorise along, so go across the rows
        for row in each(len(values)):
            first, second = flat[2 * row], flat[2 * row + 1]
            top[row] = either(first > second, first, second)
            is_whole = abs(first + second - number(1)) <= allowed
            faults += count(~is_whole | (first < floor) | (second < floor))
        return faults == 0
    for row in each(len(values)):
        excess, lowest, highest = number(-1), number(0), number(0)
        for column in across(0, values.shape[1]):
            value = values[row, column]
            excess = fold(np.add, excess, value)
            lowest, highest = fold(smaller, lowest, value), fold(larger, highest, value)
        top[row] = highest
        faults += count(~(abs(excess) <= allowed) | (lowest < floor))
    return faults == 0
