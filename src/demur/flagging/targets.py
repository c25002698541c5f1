"""What a user asks for, and the cut-offs that need no batch."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.ranks import conformal_ranks, rows_needed
from demur.base.wording import message, option
from demur.flagging.holdout import FlagHoldOut
from demur.inputs.arrays import Floats, Integers
from demur.inputs.factorize import tally
from demur.inputs.sorted_scores import SortedScores
from demur.protocol.guarantee import Claim, Guarantee
from demur.selection.cutoffs import failure_per_stratum, find_cutoffs


@dataclass(frozen=True)
class Targets:
    """At least one of `precision` and `recall`. With no `confidence`, they hold on average."""

    precision: Fraction | None
    recall: Fraction | None
    confidence: Fraction | None = None

    @classmethod
    def of(
        cls,
        holdout: FlagHoldOut,
        precision: Level | None,
        recall: Level | None,
        confidence: Level | None = None,
    ) -> Targets:
        if precision is None and recall is None:
            problem = "Give a target: {}, {} or both."
            raise InputError(message(problem, option("precision"), option("recall")))
        given = {"precision": precision, "recall": recall, "confidence": confidence}
        for name in ("recall", "confidence") if holdout.is_all_normal else ():
            if given[name] is not None:
                problem = "needs labelled anomalies, and this hold-out has only normal rows."
                hint = message("Flag each batch whole, by {} alone.", option("precision"))
                raise InputError.about(name, problem, hint)
        return cls(*(None if own is None else exact_level(own, key) for key, own in given.items()))

    @property
    def confidence_of_each(self) -> Fraction | None:
        """Two targets share the chance of failure equally."""
        if self.confidence and self.precision and self.recall:
            return (1 + self.confidence) / 2
        return self.confidence

    def guarantee(self, holdout: FlagHoldOut) -> Guarantee:
        claim: Claim = "flagged" if self.precision else "cleared"
        if holdout.is_all_normal:
            claim = "anomalies"
        elif self.precision and self.recall:
            claim = "flagged and cleared"
        return Guarantee(
            claim,
            [1 - level for level in (self.precision, self.recall) if level],
            holdout.strata,
            self.confidence,
            "hold-out" if holdout.weight is None else "weights",
            positive=holdout.positives.name,
        )


def flag_cutoffs(holdout: FlagHoldOut, targets: Targets) -> Floats:
    """Return the score above which each stratum of a rule flags for its precision."""
    if not (targets.precision and targets.confidence_of_each):
        return np.full(len(holdout.strata), np.inf)
    levels = holdout.strata.repeat([1 - targets.precision])
    return find_cutoffs(holdout.calibration_set(), levels, targets.confidence_of_each)


class RecallRanks:
    """Recall is coverage of the positive rows, so its cut-off is a conformal rank among them.

    A stratum clears the rows that score under the `ranks`-th highest of its `sizes` positives.
    """

    def __init__(self, holdout: FlagHoldOut, recall: Fraction, confidence: Fraction | None) -> None:
        self._holdout, alpha, risk = holdout, 1 - recall, None
        self.sizes: Integers = tally(
            holdout.stratum[holdout.counted_positives], len(holdout.strata)
        )
        if confidence is not None:
            alphas = np.full(len(self.sizes), float(alpha))
            risk = Fraction(failure_per_stratum(self.sizes, alphas, confidence))
        self.ranks = conformal_ranks(self.sizes, alpha, risk)
        #: The fewest positives with which a stratum clears anything.
        self.needed = rows_needed(alpha, risk)

    def cutoffs(self) -> Floats:
        holdout, own = self._holdout, self._holdout.counted_positives
        scores = SortedScores.of(holdout.score[own], holdout.stratum[own], len(self.sizes))
        return scores.at_ranks(self.sizes + 1 - self.ranks)


def clear_cutoffs(holdout: FlagHoldOut, targets: Targets) -> Floats:
    """Return the score under which each stratum clears for its recall."""
    if targets.recall is None:
        return np.full(len(holdout.strata), -np.inf)
    return RecallRanks(holdout, targets.recall, targets.confidence_of_each).cutoffs()
