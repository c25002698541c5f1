"""A whole distribution for each row: the split conformal predictive system (Vovk et al. 2018).

A row's distribution is the hold-out's signed errors, scaled and moved to its prediction. Each
question is a look-up in those sorted errors, so no rows × hold-out matrix is ever built.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import Level, exact_level
from demur.base.ranks import rows_needed
from demur.base.text import Summarised, Table, counted, percent, some
from demur.base.threads import map_blocks
from demur.conformal.batch import Batch
from demur.conformal.calibration import Calibration, Candidates
from demur.inputs.arrays import Codes, Floats, Matrix, as_floats, as_numbers, kernel_form
from demur.inputs.draws import checked_seed, row_draws
from demur.inputs.sorted_scores import find_places
from demur.inputs.strata import Alpha
from demur.intervals.predictor import IntervalPredictor, IntervalState
from demur.intervals.residuals import UNBOUNDED, compared, fill_bounds, unchecked_tail_scores
from demur.intervals.result import Intervals
from demur.saving.saveable import Saveable
from demur.shift.check import judge

# The groups of a calibration with separate tails. The upper one holds the signed errors.
LOWER, UPPER = range(2)
SMOOTHING_STREAM = 13


class DistributionPredictor(Saveable, state=IntervalState):
    """Turns point predictions into distributions whose quantiles are calibrated.

    If hold-out and batch are exchangeable, a true value is at most its q-quantile with probability
    at least q, on average over both. The arguments are `IntervalPredictor`'s.

    >>> distributions = DistributionPredictor([0] * 9, range(1, 10)).predict([0, 100])
    >>> distributions.quantile(0.9), distributions.cdf(4)
    (array([  9., 109.]), array([0.45, 0.05]))
    """

    _state: IntervalState

    def __init__(
        self, predictions: Any, y: Any, *, scale: Any = None, segments: Any = None
    ) -> None:
        if Matrix(predictions, "predictions").width != 1:
            raise InputError("Distributions need predictions of one number a row.")
        tails = IntervalPredictor(predictions, y, scale=scale, segments=segments, symmetric=False)
        if not np.isfinite(tails.calibration.scores.values).all():
            raise InputError("scale is 0 in a hold-out row that has an error. Keep it above 0.")
        self._state = tails._state

    def predict(
        self,
        predictions: Any,
        *,
        scale: Any = None,
        segments: Any = None,
        allow_shift: bool = False,
    ) -> "Distributions":
        """Return each row's distribution. A batch unlike the hold-out raises `ShiftError`."""
        state = self._state
        assert state.comparison is not None
        matrix, calibration = state.outputs.batch(predictions), state.calibration
        batch = Batch.of(matrix, calibration, segments)
        scale = state.outputs.scale(scale, matrix.rows)
        read, held = partial(compared, matrix, scale), len(calibration.scores.values)
        shift = judge(
            state.comparison, read, batch.segments, calibration.segments, held, allow_shift
        )
        # Copies, because the answers come later, when the caller's arrays may have changed.
        centres = kernel_form(matrix.block(slice(None), np.float64).copy())
        scale = kernel_form(scale.copy())
        if batch.new_segments:
            warn(f"The hold-out lacks the segment {some(batch.new_segments)}. {_NO_ANSWER}")
        if not (np.isfinite(centres).all() and np.isfinite(scale).all()):
            warn(f"Some rows have a missing number. {_NO_ANSWER}")
        rounding = calibration.rounding(state.outputs.precision, matrix.precision)
        return Distributions(calibration, centres, scale, batch.segments, rounding, shift)


_NO_ANSWER = "Those rows get infinite quantiles, and NaN for the rest."


