"""Do decisions, sets or intervals still keep their promise on newly labelled rows?"""

from collections.abc import Callable
from typing import Any, Unpack, cast

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.public import named_keywords
from demur.conformal.calibration import Thresholds
from demur.conformal.predictor import Conformal
from demur.drift.comparisons import (
    against_alpha,
    against_alpha_and_holdout,
    against_rank,
    refuse_given,
    unplaced,
)
from demur.drift.findings import (
    CheckRecord,
    CheckResult,
    ErrorCounts,
    ErrorsByStratum,
    records_with_conditions,
)
from demur.drift.flags import check_flags
from demur.drift.wrappers import FittedWrapper, outputs_on
from demur.flagging.flagger import Flagger
from demur.flagging.rule import FlagRule
from demur.inputs.arrays import Array, ArrayLike, Floats, Integers, Mask, as_numbers
from demur.inputs.copies import refuse_reuse
from demur.inputs.factorize import tally
from demur.inputs.outputs import ModelOutputs, RowInputs
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Alpha
from demur.intervals.predictor import IntervalPredictor
from demur.metrics import covered
from demur.selection.calibration_set import CalibrationSet, per_level
from demur.selection.cascade.answers import Costly, Outputs
from demur.selection.cascade.cascade import Cascade
from demur.selection.decisions import Selection
from demur.selection.rule import Rule
from demur.selection.selector import Selector
from demur.selection.whole_batch import WholeBatch
from demur.sets import SetPredictor

Checkable = Selector | Rule | SetPredictor | IntervalPredictor


def checkable(calibrated: object) -> Checkable:
    if not isinstance(calibrated, Checkable):
        raise InputError(
            "Pass a Selector, Rule, SetPredictor or IntervalPredictor, or one of demur's "
            "estimators, not a "
            f"{type(calibrated).__name__}. demur.load opens a saved one."
        )
    return calibrated


