"""A watch on labels that arrive over time, which may be looked at after every row."""

from copy import copy
from typing import NamedTuple, Self, Unpack, cast

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, checked_seed, exact_level
from demur.base.public import named_keywords
from demur.base.text import Paragraphs, Summarised, counted, percent
from demur.base.wording import command, message
from demur.drift.checking import Checkable, checkable, only_truth
from demur.drift.martingale import Martingale
from demur.drift.wrappers import FittedWrapper, outputs_on
from demur.flagging.flagger import Flagger
from demur.flagging.rule import FlagRule
from demur.inputs.arrays import ArrayLike, Codes, Floats, Integers, Mask, round_to
from demur.inputs.draws import row_draws
from demur.inputs.outputs import RowInputs
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Strata
from demur.intervals.predictor import IntervalPredictor
from demur.saving.saveable import Saveable
from demur.selection.cascade.cascade import Cascade
from demur.selection.holdout import HoldOut
from demur.selection.rule import Rule
from demur.selection.selector import Selector
from demur.sets.predictor import SetPredictor

_STREAM = 201


class Observed(NamedTuple):
    """Labelled rows as a monitor sees them. Each has the shape (martingales, rows)."""

    score: Floats
    strangeness: Floats
    stratum: Codes

    def in_order(self, rows: Integers) -> Observed:
        return Observed(*(column[:, rows] for column in self))  # type: ignore[arg-type]


