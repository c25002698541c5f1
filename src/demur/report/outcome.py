"""What plots and the page need of decisions, whichever way they were made."""

from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.inputs.arrays import Floats, Mask
from demur.inputs.strata import group_title, segment_title
from demur.planning.forecast import share_accepted
from demur.protocol.guarantee import Guarantee
from demur.selection.decisions import Decisions, Selection
from demur.selection.fixed_cutoffs import FixedCutoffs
from demur.selection.holdout import HoldOut
from demur.selection.psp import StepUp
from demur.selection.rule import Rule
from demur.selection.summary import DecisionSummary
from demur.selection.whole_batch import WholeBatch
lazy from demur.pipeline.running import FileResult

#: Decisions, a rule, or the result of `decide_file`, `rule_file` or `apply_file`.
type DecisionResult = Decisions | Rule | FileResult | Outcome


@dataclass(frozen=True)
class Outcome:
    """PSP's has a `step_up`, and a rule's has none."""

    procedure: Selection[Any]
    summary: DecisionSummary
    step_up: StepUp | None = None

    @classmethod
    def of(cls, result: Any) -> Outcome:
        if isinstance(result, Outcome):
            return result
        if isinstance(result, Decisions):
            return cls(result.procedure, result.summary, result.step_up)
        if isinstance(rule := getattr(result, "calibrated", result), Rule):
            return cls(rule.procedure, rule.summary if result.summary is rule else result.summary)
        batch = getattr(result, "batch", None)
        if batch and isinstance(psp := batch.job.procedure, WholeBatch):
            return cls(psp, result.summary, psp.step_up(batch.job.counts))
        if batch and isinstance(batch.job.procedure, FixedCutoffs):  # a cascade's
            return cls(batch.job.procedure, result.summary)
        problem = "Pass the result of decide() or of decide_file(), or a Rule, not a "
        raise InputError(f"{problem}{type(result).__name__}.")

    @property
    def holdout(self) -> HoldOut:
        return self.procedure.holdout

    @property
    def guarantee(self) -> Guarantee:
        return self.procedure.guarantee

    @cached_property
    def cutoffs(self) -> Floats:
        """The score above which each stratum accepts."""
        named = {(record.group, record.segment): record.cutoff for record in self.summary}
        strata = self.holdout.strata
        return np.array([named.get(strata.name(each), np.inf) for each in range(len(strata))])

    @cached_property
    def passing(self) -> Mask:
        """Which hold-out rows the same cut-offs would accept."""
        if self.step_up is not None:  # it knows the precision that scores were compared in
            return np.asarray(self.step_up.accepts[self.step_up.buckets.of_holdout])
        return np.asarray(self.holdout.score > self.cutoffs[self.holdout.stratum])

    def shares_at(self, alphas: Floats) -> Floats:
        """Return the share that each alpha would accept, were it the level of every group."""
        if self.step_up is None:
            every = ([Fraction(alpha)] * len(self.holdout.strata) for alpha in alphas)
            rows, confidence = self.holdout.calibration_set(), self.guarantee.confidence
            return np.array([share_accepted(rows, each, confidence) for each in every])
        lowest, counts = self.step_up.q_values, self.step_up.counts
        return np.array([counts[lowest <= alpha].sum() / max(counts.sum(), 1) for alpha in alphas])

    def title(self, group: Hashable, segment: Hashable) -> str:
        strata = self.holdout.strata
        named = [group_title(group)] if strata.is_grouped else []
        named += [segment_title(segment)] if len(strata.segments) > 1 else []
        return " in ".join(named) or "all"
