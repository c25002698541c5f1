"""What a batch costs in labels: a hold-out that is drawn from it, and the review of the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from demur.base.text import Paragraphs, Table, counted, percent
from demur.base.wording import command, message
from demur.planning.forecast import Acceptance, AcceptanceForecast
lazy from demur.labelling.outlook import outlook

CAMPAIGN_CONFIDENCE = 0.95
CAMPAIGN_TRIALS = 20
# A larger pool is taken to cost in proportion, which overstates its audit.
MOST_POOL_ROWS = 100_000
# A campaign is named as cheaper only by a margin, since both costs are estimates.
CLEARLY_CHEAPER = 0.85


@dataclass(frozen=True)
class Cost:
    """The labels expected in all, by `psp` and by a `rule`, with a hold-out of `labels` rows."""

    labels: int
    psp: int
    rule: int


@dataclass(frozen=True)
class Costs:
    """The `totals` for a batch of `rows`, and the hold-out with the lowest for each method.

    That is None where none costs less than labelling all. `campaign` is what one would ask for.
    """

    rows: int
    totals: Sequence[Cost]
    best_for_psp: int | None
    best_for_rule: int | None
    campaign: int | None

    @classmethod
    def of(cls, rows: int, acceptance: Iterable[Acceptance], campaign: int | None) -> Costs:
        totals = [_cost(rows, each) for each in acceptance if each.labels < rows]

        def best(method: str) -> int | None:
            savers = [each for each in totals if getattr(each, method) < rows]
            return min(savers, key=lambda each: getattr(each, method)).labels if savers else None

        return cls(rows, totals, best("psp"), best("rule"), campaign)

    def paragraphs(self, unit: str, alpha: str) -> Paragraphs:
        batch, of = counted(self.rows, unit), {each.labels: each for each in self.totals}
        if self.best_for_psp is None:
            advice = f"None of these hold-outs would cost less than labelling all {batch}."
        else:
            advice = (
                f"For the batch of {batch}, a hold-out of {self.best_for_psp:,} costs least: "
                f"about {of[self.best_for_psp].psp:,} labels in all, with the review."
            )
        if self.best_for_rule is not None:
            advice += (
                f" For a rule that is {self.best_for_rule:,}, and about "
                f"{of[self.best_for_rule].rule:,} in all."
            )
        rows = [(each.labels, each.psp, each.rule) for each in self.totals]
        table = Table(["hold-out", "labels in all, for one batch", "for a rule"], rows, 0)
        return [advice, *([table] if rows else []), *self._campaign(alpha)]

    def _campaign(self, alpha: str) -> Paragraphs:
        lowest = min((each.psp for each in self.totals), default=self.rows)
        if self.campaign is None or self.campaign > CLEARLY_CHEAPER * lowest:
            return []
        text = (
            f"A campaign would be cheaper, at about {counted(self.campaign, 'label')}. Its promise "
            f"is another: with {percent(CAMPAIGN_CONFIDENCE)} confidence, at most {alpha} "
            "of all the batch's labels are wrong, and not of the accepted ones. It leaves no "
            "hold-out for later batches. "
        )
        return [text + message("{} begins one.", command("campaign_start"))]


def _cost(rows: int, each: Acceptance) -> Cost:
    rest = rows - each.labels
    return Cost(each.labels, *(rows - round(rest * one.mean) for one in (each.psp, each.rule)))


def until_dearer(rows: int, acceptance: Iterable[Acceptance]) -> Iterator[Acceptance]:
    """Go through ever larger hold-outs, until the total has twice been over its lowest."""
    totals = []
    for each in acceptance:
        yield each
        cost = _cost(rows, each)
        totals.append([cost.psp, cost.rule])
        if (np.min(totals[-2:], axis=0) > np.min(totals, axis=0)).all():
            return


def campaign_cost(forecast: AcceptanceForecast, levels: Sequence[Fraction], rows: int) -> int:
    """Return the labels that a campaign expects to need, if it learns nothing more of the rows."""
    size, needed = min(rows, MOST_POOL_ROWS), 0.0
    # Each stratum has an outlook of its own, so fewer trials do for many.
    trials = max(1, CAMPAIGN_TRIALS // len(levels))
    for trial in range(trials):
        risks = forecast.risks(trial, size)
        delta = (1 - CAMPAIGN_CONFIDENCE) / len(risks)
        for stratum, risk in risks.items():
            needed += outlook(risk, int(levels[stratum] * len(risk)), delta).needed
    return round(needed / trials * rows / size)