@named_keywords
def check(
    calibrated: Checkable | Cascade | Flagger | FlagRule | FittedWrapper,
    outputs: Outputs,
    y: ArrayLike | None = None,
    alpha: Alpha | None = None,
    *,
    correct: ArrayLike | None = None,
    confidence: Level | None = None,
    significance: Level = 0.01,
    costly: Costly | None = None,
    precision: Level | None = None,
    recall: Level | None = None,
    **inputs: Unpack[RowInputs],
) -> CheckResult:
    """Test a promise on a fresh random sample of labelled rows, overall and by group and segment.

    If the new rows are exchangeable with the hold-out, the check fails with probability at most
    `significance`, over both. For a rule, or with `confidence`, it tests the true error itself, and
    fails with at most that probability if that is within alpha. Checking again and again adds up
    false alarms: for that, use a `Monitor`.

    Args:
        calibrated: A Selector, Rule, Cascade, Flagger, FlagRule, SetPredictor or IntervalPredictor.
            Or a fitted estimator that has a hold-out, as the cross, bootstrap and full methods do
            not. If its `fit` had `groups`, give one random row of each new group.
        outputs: Shape (rows, classes) or (rows,). The model's outputs, in the hold-out's form. For
            an estimator, X.
        y: Shape (rows,). Their true labels.
        alpha: The level in use. A rule has its own, and an estimator's is the default.
        correct: Shape (rows,). For decisions, in place of `y`, whether each prediction is right.
        confidence: The one in use, if any, for sets and intervals.
        significance: The chance of a false alarm.
        costly: For a Cascade, whose `outputs` are the cheap model's, as in `Cascade.decide`.
        precision, recall: For a Flagger, the targets in use.
        segments: Shape (rows,). Each row's segment, if the hold-out had them.
        conditions: Shape (rows, columns). Each row's conditions, if the hold-out had them.
        extra: Shape (rows, columns). The extra numbers, if the hold-out had them.
        predicted: Shape (rows,). The model's labels, if the hold-out had them.
        documents: Shape (rows,). Each row's document, if the hold-out had them.
        scale: Shape (rows,). Each row's expected error, if the hold-out had them.
        weights: Shape (rows,). Each row's density ratio, if the hold-out had them.

    Returns:
        The result, which is true if it `passed`, and has `to_dict()`. Each of its `records` is one
            test, with its `name`, `rows`, `errors`, `alpha`, `p_value` and `passed`. The p-values
            allow for the number of tests.

    Raises:
        InputError: If the rows are not in the hold-out's form, or are its own.

    Examples:
        >>> import demur
        >>> predictor = demur.IntervalPredictor([0] * 99, range(99))
        >>> demur.check(predictor, [0] * 50, [500] * 50, alpha=0.1).passed
        False
    """
    level = float(exact_level(significance, "significance"))
    if isinstance(estimator := calibrated, FittedWrapper):
        calibrated, alpha = estimator._calibrated(), estimator.alpha if alpha is None else alpha
        outputs, inputs = outputs_on(estimator, outputs, inputs, {"y": y, "correct": correct})
    not_always = {"alpha": alpha, "correct": correct, "confidence": confidence}
    if isinstance(calibrated, Flagger | FlagRule):
        refuse_given({**not_always, "costly": costly}, "is not for flags.")
        if y is None:
            raise InputError("Flags are checked on the truth, y.")
        new = calibrated.format.read(outputs, inputs)
        return check_flags(calibrated, new, y, precision, recall, level)
    refuse_given({"precision": precision, "recall": recall}, "is only for a flagger.")
    if isinstance(calibrated, Cascade):
        if costly is None:
            raise InputError.about("costly", "is needed to check a cascade: that model's outputs.")
        refuse_given({**not_always, **inputs, "segments": None}, "is not for a cascade.")
        routed, new = calibrated.merged(outputs, costly, None, inputs.get("segments"), y)
        return _check_decisions(
            calibrated.procedure(routed.traffic, allow_shift=True), new, y, None, level
        )
    refuse_given({"costly": costly}, "is only for a cascade.")
    calibrated = checkable(calibrated)
    if isinstance(calibrated, Rule):
        refuse_given({"alpha": alpha}, "is not for a rule, which keeps its own.")
    elif alpha is None:
        raise InputError.about("alpha", "is needed: the level that is in use.")
    new = calibrated.format.read(outputs, inputs)
    if isinstance(calibrated, SetPredictor | IntervalPredictor):
        procedure = calibrated.at(cast(Alpha, alpha), confidence)
        records, notes = _coverage_records(
            calibrated, procedure, new, only_truth(y, correct), level
        )
        return CheckResult(records, level, "row", "missed", notes)
    refuse_given({"confidence": confidence}, "is only for sets and intervals.")
    if isinstance(calibrated, Rule):
        return _check_decisions(calibrated.procedure, new, y, correct, level)
    psp = WholeBatch(calibrated.holdout, cast(Alpha, alpha))
    return _check_decisions(psp, new, y, correct, level)


def only_truth(y: ArrayLike | None, correct: ArrayLike | None) -> ArrayLike:
    if y is None or correct is not None:
        raise InputError("Sets and intervals are checked on the truth, y, and not on marks.")
    return y


def _check_decisions(
    procedure: Selection[Any],
    outputs: ModelOutputs,
    y: ArrayLike | None,
    correct: ArrayLike | None,
    significance: float,
) -> CheckResult:
    holdout, (counts, block) = procedure.holdout, procedure.count(outputs)
    accepted, placed = procedure.apply(block, counts).accepted, holdout.place(outputs)
    new, stratum, alphas = placed.rows, placed.stratum, per_level(procedure.levels)
    wrong = placed.wrong(outputs, y, correct)
    accepted = accepted if placed.documents is None else accepted[placed.documents.first]
    rows, errors = (tally(stratum[own], len(alphas)) for own in (accepted, accepted & wrong))
    tested = tally(stratum[stratum >= 0], len(alphas)) > 0
    held = holdout.calibration_set(new.precision)
    refuse_reuse(held.score, new.score)
    too_many = against_alpha(rows, errors, alphas)
    p_value: Callable[[Integers], float] = too_many.p_value
    if procedure.guarantee.confidence is None:
        labelled = CalibrationSet(new.score, wrong, stratum, held.strata)
        p_value = against_alpha_and_holdout(too_many, held, labelled, alphas)
    notes = [
        *filter(None, [procedure.judge(counts, allow_shift=True)]),
        *unplaced(stratum >= 0, outputs.format.unit),
    ]
    found = ErrorsByStratum(holdout.strata, rows, errors, alphas, p_value, tested)
    counted = f"accepted {outputs.format.unit}"
    return CheckResult([*found.records(significance)], significance, counted, "wrong", notes)