class Monitor(Saveable, Summarised):
    """Raises an alarm once newly labelled rows fit the model worse than the hold-out did.

    If hold-out and new rows are exchangeable within each group and segment, the chance that it
    *ever* raises an alarm is at most `false_alarm`, over the rows and its own random draws. Label a
    random sample of all rows, not only those that were accepted or reviewed.

    It is a conformal test martingale. For decisions a row is the stranger the more surely it is
    wrong, and for sets and intervals the higher its true label scores. Unlike what it watches, a
    monitor changes as it is updated. It holds some of its stake back, so that a late change is seen
    about as soon as an early one.

    Args:
        calibrated: The selector, rule, set predictor or interval predictor to watch. Or a fitted
            estimator that has a hold-out: `update` then takes X.
        false_alarm: The chance of ever raising an alarm if nothing changes.
        seed: Decides every random choice.

    Attributes:
        rows: How many labelled rows it has been given.
        evidence: The martingale's wealth. The alarm is raised when that reaches 1 / `false_alarm`.
        alarm_row: The number of the row that raised the alarm, from 1, or None.

    Raises:
        InputError: If it is a cascade, a flagger, or a predictor with weights.

    References:
        Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".

    Examples:
        >>> import demur
        >>> monitor = demur.Monitor(demur.IntervalPredictor([0] * 200, range(200)))
        >>> monitor.update([0] * 5, [20, 190, 60, 110, 3]).alarm
        False
        >>> monitor.update([0] * 20, [500] * 20).alarm
        True
    """

    # One of these is watched. Separate tails get a martingale each.
    holdout: HoldOut | None = None
    sets: SetPredictor | None = None
    intervals: IntervalPredictor | None = None
    martingales: list[Martingale]
    rows: int = 0
    evidence: float = 1.0
    alarm_row: int | None = None
    takes_features: bool = False
    # What `monitor_file` has counted: each table's name, rows and digest, and all their scores.
    tables: tuple[tuple[str, int, str], ...] = ()
    table_scores: Floats | None = None

    def __init__(
        self, calibrated: Checkable | FittedWrapper, *, false_alarm: Level = 0.01, seed: int = 0
    ) -> None:
        if isinstance(estimator := calibrated, FittedWrapper):
            calibrated = estimator._calibrated()
            self._take_estimator(estimator)
        if isinstance(calibrated, Saveable) and not isinstance(calibrated, Checkable):
            hint = message("Test it on each set of new labels with {}.", command("check"))
            if not isinstance(calibrated, Cascade | Flagger | FlagRule):
                hint = "Measure it on the new rows with demur.metrics."
            raise InputError(f"A monitor cannot watch a {calibrated.kind()}.", hint)
        calibrated = checkable(calibrated)
        self.false_alarm = float(exact_level(false_alarm, "false_alarm"))
        self.seed = checked_seed(seed)
        if isinstance(calibrated, Selector | Rule):
            self.holdout = held = calibrated.holdout
            scores, stratum = _strangeness(held.score, held.wrong), held.stratum
        elif calibrated.calibration.is_weighted:
            raise InputError(
                "A weighted predictor expects new rows to differ from its hold-out, so a monitor "
                "would always raise an alarm.",
                "Use demur.check.",
            )
        else:
            kind = "sets" if isinstance(calibrated, SetPredictor) else "intervals"
            setattr(self, kind, calibrated)
            scores = calibrated.calibration.scores.values
            stratum = calibrated.calibration.scores.stratum
        lanes = len(self._strata.groups) if self.intervals else 1
        place, lane = np.divmod(stratum, lanes)
        own = ((scores[lane == each], place[lane == each]) for each in range(lanes))
        strata = len(self._strata) // lanes
        self.martingales = [Martingale.of(SortedScores.of(*rows, strata)) for rows in own]

    def _take_estimator(self, estimator: FittedWrapper) -> None:
        # A later fit must not change the models under the monitor. Pickles keep this; JSON cannot.
        self._estimator, self.takes_features = copy(estimator), True

    def watch(self, estimator: FittedWrapper) -> Self:
        """Take X from now on. A monitor that was saved as JSON needs its estimator again.

        Args:
            estimator: The one whose hold-out this monitor has.

        Returns:
            This monitor.

        Raises:
            InputError: If it is another, or has been fitted again.
        """
        own = estimator._calibrated() if isinstance(estimator, FittedWrapper) else None
        held = own and (own.holdout if isinstance(own, Selector) else own.calibration)
        if held is None or held.fingerprint != self.fingerprint:
            problem = "is not the fitted estimator that this monitor was made for."
            raise InputError.about("estimator", problem, "After a new fit, make a new monitor.")
        self._take_estimator(estimator)
        return self

    @property
    def alarm(self) -> bool:
        """Whether the alarm has been raised. It stays raised."""
        return self.alarm_row is not None

    @named_keywords
    def update(
        self,
        outputs: ArrayLike,
        y: ArrayLike | None = None,
        *,
        correct: ArrayLike | None = None,
        **inputs: Unpack[RowInputs],
    ) -> Self:
        """Take in one or more labelled rows, oldest first.

        Rows with no score, or in a segment that the hold-out lacks, are passed over.

        Args:
            outputs: Shape (rows, classes) or (rows,). The model's outputs, in the hold-out's form.
                For the monitor of an estimator, X.
            y: Shape (rows,). The truth of each row.
            correct: Shape (rows,). For decisions, in place of `y`, whether each one is right.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            conditions: Shape (rows, columns). Each row's conditions, if the hold-out had them.
            extra: Shape (rows, columns). The extra numbers, if the hold-out had them.
            predicted: Shape (rows,). The model's labels, if the hold-out had them.
            documents: Shape (rows,). Each row's document, if the hold-out had them. All of a
                document's fields must be among these rows.
            scale: Shape (rows,). Each row's expected error, if the hold-out had them.
            weights: Shape (rows,). For decisions, each row's weight, if the hold-out had them.

        Returns:
            This monitor.

        Raises:
            InputError: If the rows are not in the hold-out's form.

        Examples:
            >>> import demur
            >>> monitor = demur.Monitor(demur.IntervalPredictor([0] * 200, range(200)))
            >>> monitor.update([0, 0], [20, 190]).rows
            2
        """
        if self.takes_features:
            if not hasattr(self, "_estimator"):
                problem = (
                    "This monitor is of an estimator, whose models a saved file does not hold."
                )
                raise InputError(problem, "Call watch(estimator) first.")
            truth = {"y": y, "correct": correct}
            outputs, inputs = outputs_on(self._estimator, outputs, inputs, truth)
        return self.take(self.observe(outputs, y, correct=correct, **inputs))

    def observe(
        self,
        outputs: ArrayLike,
        y: ArrayLike | None = None,
        *,
        correct: ArrayLike | None = None,
        **inputs: Unpack[RowInputs],
    ) -> Observed:
        """Score labelled rows, for `take`."""
        new = (self.holdout or self._predictor).format.read(outputs, inputs)
        new.check_order(y=y)
        if self.holdout is None:
            score, stratum = self._predictor.true_scores(new, only_truth(y, correct))
            strangeness = score
        else:
            placed = self.holdout.place(new)
            score, stratum = placed.rows.score, placed.stratum
            strangeness = _strangeness(score, placed.wrong(new, y, correct))
        shape = len(self.martingales), -1
        return Observed(score.reshape(shape), strangeness.reshape(shape), stratum.reshape(shape))

    def take(self, rows: Observed) -> Self:
        """Bet on rows that `observe` has scored, in the order given."""
        lanes, (_, scores, strata) = len(self.martingales), rows
        known = np.flatnonzero((strata[0] >= 0) & (strata[0] < len(self._strata)))
        # Draws follow the row's number, so that the result does not depend on how rows are batched.
        numbers = np.column_stack(np.divmod(self.rows + known, 1 << 20))
        wealth = []
        for lane, martingale in enumerate(self.martingales):
            draws = row_draws(numbers, self.seed, _STREAM + lane)
            wealth.append(
                martingale.update(scores[lane, known], strata[lane, known] // lanes, draws)
            )
        if len(known):
            evidence = np.max(wealth, axis=0) / lanes
            crossed = np.flatnonzero(evidence >= 1 / self.false_alarm)
            if len(crossed) and self.alarm_row is None:
                self.alarm_row = self.rows + int(known[crossed[0]]) + 1
            self.evidence = float(evidence[-1])
        self.rows += scores.shape[1]
        return self

    def paragraphs(self) -> Paragraphs:
        chance, unit = percent(self.false_alarm), (self.holdout or self._predictor).format.unit
        false_alarms = f"If nothing changes, the chance of ever raising one is at most {chance}."
        if self.alarm_row is None:
            return [
                f"No alarm after {counted(self.rows, f'labelled {unit}')}: they do not show that "
                "the model does worse than it did on the hold-out. A small or recent change may "
                f"not be enough for an alarm. {false_alarms}"
            ]
        lane = int(np.argmax([martingale.wealth.max() for martingale in self.martingales]))
        stratum, lanes = self.martingales[lane].suspect, len(self.martingales)
        where = "" if stratum is None else self._strata.where(stratum * lanes + lane)
        return [
            f"Alarm at labelled {unit} {self.alarm_row:,} of {self.rows:,}: the model does worse"
            f"{where} than it did on the hold-out. {false_alarms} Label a fresh random sample, and "
            "calibrate again on that."
        ]

    def to_dict(self) -> dict[str, object]:
        """Return the state of the alarm as plain values, for JSON."""
        names = "alarm", "alarm_row", "rows", "evidence", "false_alarm"
        return {name: getattr(self, name) for name in names}

    @property
    def fingerprint(self) -> str:
        """That of the hold-out which new rows are compared with."""
        return (self.holdout or self._predictor.calibration).fingerprint

    @property
    def holdout_scores(self) -> Floats:
        return self.holdout.score if self.holdout else self._predictor.calibration.scores.values

    @property
    def _predictor(self) -> SetPredictor | IntervalPredictor:
        return cast(SetPredictor | IntervalPredictor, self.sets or self.intervals)

    @property
    def _strata(self) -> Strata:
        return self.holdout.strata if self.holdout else self._predictor.calibration.strata


def _strangeness(score: Floats, wrong: Mask) -> Floats:
    """Rank the wrong rows by their score, above all the right ones, which tie."""
    return np.where(wrong, np.maximum(round_to(score, "float32"), np.finfo(float).min), -np.inf)