@dataclass(frozen=True, repr=False, eq=False)
class Distributions(Summarised):
    """One predictive distribution a row. Each method gives one number a row."""

    calibration: Calibration
    centres: Floats
    scale: Floats
    segments: Codes
    rounding: float
    shift: str | None

    def __len__(self) -> int:
        return len(self.centres)

    def paragraphs(self) -> list[str | Table]:
        where = "" if self.calibration.segments.names is None else ", in each segment"
        held = len(self.calibration.scores.values) // 2
        return [
            f"{counted(len(self), 'distribution')}, from the errors of {counted(held, 'row')}.",
            f"On average over hold-outs and batches, at least a share q of the true values are at "
            f"most their q-quantile{where}, provided that the batch is drawn like the hold-out.",
            *([self.shift] if self.shift else []),
        ]

    def quantile(self, q: Any, *, side: Literal["upper", "lower"] = "upper") -> Floats:
        """Return the q-quantile, or rows × levels for a list of levels.

        A finite hold-out leaves a little doubt. With `side="upper"`, P(y ≤ quantile) ≥ q. With
        "lower", P(y < quantile) ≤ q, which is what a lower bound needs.
        """
        if side not in ("upper", "lower"):
            raise InputError(f'side must be "upper" or "lower", not {side!r}.')
        levels = [exact_level(one, "q") for one in (q if np.ndim(q) else [q])]
        found, spare = np.empty((len(levels), len(self))), np.empty(len(self))
        for level, quantiles in zip(levels, found, strict=True):
            if side == "upper":
                self._fill(1 - level, [UPPER], spare, quantiles)
            else:
                self._fill(level, [LOWER], quantiles, spare)
        return found.T if np.ndim(q) else found[0]

    def interval(self, alpha: Level) -> Intervals:
        """Return the central intervals, which miss at most `alpha` / 2 of the time on each side."""
        level, (lower, upper) = exact_level(alpha), np.empty((2, len(self)))
        self._fill(level / 2, [LOWER, UPPER], lower, upper)
        claim = f"On average, at least {percent(1 - level)} of the intervals hold the true value."
        return Intervals(lower, upper, claim, shift=self.shift)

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

    def cdf(self, value: Any, *, smooth: bool = False, seed: int = 0) -> Floats:
        """Return P(y ≤ value), for one value or one a row: (errors at most its + ½) / (n + 1).

        With `smooth`, the row and its ties count for a random share, a hash of `seed`, the
        prediction and the value. The result at the true value is then uniform.
        """
        values, sizes = self._values(value, "value"), self._sizes

        def answer(rows: slice, errors: Floats) -> Floats:
            if not smooth:
                at_most = self._places(rows, np.nextafter(errors, np.inf))
                return np.asarray((at_most + 0.5) / (sizes[self.segments[rows]] + 1))
            pairs = np.column_stack([self.centres[rows], values[rows]])
            draws = row_draws(pairs, checked_seed(seed), SMOOTHING_STREAM)
            upper = Candidates.in_groups([UPPER])
            parts = errors[:, None], self.segments[rows], upper, None, draws
            return np.asarray(1 - self.calibration.p_values(*parts)[:, 0])

        return self._by_block(values, answer)

    def crps(self, y: Any) -> Floats:
        """Return each row's continuous ranked probability score, in y's units. Lower is better."""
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
            known &= self.segments[rows] < len(self.calibration.segments)
            found[rows][~(known & np.isfinite(scale) if len(scale) else known)] = np.nan

        map_blocks(fill, len(self), 16)
        return found

    def _places(self, rows: slice, errors: Floats) -> Any:
        """Count the hold-out errors under each of these, in its segment."""
        values, starts = self.calibration.kernel_arrays[:2]
        cells, places = 2 * self.segments[rows] + UPPER, np.empty(len(errors), np.int32)
        find_places(values, starts, errors, cells, places)
        return places - starts[cells]

    @cached_property
    def _sizes(self) -> Any:
        return np.append(self.calibration.scores.sizes[UPPER::2], 0)

    @cached_property
    def _firsts(self) -> Any:
        return self._sizes.cumsum() - self._sizes

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """Each segment's running sum of errors from 0, end to end, and half their mean distance."""
        sums, half_spreads = [], []
        for segment, size in enumerate(self._sizes[:-1]):
            errors = self.calibration.scores[2 * segment + UPPER]
            sums += [[0.0], errors.cumsum()]
            half_spreads.append((errors * np.arange(1 - size, size, 2)).sum() / size**2)
        return np.concatenate([*sums, [0.0]]), np.append(half_spreads, np.nan)
