"""Do flags still keep their precision and recall on newly labelled rows?"""

from collections.abc import Callable, Hashable
from fractions import Fraction

import numpy as np

from demur.base.levels import Level
from demur.base.ranks import conformal_ranks
from demur.drift.comparisons import (
    against_alpha,
    against_alpha_and_holdout,
    against_rank,
    refuse_given,
    unplaced,
)
from demur.drift.findings import CheckResult, ErrorsByStratum
from demur.flagging.flagger import Flagger
from demur.flagging.holdout import FlagBlock, FlagHoldOut
from demur.flagging.procedures import Flagging, flagging
from demur.flagging.rule import FlagRule
from demur.flagging.targets import RecallRanks, Targets
from demur.inputs.arrays import ArrayLike, Integers, Mask
from demur.inputs.copies import refuse_reuse
from demur.inputs.factorize import tally
from demur.inputs.outputs import ModelOutputs
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Groups, Strata
from demur.selection.calibration_set import CalibrationSet

# Of a hold-out of normal rows, the top share that new normal rows are compared with.
NORMAL_TAIL = Fraction(1, 50)

#: In each segment, the rows that a target is about and their errors; its alpha; and its test.
Test = tuple[Integers, Integers, float, Callable[[Integers], float]]


def check_flags(
    made: Flagger | FlagRule,
    outputs: ModelOutputs,
    y: ArrayLike,
    precision: Level | None,
    recall: Level | None,
    significance: float,
) -> CheckResult:
    holdout = made.holdout
    procedure: Flagging
    if isinstance(made, Flagger):
        procedure = flagging(holdout, Targets.of(holdout, precision, recall))
    else:
        given = {"precision": precision, "recall": recall}
        refuse_given(given, "is not for a rule, which keeps its own.")
        procedure = made.procedure
    counts, block = procedure.count(outputs)
    found, known = procedure.apply(block, counts), block.stratum >= 0
    is_positive = holdout.positives.truth(outputs, y) == holdout.positives.positive
    refuse_reuse(holdout.calibration_set(block.precision).score, block.score)
    tests: dict[tuple[str, str], Test] = {}
    if holdout.is_all_normal:
        tests["normal row", "in the hold-out's top 2%"] = _normal(holdout, block, ~is_positive)
    elif procedure.targets.precision:
        tests["flagged row", "negative"] = _precision(procedure, block, found.flagged, ~is_positive)
    if procedure.targets.recall:
        tests["positive row", "cleared"] = _recall(procedure, block, is_positive, found.cleared)
    rows, errors, alphas, p_values = zip(*tests.values(), strict=True)
    names: dict[Hashable, tuple[str, str]] = {row.split()[0]: (row, error) for row, error in tests}
    strata = Strata(Groups.named(map(str, names)), holdout.strata.segments)

    def p_value(union: Integers) -> float:
        group, segments = strata.split(union)
        return float(p_values[group[0]](segments))

    by_stratum = ErrorsByStratum(
        strata,
        np.column_stack(rows).ravel(),
        np.column_stack(errors).ravel(),
        np.tile(alphas, len(holdout.strata)),
        p_value,
        _by_segment(holdout, block, known).repeat(len(tests)) > 0,
        groups_share_rows=len(tests) > 1,
    )
    notes = [*filter(None, [procedure.judge(counts, allow_shift=True)]), *unplaced(known)]
    row, error = next(iter(tests)) if len(tests) == 1 else ("row", "wrongly flagged or cleared")
    records = [*by_stratum.records(significance)]
    return CheckResult(records, significance, row, error, notes, names)


def _by_segment(holdout: FlagHoldOut, block: FlagBlock, chosen: Mask) -> Integers:
    return tally(block.stratum[chosen & (block.stratum >= 0)], len(holdout.strata))


def _precision(procedure: Flagging, block: FlagBlock, flagged: Mask, is_negative: Mask) -> Test:
    holdout, alpha = procedure.holdout, float(procedure.guarantee.levels[0])
    rows, errors = (_by_segment(holdout, block, own) for own in (flagged, flagged & is_negative))
    too_many = against_alpha(rows, errors, alphas := np.full(len(rows), alpha))
    if procedure.targets.confidence:
        return rows, errors, alpha, too_many.p_value
    held = holdout.calibration_set(block.precision).thinned()
    new = CalibrationSet(block.score, is_negative, block.stratum, held.strata)
    return rows, errors, alpha, against_alpha_and_holdout(too_many, held, new, alphas)


def _recall(procedure: Flagging, block: FlagBlock, is_positive: Mask, cleared: Mask) -> Test:
    holdout, alpha = procedure.holdout, procedure.guarantee.levels[-1]
    rows, errors = (
        _by_segment(holdout, block, own) for own in (is_positive, is_positive & cleared)
    )
    if procedure.targets.confidence:
        test = against_alpha(rows, errors, np.full(len(rows), float(alpha)))
    else:
        ranks = RecallRanks(holdout, 1 - alpha, None)
        test = against_rank(rows, errors, ranks.sizes, ranks.ranks)
    return rows, errors, float(alpha), test.p_value


def _normal(holdout: FlagHoldOut, block: FlagBlock, is_normal: Mask) -> Test:
    """The false discovery rate rests only on normal rows' scoring no higher than they did."""
    held = holdout.calibration_set(block.precision)
    scores = SortedScores.of(held.score, held.stratum, held.strata)
    ranks = conformal_ranks(held.sizes, NORMAL_TAIL)
    is_high = block.score > scores.at_ranks(ranks)[np.maximum(block.stratum, 0)]
    rows, errors = (_by_segment(holdout, block, own) for own in (is_normal, is_normal & is_high))
    return rows, errors, float(NORMAL_TAIL), against_rank(rows, errors, held.sizes, ranks).p_value
