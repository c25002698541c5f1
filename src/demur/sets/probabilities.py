"""A classifier's outputs as checked probabilities, one block of rows at a time."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.core.arrays import Floats, Matrix, Precision, kernel_form, narrowest, round_to
from demur.core.classes import align_columns, holdout_classes
from demur.core.draws import checked_seed, row_draws
from demur.core.errors import InputError
from demur.core.kernels import kernel
from demur.core.labels import Labels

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

    def values(self, scores: Matrix, rows: slice) -> Floats:
        """Return some rows as probabilities, unchecked."""
        narrower = narrowest(self.precision, scores.precision)
        working = self.precision if self.logits else narrower
        values = scores.block(rows, np.float64 if working == "float64" else np.float32)
        if narrower not in (scores.precision, "float32"):  # so that the hold-out's ties stay tied
            values = kernel_form(round_to(values, narrower))
        return _softmax(values) if self.logits else values

    def block(self, scores: Matrix, rows: slice) -> Block:
        """Read and check some rows."""
        values = self.values(scores, rows)
        top = np.empty(len(values), values.dtype)
        # Files round: to two decimals, each class can be half a hundredth out.
        tolerance = min(0.02 + 0.005 * scores.width, 0.25)
        bad, unscored = _survey(values, tolerance, top)
        if bad >= 0:
            raise InputError(_not_probabilities(values[bad], (rows.start or 0) + bad))
        if not self.randomize:
            return Block(values, top, np.zeros(len(values)), unscored)
        # Logits are hashed as given: softmax may round differently on another machine.
        given = scores.block(rows) if self.logits else values
        return Block(values, top, row_draws(given, self.seed, RANDOMIZE_STREAM), unscored)


def _not_probabilities(row: Floats, position: int) -> str:
    if row.min() < LOWEST:
        fault = f"holds {row.min():.4g}"
        mend = "For logits or log-probabilities, pass logits=True."
    else:
        fault = f"sums to {row.sum():.4g}"
        mend = "Divide each row by its sum, or for logits pass logits=True."
    return (
        f"Sets need probabilities, which are at least 0 and sum to 1, but the row of scores at "
        f"position {position} {fault}. {mend}"
    )


def _softmax(logits: Floats) -> Floats:
    powers = _less_highest(logits)
    with np.errstate(under="ignore", invalid="ignore"):
        np.exp(powers, out=powers)  # NumPy's is vectorised, and Numba's is not
    _normalise(powers)
    return kernel_form(powers)


# These two are apart from their callers so that each may assume no more than it needs.
@kernel(fastmath={"reassoc"})
def _total(values: Floats, row: int) -> Any:
    total = values[row, 0]
    for column in range(1, values.shape[1]):
        total += values[row, column]
    return total


@kernel(fastmath={"nnan", "nsz"})
def _extremes(values: Floats, row: int) -> tuple[Any, Any]:
    lowest = highest = values[row, 0]
    for column in range(1, values.shape[1]):
        value = values[row, column]
        lowest = value if value < lowest else lowest
        highest = value if value > highest else highest
    return lowest, highest


@kernel
def _less_highest(logits: Floats) -> Floats:
    shifted = np.empty(logits.shape, logits.dtype)
    for row in range(len(logits)):
        highest = _extremes(logits, row)[1]
        for column in range(logits.shape[1]):
            shifted[row, column] = logits[row, column] - highest
    return shifted


@kernel
def _normalise(powers: Floats) -> None:
    for row in range(len(powers)):
        total = _total(powers, row)
        for column in range(powers.shape[1]):
            powers[row, column] /= total


@kernel
def _survey(values: Floats, tolerance: float, top: Floats) -> tuple[int, int]:
    """Fill `top`. Return the first row that is not probabilities, or −1, and count the missing."""
    unscored = 0
    for row in range(len(values)):
        total = _total(values, row)
        lowest, top[row] = _extremes(values, row)
        if total != total:
            top[row] = np.nan
            unscored += 1
        elif abs(total - 1) > tolerance or lowest < LOWEST:
            return row, unscored
    return -1, unscored
