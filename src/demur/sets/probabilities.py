"""A classifier's outputs as checked probabilities, one block of rows at a time."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.intrinsics import larger, smaller
from demur.base.kernels import kernel
from demur.conformal.calibration import ROUNDING
from demur.inputs.arrays import Floats, Mask, Matrix, Precision, kernel_form, narrowest, round_to
from demur.inputs.classes import align_columns, holdout_classes
from demur.inputs.draws import checked_seed, row_draws
from demur.inputs.labels import Labels

# 1 − p is a little under 0 where a model gave a p just above 1.
LOWEST = -1e-3
RANDOMIZE_STREAM = 11


@dataclass(frozen=True)
class Block:
    """Rows × classes of probabilities, each row's highest, and its random draw, or else 0.

    The `unscored` rows have a missing number. Their `top` is NaN, and their scores mean nothing.
    """

    values: Floats
    top: Floats
    draws: Floats
    unscored: int


@dataclass(frozen=True)
class Probabilities:
    """How the hold-out's outputs were read, and so how a batch's must be."""

    classes: Labels
    columns: tuple[Hashable, ...] | None
    precision: Precision
    logits: bool = False
    randomize: bool = False
    seed: int = 0

    @classmethod
    def of_holdout(
        cls,
        scores: Matrix,
        classes: Any = None,
        *,
        logits: bool = False,
        randomize: bool = False,
        seed: int = 0,
    ) -> "Probabilities":
        if scores.width < 2:
            raise InputError(
                "Sets need a probability for every class, but scores has one number a row. For "
                "two classes, pass np.column_stack([1 - p, p])."
            )
        labels, columns = holdout_classes(scores, classes)
        return cls(
            labels, columns, scores.precision, bool(logits), bool(randomize), checked_seed(seed)
        )

    def batch(self, scores: Any) -> Matrix:
        """Return a batch's outputs with their columns in the hold-out's order."""
        matrix = Matrix(scores)
        align_columns(matrix, self.classes, self.columns)
        return matrix

    def narrower(self, scores: Matrix) -> Precision:
        """Return the type that a batch is read in: the narrower of its own and the hold-out's."""
        return narrowest(self.precision, scores.precision)

    def values(self, scores: Matrix, rows: slice) -> Floats:
        """Return some rows as probabilities, unchecked."""
        narrower = self.narrower(scores)
        wide = narrower == "float64" and not self.logits
        # Logits are always read as float32: rounding one moves its probability many times as far.
        values = scores.block(rows, np.float64 if wide else np.float32)
        if narrower not in (scores.precision, "float32"):  # so that the hold-out's ties stay tied
            values = kernel_form(round_to(values, narrower))
        if not self.logits:
            return values
        return _softmax(kernel_form(values, np.float64) if self.precision == "float64" else values)

    def rounding(self, scores: Matrix, has_ties: bool) -> float:
        """Return how far a narrower batch's probabilities can be from those that they tie with."""
        if self.logits:
            check_logits_precision(scores, self.precision, has_ties)
            return 0.0
        narrower = self.narrower(scores)
        return ROUNDING[narrower] if has_ties and narrower != self.precision else 0.0

    def block(self, scores: Matrix, rows: slice) -> Block:
        """Read and check some rows."""
        values = self.values(scores, rows)
        top = np.empty(len(values), values.dtype)
        # Files round: to two decimals, each class can be half a hundredth out.
        tolerance = min(0.02 + 0.005 * scores.width, 0.25)
        unscored = 0
        if not _survey(values, tolerance, top):
            missing = _missing_rows(values, tolerance, rows.start or 0)
            # Kernels are given a row that they can work on, and its result is set aside.
            values = kernel_form(np.where(missing[:, None], values.dtype.type(0), values))
            top[missing], unscored = np.nan, int(missing.sum())
        if not self.randomize:
            return Block(values, top, np.zeros(len(values)), unscored)
        # Logits are hashed as given: softmax may round differently on another machine.
        given = scores.block(rows) if self.logits else values
        return Block(values, top, row_draws(given, self.seed, RANDOMIZE_STREAM), unscored)


def check_logits_precision(batch: Matrix, holdout: Precision, has_ties: bool) -> None:
    """Refuse half-precision logits where they would fall off their ties with a wider hold-out."""
    expected = narrowest(holdout, "float32")
    if has_ties and batch.rows and narrowest(batch.precision, expected) != expected:
        raise InputError(
            f"{batch.name} is in {batch.precision}, but the hold-out's logits were in {holdout} "
            f"and have ties, which rounding would break. Calibrate on {batch.precision} too."
        )


def _missing_rows(values: Floats, tolerance: float, first_row: int) -> Mask:
    """Tell which rows have a missing number, and refuse any other that is not probabilities."""
    with np.errstate(all="ignore"):
        lowest, totals = values.min(axis=1), values.sum(axis=1)
    if not (bad := (lowest < LOWEST) | (abs(totals - 1) > tolerance)).any():
        return np.asarray(np.isnan(totals))
    row = int(bad.argmax())
    if lowest[row] < LOWEST:
        fault, mend = f"holds {lowest[row]:.4g}", "For logits or log-probabilities,"
    else:
        fault, mend = f"sums to {totals[row]:.4g}", "Divide each row by its sum, or for logits"
    raise InputError(
        f"Sets need probabilities, which are at least 0 and sum to 1, but the row of scores at "
        f"position {first_row + row} {fault}. {mend} pass logits=True."
    )


def _softmax(logits: Floats) -> Floats:
    powers = _less_highest(logits)
    with np.errstate(under="ignore", invalid="ignore"):
        np.exp(powers, out=powers)  # NumPy's is vectorised, and Numba's is not
    _normalise(powers)
    return kernel_form(powers)


@kernel
def _less_highest(logits: Floats) -> Floats:
    shifted = np.empty(logits.shape, logits.dtype)
    for row in range(len(logits)):
        highest = logits[row, 0]
        for column in range(logits.shape[1]):
            highest = larger(highest, logits[row, column])
        for column in range(logits.shape[1]):
            shifted[row, column] = logits[row, column] - highest
    return shifted


@kernel(fastmath={"reassoc"})
def _normalise(powers: Floats) -> None:
    for row in range(len(powers)):
        total = powers.dtype.type(0)
        for column in range(powers.shape[1]):
            total += powers[row, column]
        for column in range(powers.shape[1]):
            powers[row, column] /= total


@kernel(fastmath={"reassoc"})
def _survey(values: Floats, tolerance: float, top: Floats) -> bool:
    """Fill `top`, and tell whether every row is probabilities, with no number missing."""
    flat, number = values.reshape(-1), values.dtype.type
    lowest, allowed, faults = number(0), number(tolerance), 0
    for place in range(len(flat)):
        lowest = smaller(lowest, flat[place])
    if values.shape[1] == 2:  # too short a row to vectorise along, so go across the rows
        for row in range(len(values)):
            first, second = flat[2 * row], flat[2 * row + 1]
            top[row] = larger(first, second)
            faults += not abs(first + second - number(1)) <= allowed
    else:
        for row in range(len(values)):
            excess, highest = number(-1), number(0)
            for column in range(values.shape[1]):
                excess += values[row, column]
                highest = larger(highest, values[row, column])
            top[row] = highest
            faults += not abs(excess) <= allowed
    return bool(faults == 0 and lowest >= LOWEST)
