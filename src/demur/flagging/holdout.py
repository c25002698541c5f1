"""The adapter from scores and a positive class to what PSP and rules know of a hold-out."""

import hashlib
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from demur.base.errors import InputError
from demur.base.text import some
from demur.base.threads import map_blocks
from demur.base.wording import message, option
from demur.flagging.shift import ScoreShiftCheck
from demur.inputs.arrays import (
    ArrayLike,
    Codes,
    Floats,
    Mask,
    Precision,
    as_numbers,
    narrowest,
    refuse_unlabelled,
    round_to,
)
from demur.inputs.classes import true_codes
from demur.inputs.copies import refuse_copies
from demur.inputs.factorize import factorize
from demur.inputs.labels import MISSING, Labels
from demur.inputs.outputs import ModelOutputs, OutputFormat
from demur.inputs.strata import ONE_GROUP, REST, Strata, StratumName
from demur.selection.calibration_set import CalibrationSet
from demur.selection.psp import Buckets
from demur.selection.scoring import log_odds, uses_log_odds
from demur.selection.weighting import Weights, counting_chances
from demur.shift.check import ShiftCheck
from demur.shift.harm import LabelledRows, Signals

ANOMALY_NAMES = Labels(["normal", "anomaly"])
_ONE_LABEL = Labels([REST])


@dataclass(frozen=True)
class Positives:
    """Which rows are sought, and how outputs become one score that is higher for those.

    Attributes:
        names: What the other rows are called, and then the positive ones.
        classes: The labels that the truth had, of which `positive` is the code.
        above: In place of a class, the number that a positive row's truth exceeds.
    """

    names: Labels
    classes: Labels
    positive: int
    above: float | None = None
    reverse: bool = False

    @classmethod
    def of_class(cls, y: ArrayLike, positive: Hashable, reverse: bool) -> Positives:
        classes = Labels.found_in(factorize(y, "y")[1])
        if (code := classes.code(positive)) < 0:
            hint = "Name the class to flag with {}. To flag a number above some value, use {}."
            raise InputError.about(
                "y",
                f"has no row of the class {positive!r}, but {some(classes.values)}.",
                message(hint, option("positive"), option("above")),
            )
        own = classes.values[code]
        names = [classes.values[1 - code], own] if len(classes) == 2 else [f"not {own}", str(own)]
        return cls(Labels(names), classes, code, None, bool(reverse))

    @classmethod
    def of_numbers(cls, above: float, reverse: bool) -> Positives:
        if not np.isfinite(value := float(as_numbers([above], "above", 1)[0])):
            raise InputError.about("above", f"must be a finite number, not {above!r}.")
        names = Labels([f"at most {value:.12g}", f"above {value:.12g}"])
        return cls(names, names, 1, value, bool(reverse))

    @classmethod
    def of_anomalies(cls, reverse: bool) -> Positives:
        return cls(ANOMALY_NAMES, Labels(()), 1, None, bool(reverse))

    @property
    def name(self) -> Hashable:
        return self.names.values[1]

    @property
    def is_class(self) -> bool:
        return bool(self.classes) and self.above is None

    def truth(self, outputs: ModelOutputs, y: ArrayLike) -> Codes:
        """Return each row's code in `classes`, which is negative for a new one."""
        outputs.check_order(y=y)
        if self.above is not None:
            refuse_unlabelled(np.isnan(values := outputs.true_values(y)), "has no true value")
            return (values > self.above).astype(np.int32)
        known = self.classes or Labels([0, 1, *ANOMALY_NAMES.values])
        truth, unknown = true_codes(y, known, len(outputs))
        if unknown and (not self.classes or (truth < 0).all()):
            problem = f"holds {some(unknown)}, but the classes are {some(known.values)}."
            raise InputError.about("y", problem)
        return truth if self.classes else truth % 2

    def score(self, outputs: ModelOutputs) -> Floats:
        """Return a float64 a row, NaN where there is none, in which ties hold across precisions."""
        form, score = outputs.format, np.empty(len(outputs))
        column = (
            max(0, form.classes.code(self.classes.values[self.positive])) if form.classes else 0
        )

        def fill(rows: slice) -> None:
            if uses_log_odds(form):
                logits = outputs.matrix.block(rows, np.float32)
                score[rows] = log_odds(logits, np.full(len(logits), column, np.int32))
            else:
                score[rows] = outputs.matrix.block(rows)[:, column]

        map_blocks(fill, len(outputs), form.width)
        if (predicted := outputs.inputs.get("predicted")) is not None:
            said = self.classes.encode(predicted, "predicted", len(outputs))
            if outputs.is_holdout and (said < 0).all():
                problem = f"has none of the true labels, {some(self.classes.values)}."
                raise InputError.about("predicted", problem, "Give both in the same form.")
            score = np.where(
                said == MISSING, np.nan, np.where(said == self.positive, score, -score)
            )
        return round_to(-score if self.reverse else score, compared_in(outputs))


def compared_in(outputs: ModelOutputs) -> Precision:
    """Log-odds are always worked out from float32, so that tied logits stay tied."""
    own = outputs.precision
    return narrowest(own, "float32") if uses_log_odds(outputs.format) else own


