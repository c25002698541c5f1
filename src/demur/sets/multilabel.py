"""Sets for rows that can have several true labels."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.text import percent, some
from demur.base.threads import map_blocks
from demur.conformal.batch import Batch, check_finite
from demur.conformal.calibration import Calibration, Candidates, Thresholds
from demur.conformal.predictor import SplitPredictor, Terms
from demur.conformal.results import Findings, Origin, promise
from demur.inputs.arrays import Codes, Floats, Mask, Matrix, kernel_form
from demur.inputs.labels import Labels
from demur.inputs.limits import check_holdout_rows
from demur.inputs.strata import Alpha, Groups, Segments
from demur.sets.comparison import Likeliest, SetComparison
from demur.sets.indicators import indicators
from demur.sets.probabilities import Block, Probabilities
from demur.sets.result import PredictionSets, SetSummary
from demur.sets.scores import LAC
from demur.shift.check import Reader

Control = Literal["all", "share", "each"]


@dataclass(frozen=True, repr=False, eq=False)
class MultiLabelSets(PredictionSets):
    """Sets that are meant to hold all of a row's true labels, or most of them."""

    several_labels = True

    def truth(self, y: Any) -> Mask:
        """Return true labels in the form of `mask`."""
        return indicators(y, Labels(tuple(self.classes.tolist())), len(self))


@dataclass(frozen=True)
class Shares:
    """Each true label's score, weighted by its share of its row. A row weighs `whole`."""

    calibration: Calibration
    whole: float


@dataclass(frozen=True)
class MultiLabelState:
    """All that a multi-label predictor keeps."""

    scores: Probabilities
    control: Control
    calibration: Calibration
    shares: Shares | None
    comparison: SetComparison


