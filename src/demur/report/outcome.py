"""What plots and the page need of decisions, whichever way they were made."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.inputs.arrays import Floats, Mask
from demur.inputs.strata import REST
from demur.selection import Decisions, DecisionSummary, Rule, Selector
from demur.selection.buckets import Buckets
from demur.selection.holdout import HoldOut
from demur.selection.planning_forecast import share_accepted
from demur.selection.step_up import StepUp


@dataclass(frozen=True)
class Outcome:
    """PSP's has a `step_up`, and a rule's a `rule`. A rule's `Decisions` have neither."""

    holdout: HoldOut
    summary: DecisionSummary
    step_up: StepUp | None = None
    rule: Rule | None = None

    @classmethod
    def of(cls, result: Any) -> "Outcome":
        if isinstance(result, Outcome):
            return result
        if isinstance(result, Decisions):
            return cls(result.holdout, result.summary, result.step_up)
        made = getattr(result, "calibrated", result)  # the result of a job on tables has one
        if isinstance(made, Rule):
            summary = made.summary if result.summary is made else result.summary
            return cls(made.holdout, summary, rule=made)
        if isinstance(made, Selector) and made is not result:
            counts, settings = result.batch.job.counts, result.batch.job.settings
            levels = made.holdout.layout.groups.levels(settings["alpha"])
            buckets = Buckets(made.holdout, counts.precision)
            step_up = StepUp(buckets, counts.buckets, levels, settings["guard"], counts.withheld)
            return cls(made.holdout, result.summary, step_up)
        raise InputError(
            f"Pass the result of decide() or of decide_file(), or a Rule, not a "
            f"{type(result).__name__}."
        )

    @property
    def levels(self) -> Sequence[Fraction]:
        if self.step_up is not None:
            return self.step_up.levels
        if self.rule is None:
            raise InputError("These decisions are a rule's. Pass the rule itself.")
        return self.rule.terms.levels

    @property
    def confidence(self) -> Fraction | None:
        return None if self.rule is None else self.rule.terms.confidence

    @cached_property
    def cutoffs(self) -> Floats:
        """The score above which each cell accepts."""
        layout = self.holdout.layout
        named = {(record.group, record.segment): record.cutoff for record in self.summary}
        return np.array([named.get(layout.name(cell), np.inf) for cell in range(len(layout))])

    @cached_property
    def passing(self) -> Mask:
        """Which hold-out rows the same cut-offs would accept."""
        if self.step_up is not None:  # it knows the precision that scores were compared in
            return np.asarray(self.step_up.accepts[self.step_up.buckets.of_holdout])
        return np.asarray(self.holdout.score > self.cutoffs[self.holdout.cell])

    def shares_at(self, alphas: Floats) -> Floats:
        """Return the share that each alpha would accept, were it the level of every group."""
        if self.step_up is None:
            every = ([Fraction(alpha)] * len(self.levels) for alpha in alphas)
            return np.array([share_accepted(self.holdout, each, self.confidence) for each in every])
        lowest, counts = self.step_up.q_values, self.step_up.counts
        rows = max(int(counts.sum()), 1)
        return np.array([counts[lowest <= alpha].sum() / rows for alpha in alphas])

    def cell_name(self, group: Hashable, segment: Hashable) -> str:
        layout = self.holdout.layout
        parts = ["the rest" if group == REST else str(group)] * (len(layout.groups) > 1)
        parts += ["(blank)" if segment is None else str(segment)] * (len(layout.segments) > 1)
        return " in ".join(parts) or "all"
