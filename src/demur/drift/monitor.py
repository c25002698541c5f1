"""A watch on labels that arrive over time, which may be looked at after every row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import Summarised, Table, counted, percent
from demur.drift.labelled import Checkable, checkable, decided_rows
from demur.drift.martingale import Martingale
from demur.inputs.arrays import Codes, Floats, Mask, round_to
from demur.inputs.draws import checked_seed, row_draws
from demur.inputs.sorted_scores import SortedScores
from demur.intervals.predictor import IntervalPredictor, IntervalState
from demur.saving.saveable import Saveable
from demur.selection import Rule, Selector
from demur.selection.holdout import HoldOut
from demur.selection.layout import Layout
from demur.sets.predictor import SetPredictor, SetState

_STREAM = 201


@dataclass
class MonitorState:
    """One of `holdout`, `sets` and `intervals` is watched. Separate tails get a martingale each."""

    holdout: HoldOut | None
    sets: SetState | None
    intervals: IntervalState | None
    martingales: list[Martingale]
    false_alarm: float
    seed: int
    rows: int = 0
    evidence: float = 1.0
    alarm_row: int | None = None


class Monitor(Saveable, Summarised, state=MonitorState):
    """Raises an alarm once newly labelled rows fit the model worse than the hold-out did.

    If hold-out and new rows are exchangeable within each group and segment, the chance that it
    *ever* raises an alarm is at most `false_alarm`, over the rows and its own random draws. Label
    a random sample of all rows, not only those that were accepted or reviewed.

    For decisions a row is the stranger the more surely it is wrong, and for sets and intervals
    the higher its true label scores. Unlike what it watches, a monitor changes as it is updated.

    >>> import demur
    >>> monitor = Monitor(demur.IntervalPredictor([0] * 200, range(200)))
    >>> monitor.update([0] * 5, [20, 190, 60, 110, 3]).alarm
    False
    >>> monitor.update([0] * 20, [500] * 20).alarm
    True
    """

    _state: MonitorState

    def __init__(self, calibrated: Checkable, *, false_alarm: Level = 0.01, seed: int = 0) -> None:
        calibrated = checkable(calibrated)
        if isinstance(calibrated, Selector | Rule):
            holdout = calibrated.holdout
            watched: Any = holdout, None, None
            scores, cells = _strangeness(holdout.score, holdout.wrong), holdout.cell
            count = len(holdout.layout)
        else:
            if calibrated.calibration.weighting is not None:
                raise InputError(
                    "A weighted predictor expects new rows to differ from its hold-out, so a "
                    "monitor would always raise an alarm. Use demur.check."
                )
            state, known = calibrated._state, calibrated.calibration.scores
            watched = (None, state, None) if isinstance(state, SetState) else (None, None, state)
            scores, cells, count = known.values, known.cells, len(known.sizes)
        level = float(exact_level(false_alarm, "false_alarm"))
        self._state = MonitorState(
            watched[0], watched[1], watched[2], [], level, checked_seed(seed)
        )
        lanes = self._lanes
        for lane in range(lanes):
            own = cells % lanes == lane
            earlier = SortedScores.of(scores[own], cells[own] // lanes, count // lanes)
            self._state.martingales.append(Martingale.of(earlier))

    @property
    def alarm(self) -> bool:
        """Whether the alarm has been raised. It stays raised."""
        return self._state.alarm_row is not None

    @property
    def alarm_row(self) -> int | None:
        """How many rows had come when the alarm was raised."""
        return self._state.alarm_row

    @property
    def evidence(self) -> float:
        """The martingale's value. It starts at 1, and the alarm is raised at 1 / `false_alarm`."""
        return self._state.evidence

    @property
    def rows(self) -> int:
        return self._state.rows

    def update(self, outputs: Any, y: Any, **columns: Any) -> Self:
        """Take in one or more labelled rows, oldest first.

        `columns` is what else the rows need: `predicted`, `segments`, `extra` or `scale`. Rows
        with no score, or in a segment that the hold-out lacks, are passed over.
        """
        state, lanes = self._state, self._lanes
        scores, cells = (column.reshape(lanes, -1) for column in self._scored(outputs, y, columns))
        known = np.flatnonzero((cells[0] >= 0) & (cells[0] < len(self._layout)))
        # Draws follow the row's number, so that the result does not depend on how rows are batched.
        numbers = np.column_stack(np.divmod(state.rows + known, 1 << 20))
        wealth = [
            martingale.update(
                scores[lane, known],
                cells[lane, known] // lanes,
                row_draws(numbers, state.seed, _STREAM + lane),
            )
            for lane, martingale in enumerate(state.martingales)
        ]
        if len(known):
            evidence = np.max(wealth, axis=0) / lanes
            crossed = np.flatnonzero(evidence >= 1 / state.false_alarm)
            if len(crossed) and state.alarm_row is None:
                state.alarm_row = state.rows + int(known[crossed[0]]) + 1
            state.evidence = float(evidence[-1])
        state.rows += scores.shape[1]
        return self

    def paragraphs(self) -> list[str | Table]:
        state = self._state
        sureness = (
            f"If nothing changes, the chance of ever raising one is at most "
            f"{percent(state.false_alarm)}."
        )
        if state.alarm_row is None:
            return [
                f"No alarm after {counted(state.rows, 'labelled row')}: the evidence is "
                f"{state.evidence:.3g}, and an alarm takes {1 / state.false_alarm:g}. {sureness}"
            ]
        lane = int(np.argmax([martingale.wealth.max() for martingale in state.martingales]))
        cell = state.martingales[lane].suspect
        where = "" if cell is None else self._layout.place_of(cell * self._lanes + lane)
        return [
            f"Alarm at labelled row {state.alarm_row:,} of {state.rows:,}: the model does worse"
            f"{where} than it did on the hold-out. {sureness} Label a fresh random sample, and "
            "calibrate again on that."
        ]

    @cached_property
    def _predictor(self) -> SetPredictor | IntervalPredictor:
        if self._state.sets is not None:
            return SetPredictor._from_state(self._state.sets)
        return IntervalPredictor._from_state(self._state.intervals)

    @cached_property
    def _layout(self) -> Layout:
        if self._state.holdout is not None:
            return self._state.holdout.layout
        return Layout(self._predictor.calibration.groups, self._predictor.calibration.segments)

    @property
    def _lanes(self) -> int:
        return 1 if self._state.intervals is None else len(self._layout.groups)

    def _scored(self, outputs: Any, y: Any, columns: dict[str, Any]) -> tuple[Floats, Codes]:
        if self._state.holdout is None:
            return self._predictor.true_scores(outputs, y, **columns)
        rows, cell, wrong = decided_rows(self._state.holdout, outputs, y, **columns)
        return _strangeness(rows.score, wrong), cell


def _strangeness(score: Floats, wrong: Mask) -> Floats:
    """Rank the wrong rows by their score, above all the right ones, which tie."""
    return np.where(wrong, np.maximum(round_to(score, "float32"), np.finfo(float).min), -np.inf)
