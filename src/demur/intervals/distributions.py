"""A whole distribution for each row: the split conformal predictive system (Vovk et al. 2018).

A row's distribution is the hold-out's signed errors, scaled and moved to its prediction. Each
question is a look-up in those sorted errors, so no rows × hold-out matrix is ever built.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Literal, cast

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import Level, checked_choice, checked_seed, exact_level
from demur.base.ranks import rows_needed
from demur.base.text import Paragraphs, counted, some
from demur.base.threads import map_blocks
from demur.conformal.calibration import Calibration, CandidateColumns
from demur.inputs.arrays import (
    ArrayLike,
    Codes,
    Floats,
    Integers,
    Matrix,
    as_floats,
    as_numbers,
    kernel_form,
)
from demur.inputs.draws import row_draws
from demur.inputs.outputs import OutputFormat, RowInputs
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Alpha
from demur.intervals.predictor import IntervalPredictor
from demur.intervals.residuals import (
    UNBOUNDED,
    band_rounding,
    band_signals,
    fill_bounds,
    read_scale,
    unchecked_tail_scores,
)
from demur.intervals.result import Intervals
from demur.protocol.guarantee import Guarantee
from demur.protocol.rows import Indexed, keeps_index
from demur.saving.saveable import Saveable
from demur.shift.check import ShiftCheck
from demur.shift.harm import coverage_promise

# The groups of a calibration with separate tails. The upper one holds the signed errors.
LOWER, UPPER = range(2)
SMOOTHING_STREAM = 13
# A shift is judged by what it does to the central 90%.
TAILS = [Fraction(1, 20)] * 2
Side = Literal["upper", "lower"]


class DistributionPredictor(Saveable):
    """Turns point predictions into distributions whose quantiles are calibrated.

    If hold-out and batch are exchangeable, a true value is at most its q-quantile with probability
    at least q, on average over both. This is a split conformal predictive system.

    Args:
        predictions: Shape (rows,). For a hold-out that the model did not train on.
        y: Shape (rows,). The truth of each row.
        scale: Shape (rows,). How large an error is expected in each row.
        segments: Shape (rows,). Each segment then has a distribution of its own.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Vovk, Nouretdinov, Manokhin and Gammerman (2018), "Cross-Conformal Predictive
            Distributions".

    Examples:
        >>> import demur
        >>> predictor = demur.DistributionPredictor([0] * 9, range(1, 10))
        >>> predictor.predict([0, 100]).quantile(0.9)
        array([  9., 109.])
    """

    format: OutputFormat
    calibration: Calibration
    shift_check: ShiftCheck

    def __init__(
        self,
        predictions: ArrayLike,
        y: ArrayLike,
        *,
        scale: ArrayLike | None = None,
        segments: ArrayLike | None = None,
    ) -> None:
        if Matrix(predictions, "predictions").width != 1:
            raise InputError("Distributions need predictions of one number a row.")
        tails = IntervalPredictor(predictions, y, scale=scale, segments=segments, symmetric=False)
        if not np.isfinite(tails.calibration.scores.values).all():
            raise InputError.about("scale", "is 0 in a row that has an error.", "Keep it above 0.")
        assert tails.shift_check is not None
        self.format, self.calibration = tails.format, tails.calibration
        self.shift_check = tails.shift_check

    @keeps_index
    def predict(
        self,
        predictions: ArrayLike,
        *,
        scale: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        allow_shift: bool = False,
    ) -> Distributions:
        """Return a predictive distribution for each row.

        Args:
            predictions: Shape (rows,). The batch's predictions.
            scale: Shape (rows,). Each row's expected error, if the hold-out had them.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            The `Distributions`, in the order of the rows.

        Raises:
            InputError: If the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        References:
            Vovk, Nouretdinov, Manokhin and Gammerman (2018), "Cross-Conformal Predictive
                Distributions".

        Examples:
            >>> import demur
            >>> predictor = demur.DistributionPredictor([0] * 9, range(1, 10))
            >>> len(predictor.predict([0, 100]))
            2
        """
        outputs = self.format.read(predictions, RowInputs(scale=scale, segments=segments))
        (segment, unseen), units = self.calibration.segments_of(outputs), read_scale(outputs)
        read = partial(band_signals, outputs.matrix, units, segment)
        check = self.shift_check.in_precision(outputs.precision)
        shift = check.screen(read, len(outputs), allow_shift, partial(coverage_promise, TAILS))
        # Copies, because the answers come later, when the caller's arrays may have changed.
        centres = kernel_form(outputs.matrix.block(slice(None), np.float64).copy())
        if unseen:
            warn(f"The hold-out lacks the segment {some(name for _, name in unseen)}. {_NO_ANSWER}")
        if not (np.isfinite(centres).all() and np.isfinite(units).all()):
            warn(f"Some rows have a missing number. {_NO_ANSWER}")
        units = kernel_form(units.copy())
        rounding = band_rounding(outputs, self.calibration.has_ties)
        return Distributions(self.calibration, centres, units, segment, rounding, shift)


_NO_ANSWER = "Those rows get infinite quantiles, and NaN for the rest."


@dataclass(frozen=True, repr=False, eq=False)
class Distributions(Indexed):
    """One predictive distribution a row. Each method gives one number a row.

    A quantile beyond what the hold-out can show is infinite, with a warning. A row with a missing
    number or a new segment gets infinite quantiles, and NaN for the rest.

    Attributes:
        shift: How the batch differs from the hold-out, or None.

    References:
        Vovk, Nouretdinov, Manokhin and Gammerman (2018), "Cross-Conformal Predictive
            Distributions".

    Examples:
        >>> import demur
        >>> predictor = demur.DistributionPredictor([0] * 9, range(1, 10))
        >>> predictor.predict([0, 100]).cdf(4)
        array([0.45, 0.05])
    """

    calibration: Calibration
    centres: Floats
    scale: Floats
    segments: Codes
    rounding: float
    shift: str | None

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def guarantee(self) -> Guarantee:
        """What is promised of the quantiles."""
        return Guarantee("quantiles", [], self.calibration.strata)

    def paragraphs(self) -> Paragraphs:
        held = counted(len(self.calibration.scores.values) // 2, "row")
        headline = f"{counted(len(self), 'distribution')}, from the errors of {held}."
        return [part for part in (headline, self.guarantee.sentence, self.shift) if part]

    def quantile(self, q: Level | Sequence[Level], *, side: Side = "upper") -> Floats:
        """Return the q-quantile, or rows × levels for a list of levels.

        A finite hold-out leaves a little doubt. With `side="upper"`, P(y ≤ quantile) ≥ q. With
        "lower", P(y < quantile) ≤ q, which is what a lower bound needs.

        Args:
            q: A level, or a list of levels.
            side: Which way the doubt is rounded.

        Returns:
            Shape (rows,), or (rows, levels) for a list.

        Raises:
            InputError: If a level is not between 0 and 1.

        Examples:
            >>> import demur
            >>> predictor = demur.DistributionPredictor([0] * 9, range(1, 10))
            >>> predictor.predict([0, 100]).quantile([0.5, 0.9])
            array([[  5.,   9.],
                   [105., 109.]])
        """
        checked_choice(side, "side", Side)
        is_list = np.ndim(cast(Any, q)) > 0
        levels = [exact_level(one, "q") for one in (cast(Any, q) if is_list else [q])]
        found, spare = np.empty((len(levels), len(self))), np.empty(len(self))
        for level, quantiles in zip(levels, found, strict=True):
            if side == "upper":
                self._fill(1 - level, [UPPER], spare, quantiles)
            else:
                self._fill(level, [LOWER], quantiles, spare)
        return found.T if is_list else found[0]

    def interval(self, alpha: Level) -> Intervals:
        """Return the central intervals, which miss at most `alpha` / 2 of the time on each side.

        Args:
            alpha: The miscoverage level, for both sides together.

        Returns:
            The `Intervals`.

        Raises:
            InputError: If a level is not between 0 and 1.

        Examples:
            >>> import demur
            >>> predictor = demur.DistributionPredictor([0] * 9, range(1, 10))
            >>> predictor.predict([0, 100]).interval(0.2).upper
            array([  9., 109.])
        """
        level, (lower, upper) = exact_level(alpha), np.empty((2, len(self)))
        self._fill(level / 2, [LOWER, UPPER], lower, upper)
        guarantee = Guarantee("intervals", [level / 2] * 2, self.calibration.strata)
        intervals = Intervals(lower, upper, guarantee=guarantee, shift=self.shift)
        intervals._take_index(self.index)
        return intervals

    def _fill(self, level: Alpha, tails: list[int], lower: Floats, upper: Floats) -> None:
        thresholds = self.calibration.thresholds(level)
        limits = np.full(thresholds.table.shape, np.inf)
        limits[:, tails] = thresholds.table[:, tails]
        if thresholds.any_infinite and np.isinf(thresholds.table[self.segments, 0]).any():
            needed = rows_needed(thresholds.levels[0])
            warn(f"Some quantiles are infinite: this level needs {needed:,} hold-out rows.")

        def fill(rows: slice) -> None:
            given = self.centres[rows], self.scale[rows], kernel_form(limits), self.segments[rows]
            fill_bounds(*given, self.rounding, UNBOUNDED, lower[rows], upper[rows])

        map_blocks(fill, len(self), 4)

    def cdf(self, value: float | ArrayLike, *, smooth: bool = False, seed: int = 0) -> Floats:
        """Return P(y ≤ value), for one value or one a row: (errors at most its + ½) / (n + 1).

        With `smooth`, the row and its ties count for a random share, a hash of `seed`, the
        prediction and the value. The result at the true value is then uniform, if rows seldom
        repeat.

        Args:
            value: A number, or shape (rows,).
            smooth: Whether to randomise.
            seed: Decides every random choice.

        Returns:
            Shape (rows,), with NaN where a number is missing.

        Raises:
            InputError: If there is not one value, or one a row.

        References:
            Vovk, Nouretdinov, Manokhin and Gammerman (2018), "Cross-Conformal Predictive
                Distributions".

        Examples:
            >>> import demur
            >>> predictor = demur.DistributionPredictor([0] * 9, range(1, 10))
            >>> predictor.predict([0, 100]).cdf([4, 109])
            array([0.45, 0.95])
        """
        values, sizes = self._values(value, "value"), self._sizes

        def answer(rows: slice, errors: Floats) -> Floats:
            if not smooth:
                at_most = self._places(rows, np.nextafter(errors, np.inf))
                return np.asarray((at_most + 0.5) / (sizes[self.segments[rows]] + 1))
            pairs = np.column_stack([self.centres[rows], values[rows]])
            draws = row_draws(pairs, checked_seed(seed), SMOOTHING_STREAM)
            upper = CandidateColumns.in_groups([UPPER])
            parts = errors[:, None], self.segments[rows], upper, None, draws
            return np.asarray(1 - self.calibration.p_values(*parts)[:, 0])

        return self._by_block(values, answer)

    def crps(self, y: float | ArrayLike) -> Floats:
        """Return each row's continuous ranked probability score, in y's units. Lower is better.

        Args:
            y: A number, or shape (rows,). The true values.

        Returns:
            Shape (rows,), with NaN where a number is missing.

        Raises:
            InputError: If there is not one value, or one a row.

        References:
            Gneiting and Raftery (2007), "Strictly Proper Scoring Rules, Prediction, and
                Estimation".

        Examples:
            >>> import demur
            >>> predictor = demur.DistributionPredictor([0] * 9, range(1, 10))
            >>> predictor.predict([0, 100]).crps([5, 100]).round(2)
            array([0.74, 3.52])
        """
        y = self._values(y, "y")
        sums, half_spreads = self._sums

        def answer(rows: slice, errors: Floats) -> Floats:
            # With X drawn from the hold-out's errors, the score is E|X − error| − E|X − X'| / 2.
            segment, below = self.segments[rows], self._places(rows, errors)
            size, first = self._sizes[segment], self._firsts[segment] + segment
            distance = errors * (2 * below - size) + sums[first + size] - 2 * sums[first + below]
            score = distance / size - half_spreads[segment]
            if len(self.scale) == 0:
                return np.asarray(score)
            certain = abs(y[rows] - self.centres[rows, 0])
            return np.asarray(np.where(self.scale[rows] == 0, certain, score * self.scale[rows]))

        return self._by_block(y, answer)

    def _values(self, values: Any, name: str) -> Floats:
        if np.ndim(values) == 0:
            return kernel_form(np.full(len(self), as_floats(values, name)))
        return as_numbers(values, name, len(self))

    def _by_block(self, values: Floats, answer: Callable[[slice, Floats], Floats]) -> Floats:
        """Turn values into signed errors and answer for those, with NaN where nothing is known."""
        found = np.empty(len(self))

        def fill(rows: slice) -> None:
            centres, scale = self.centres[rows], self.scale[rows]
            errors = unchecked_tail_scores(centres, values[rows], scale)[UPPER]
            with np.errstate(all="ignore"):
                found[rows] = answer(rows, errors)
            known = np.isfinite(centres[:, 0]) & ~np.isnan(values[rows])
            known &= self.segments[rows] < len(self.calibration.strata.segments)
            found[rows][~(known & np.isfinite(scale) if len(scale) else known)] = np.nan

        map_blocks(fill, len(self), 16)
        return found

    def _places(self, rows: slice, errors: Floats) -> Integers:
        """Count the hold-out errors under each of these, in its segment."""
        held = SortedScores(*self.calibration.kernel_arrays[:2])
        strata = self.calibration.strata.number(UPPER, self.segments[rows])
        return np.asarray(held.places(errors, strata) - held.starts[strata])

    @cached_property
    def _sizes(self) -> Integers:
        return np.append(self.calibration.strata.table(self.calibration.scores.sizes)[:, UPPER], 0)

    @cached_property
    def _firsts(self) -> Integers:
        return np.asarray(self._sizes.cumsum() - self._sizes)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """Each segment's running sum of errors from 0, end to end, and half their mean distance."""
        sums, half_spreads = [], []
        for segment, size in enumerate(self._sizes[:-1]):
            errors = self.calibration.scores[self.calibration.strata.number(UPPER, segment)]
            sums += [[0.0], errors.cumsum()]
            half_spreads.append((errors * np.arange(1 - size, size, 2)).sum() / size**2)
        return np.concatenate([*sums, [0.0]]), np.append(half_spreads, np.nan)