def _coverage_records(
    predictor: SetPredictor | IntervalPredictor,
    procedure: Conformal[Any],
    outputs: ModelOutputs,
    y: ArrayLike,
    significance: float,
) -> tuple[list[CheckRecord], list[str]]:
    (counts, result), calibration = procedure.count(outputs), predictor.calibration
    strata, (scores, stratum) = calibration.strata, predictor.true_scores(outputs, y)
    refuse_reuse(calibration.scores.values, scores)
    if by_tail := len(stratum) > len(result):
        values = as_numbers(y, "y")
        missed = np.concatenate([values < result.lower, values > result.upper])
    else:
        missed = ~covered(y, result)
    known = (stratum >= 0) & (stratum < len(strata))
    alphas = per_level(strata.repeat(procedure.thresholds.levels))

    def among(new: Mask, held: Mask | None = None) -> ErrorsByStratum:
        rows, errors = (tally(stratum[own], len(strata)) for own in (new, new & missed))
        if procedure.thresholds.confidence is None:
            test = _against_random_threshold(procedure.thresholds, held, rows, errors, alphas)
        else:
            test = against_alpha(rows, errors, alphas)
        return ErrorsByStratum(strata, rows, errors, alphas, test.p_value, rows > 0, by_tail)

    shift = procedure.summarise(counts, allow_shift=True).shift
    notes = [*filter(None, [shift]), *unplaced(known[: len(result)])]
    if calibration.is_weighted:
        notes.append("With weights the test is approximate: it uses the effective sample size.")
    if (conditions := calibration.conditions) is None:
        return [*among(known).records(significance)], notes
    notes.append("With conditions the test is approximate, and only 0/1 ones are tested singly.")
    given = np.tile(conditions.read(outputs), (1 + by_tail, 1))
    sides = {
        f"{name} = {side}": among(known & (given[:, at] == side), conditions.values[:, at] == side)
        for at, name in conditions.groups.items()
        for side in (1, 0)
    }
    return [*records_with_conditions(among(known), sides, significance)], notes


def _against_random_threshold(
    thresholds: Thresholds, held: Mask | None, rows: Integers, errors: Integers, alphas: Floats
) -> ErrorCounts:
    """With `held`, the hold-out's size counts only those of its rows."""
    calibration = thresholds.calibration
    if calibration.mass is None and held is None:
        sizes: Array = calibration.scores.sizes
        ranks: Array = thresholds.ranks[:-1].ravel()
    else:
        sizes = _effective_sizes(calibration.scores, calibration.mass, held)
        ranks = (1 - alphas) * (sizes + 1)
    return against_rank(rows, errors, sizes, ranks)


def _effective_sizes(scores: SortedScores, mass: Floats | None, held: Mask | None) -> Floats:
    stratum, strata = scores.stratum, len(scores.sizes)
    weights = np.ones(len(stratum)) if held is None else held * 1.0
    if mass is not None:
        weights *= np.where(np.diff(stratum, prepend=-1) > 0, mass, np.diff(mass, prepend=0))
    total, squares = np.bincount(stratum, weights, strata), np.bincount(stratum, weights**2, strata)
    return np.asarray(total**2 / np.maximum(squares, np.finfo(float).tiny))