@dataclass(frozen=True)
class FlagBlock:
    """Some rows of a batch. `unseen` counts those in segments that the hold-out lacks."""

    score: Floats
    stratum: Codes
    unseen: Counter[StratumName]
    precision: Precision
    bucket: Codes | None = None

    @property
    def nbytes(self) -> int:
        return 16 * len(self.score)


@dataclass(frozen=True)
class FlagHoldOut:
    """The calibration rows, less the `set_aside` that have no score. Each segment is a stratum.

    Attributes:
        weight: The chance that each row counts.
        weighs_positives: Whether that may differ among the positive rows. If not, recall uses all.
    """

    format: OutputFormat
    strata: Strata
    positives: Positives
    seed: int
    set_aside: int
    score: Floats
    is_positive: Mask
    stratum: Codes
    weight: Floats | None = None
    weighs_positives: bool = False

    @classmethod
    def of(
        cls,
        outputs: ModelOutputs,
        y: ArrayLike | None,
        positives: Positives,
        weights: Weights | None = None,
        max_weight: float | None = None,
        seed: int = 0,
    ) -> FlagHoldOut:
        """With no truth `y`, every row is normal."""
        outputs.check_order(weights=weights)
        truth = np.zeros(len(outputs), np.int32) if y is None else positives.truth(outputs, y)
        weight = counting_chances(weights, truth, positives.classes, max_weight)
        strata, stratum = Strata.of(ONE_GROUP, outputs.inputs.get("segments"), len(outputs))
        if not (kept := ~np.isnan(score := positives.score(outputs))).any():
            raise InputError("No hold-out row has a score.")
        refuse_copies(np.sort(score[kept]))
        return cls(
            outputs.format,
            strata,
            positives,
            seed,
            set_aside=int((~kept).sum()),
            score=score[kept],
            is_positive=(truth == positives.positive)[kept],
            stratum=stratum[kept],
            weight=None if weight is None else weight[kept],
            weighs_positives=max_weight is not None,
        )

    @property
    def is_all_normal(self) -> bool:
        return not self.positives.classes

    @property
    def score_name(self) -> str:
        name = "log-odds" if uses_log_odds(self.format) else "score"
        name = f"signed {name}" if "predicted" in self.format.inputs else name
        return f"negated {name}" if self.positives.reverse else name

    def place(self, outputs: ModelOutputs) -> FlagBlock:
        score, segments = self.positives.score(outputs), outputs.inputs.get("segments")
        label = np.zeros(len(score), np.int32)
        stratum, unseen = self.strata.place(label, _ONE_LABEL, segments, ~np.isnan(score))
        return FlagBlock(score, stratum, unseen, compared_in(outputs))

    def calibration_set(self, precision: Precision = "float64") -> CalibrationSet:
        """Return the rows, each of which errs if it would be a false flag."""
        rows = round_to(self.score, precision), ~self.is_positive, self.stratum
        return CalibrationSet(*rows, len(self.strata), self.weight, self.seed)

    @cached_property
    def counted_positives(self) -> Mask:
        """The rows that are a sample of a batch's positives."""
        counted = self.calibration_set().counted if self.weighs_positives else True
        return self.is_positive & counted

    @cached_property
    def _made(self) -> dict[tuple[type, Precision], Any]:
        return {}  # two threads may both make an entry, to no harm

    def buckets(self, precision: Precision) -> Buckets:
        if (key := (Buckets, precision)) not in self._made:
            self._made[key] = Buckets(self.calibration_set(precision))
        return cast(Buckets, self._made[key])

    def shift_check(self, precision: Precision) -> ShiftCheck:
        if (key := (ShiftCheck, precision)) not in self._made:
            signals = Signals([round_to(self.score, precision)], self.stratum)
            rows = LabelledRows(signals, truth=self.is_positive)
            self._made[key] = ScoreShiftCheck.of(self.strata, ["scores"], rows, None, self.weight)
        return cast(ShiftCheck, self._made[key])

    @cached_property
    def fingerprint(self) -> str:
        rows = self.score, self.stratum, self.is_positive, self.calibration_set().counted
        return hashlib.sha256(b"".join(map(bytes, rows))).hexdigest()


def read_outputs(
    scores: ArrayLike, classes: ArrayLike | None, logits: bool, positives: Positives, **inputs: Any
) -> ModelOutputs:
    """Read a hold-out's one score a row, or its score for each class."""
    outputs = ModelOutputs.of_numbers(scores, cast(Any, inputs), "scores")
    has_classes = positives.is_class
    if inputs.get("predicted") is not None and not (has_classes and outputs.matrix.width == 1):
        raise InputError.about("predicted", "goes with one confidence a row, and a class to flag.")
    if outputs.matrix.width == 1:
        return replace(outputs, format=replace(outputs.format, logits=False))
    if not has_classes:
        raise InputError.about("scores", f"must be one number a row, not {outputs.matrix.width:,}.")
    outputs = ModelOutputs.of_classifier(scores, None, classes, cast(Any, inputs), logits)
    own, name = outputs.format.classes, positives.classes.values[positives.positive]
    if own.code(name) < 0:
        hint = message("Pass just its column, or each column's label as {}.", option("classes"))
        problem = f"has no column for the class {name!r}, but {some(own.values)}."
        raise InputError.about("scores", problem, hint)
    return outputs