class MultiLabelPredictor(SplitPredictor[SetSummary], state=MultiLabelState):
    """Gives each row the labels that score above a threshold, and bounds what is missed.

    The bounds are on average over the hold-out and the row, which must be exchangeable.

    Args:
        scores: Rows × classes, where higher means likelier. They need not sum to 1 or be
            calibrated.
        y: Rows × classes of 0 and 1, or a list of true labels for each row.
        classes: The label of each column. By default a frame's column names, else 0…K−1.
        control: What `alpha` bounds. "all": the chance that a set misses any true label. "share":
            the share of a row's true labels that it misses, by conformal risk control (Angelopoulos
            et al. 2024). "each": for each class, the chance that it is missed where it is true.
        segments: One key a row. The bound then holds in each segment.

    >>> predictor = MultiLabelPredictor([[0.9, 0.6, 0.1]] * 9, [["a", "b"]] * 9, classes=[*"abc"])
    >>> predictor.predict([[0.2, 0.7, 0.6]], alpha=0.1).to_list()
    [['b', 'c']]
    """

    _state: MultiLabelState
    _summary_type = SetSummary

    def __init__(
        self,
        scores: Any,
        y: Any,
        *,
        classes: Any = None,
        control: Control = "all",
        segments: Any = None,
    ) -> None:
        if control not in get_args(Control):
            raise InputError(f"control must be one of {some(get_args(Control))}, not {control!r}.")
        matrix = Matrix(scores)
        check_holdout_rows(matrix.rows)
        reader = Probabilities.of_holdout(matrix, classes)
        truth = indicators(y, reader.classes, matrix.rows, reader.columns)
        together = Groups.from_by(None, reader.classes)
        groups = Groups.from_by("class", reader.classes) if control == "each" else together
        found, segment = Segments.of_holdout(segments, matrix.rows, len(groups))

        likeliest = Likeliest(matrix, reader)

        def true_scores(rows: slice) -> Floats:
            values = reader.values(matrix, rows)
            check_finite(values, matrix.name, rows.start)
            likeliest.note(rows, values)
            return np.negative(values[truth[rows]], dtype=np.float64)

        true = np.concatenate(map_blocks(true_scores, *truth.shape))
        row, column = np.divmod(np.flatnonzero(truth), len(reader.classes))
        if control == "each":
            cells = (segment[row] * len(groups) + column).astype(np.int32)
            calibration = Calibration.of(true, cells, groups, found)
        else:
            worst = np.full(matrix.rows, -np.inf)  # a row with no label misses none
            np.maximum.at(worst, row, true)
            calibration = Calibration.of(worst, segment, groups, found)
        shares = _shares(true, row, segment, calibration) if control == "share" else None
        columns = likeliest()
        comparison = SetComparison.of(columns, reader.classes, together, found, segment, segment)
        self._state = MultiLabelState(reader, control, calibration, shares, comparison)

    def predict(
        self,
        scores: Any,
        alpha: Alpha,
        *,
        segments: Any = None,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> MultiLabelSets:
        """Return a set for each row, which may be empty. The options are `SetPredictor`'s."""
        terms = self._terms(alpha, confidence)
        return self._as_whole(*self._predict(scores, segments, terms), allow_shift)

    def predict_block(
        self, scores: Any, alpha: Alpha, *, segments: Any = None, confidence: Level | None = None
    ) -> MultiLabelSets:
        """Predict part of a batch. Add up the results' `counts`, and pass them to `summarise`."""
        return self._as_part(*self._predict(scores, segments, self._terms(alpha, confidence)))

    def _predict(self, scores: Any, segments: Any, terms: Terms) -> tuple[MultiLabelSets, Reader]:
        reader = self._state.scores
        batch = Batch.of(reader.batch(scores), self.calibration, segments)
        rounding = self.calibration.rounding(reader.precision, reader.narrower(batch.outputs))
        limits = kernel_form(LAC().widened(terms.thresholds.table, rounding))
        mask = np.empty((batch.outputs.rows, len(reader.classes)), bool)
        likeliest = Likeliest(batch.outputs, reader)

        def fill(rows: slice) -> Findings:
            values = reader.values(batch.outputs, rows)
            likeliest.note(rows, values)
            top = likeliest.top[rows]
            never, unscored = np.full(len(top), np.inf, values.dtype), np.flatnonzero(np.isnan(top))
            block = Block(values, top, np.zeros(len(top)), len(unscored))
            LAC().fill(block, limits, batch.segments[rows], never, mask[rows])
            mask[rows][unscored] = True
            return Findings(len(unscored))

        found = sum(map_blocks(fill, *mask.shape), Findings(new_segments=batch.new_segments))
        origin = Origin(terms.thresholds, batch.segments, found)
        sets = MultiLabelSets(mask, reader.classes.array, terms.promise, origin=origin)
        return sets, likeliest

    def _thresholds(self, alpha: Alpha, confidence: Level | None) -> Thresholds:
        thresholds, shares = self.calibration.thresholds(alpha, confidence), self._state.shares
        if shares is None:
            return thresholds
        if confidence is not None:
            raise InputError('confidence is for control="all" and "each", not for "share".')
        # (Σ missed shares + 1) / (n + 1) ≤ alpha is a weighted quantile, where the new row is 1.
        new_row = Candidates(np.zeros(1, np.int32), np.array([shares.whole]))
        return replace(thresholds, chosen=shares.calibration.thresholds(alpha).by_segment(new_row))

    def _as_documented(self, scores: Floats) -> Floats:
        return -scores  # the user's own score, of which higher ones are kept

    def _promise(self, thresholds: Thresholds) -> str:
        least = percent(1 - max(thresholds.levels))
        claims = {
            "all": f"at least {least} of the sets hold all of their row's true labels",
            "share": f"a set holds at least {least} of its row's true labels",
            "each": f"each class is in at least {least} of the sets of the rows that have it",
        }
        return promise(thresholds, claims[self._state.control])


def _shares(true: Floats, row: Any, segment: Codes, by_row: Calibration) -> Shares:
    counts = np.bincount(row, minlength=len(segment))
    # Whole weights add up exactly. Failing that, an exact tie may round either way.
    whole = math.lcm(*np.unique(counts[counts > 0]).tolist())
    whole = whole if whole * len(segment) < 2**45 else 1
    bare = np.flatnonzero(counts == 0)
    calibration = Calibration.of(
        np.append(true, np.full(len(bare), -np.inf)),
        segment[np.append(row, bare)],
        by_row.groups,
        by_row.segments,
        np.append(whole / counts[row], np.full(len(bare), whole)),
    )
    return Shares(calibration, float(whole))
