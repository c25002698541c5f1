"""What a result promises, as a record and as a sentence. Every promise is worded here."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Literal

from demur.base.text import counted, percent, some
from demur.inputs.strata import Strata

MOST_LEVELS_SHOWN = 5

Claim = Literal[
    "accepted", "abstained", "sets", "intervals", "boxes", "quantiles", "loss", "all", "share",
    "each", "pool", "recall", "probabilities", "flagged", "cleared", "flagged and cleared",
    "anomalies",
]  # fmt: skip
Basis = Literal[
    "hold-out", "weights", "class weights", "estimated shares", "training rows",
    "grid", "worst case", "uneven folds", "backtest", "any forecasts",
    "recent errors", "steady stream", "any sequence", "audit", "second opinions",
]  # fmt: skip
Unit = Literal["row", "document", "source", "group", "row of a group"]

_CLAIMS: dict[Claim, str] = {
    "sets": "at least {least} of the sets hold the true label",
    "intervals": "at least {least} of the intervals hold the true value",
    "boxes": "at least {least} of the boxes hold all of their true values",
    "quantiles": "at least a share q of the true values are at most their q-quantile",
    "all": "at least {least} of the sets hold all of their row's true labels",
    "share": "a set holds at least {least} of its row's true labels",
    "each": "each class is in at least {least} of the sets of the rows that have it",
}
_TRAINED = (
    "On average over training rows and batches, {claim}, provided that the batch is drawn like the "
    "training rows."
)
_COVERAGE: dict[Basis, str] = {
    "hold-out": "{sense}, {claim}, provided that {alike} the hold-out.",
    "weights": "{sense}, {claim}, provided that the weights are the true ratio of the batch's "
    "density to the hold-out's.",
    "class weights": "{sense}, {claim}, provided that only the shares of the classes have changed, "
    "and by the weights given.",
    "training rows": _TRAINED + "{each}",
    "grid": _TRAINED
    + " The bounds were searched on a grid, which can miss a narrow or distant part.",
    "worst case": _TRAINED + " That is the worst case: about {usual} is usual.",
    "uneven folds": "Coverage near {usual} is usual, but none is proven: the folds are not equal "
    "parts drawn without regard to the data.",
    "recent errors": "About {usual} of the intervals hold the true value, if the model's errors "
    "stay as they have lately been. That is no guarantee.",
    "backtest": "About {usual} of the intervals hold the true value at each horizon, if errors, "
    "relative to each series' recent ones, stay as in the backtest. That is no guarantee: time "
    "series can change.",
    "any forecasts": "However the series change, the intervals at each horizon miss at most "
    "{alpha} of the actuals that were fed back, plus {rows} as a fixed allowance, plus the most "
    "rows that have awaited an actual at once. Nothing is promised of any one series or time.",
    "steady stream": "If the data does not drift, on average at least {usual} of the {noun} hold "
    "the truth. Drift among the recent rows can lower that.",
    "any sequence": "However the data drifts, the {noun} miss at most {alpha} of the labelled "
    "rows, plus {rows}, plus the most that have awaited a label at once. Nothing is promised of "
    "any one row.",
}
_WEIGHTED: dict[Basis, str] = {
    "weights": "if the weights are the true ratio of the batch's density to the hold-out's, and no "
    "accepted row's is above the bound",
    "class weights": "if only the shares of the classes differ from the hold-out's, and by as much "
    "as was given",
    "estimated shares": "if only the shares of the classes differ from the hold-out's",
}
_ESTIMATED = " That is only approximate, since the shares were estimated from the batch."

_CALIBRATED = (
    "Take upper where a row is of the class, and lower where it is not. Over hold-outs and rows, "
    "of those given any value p, a share p are of the class{where}, provided that the batch is "
    "drawn like the hold-out. Nothing is proven of the merged probability itself."
)
_UNITS: dict[Unit, str] = {
    "row": "",
    "document": " A document is wrong if any of its fields is.",
    "source": " Copies of a row were counted once, so this is about rows from new sources.",
    "group": " Rows came in groups, so this is about a random row of a new group, drawn like those "
    "groups. Large and small groups count alike.",
}
# PSP's proof needs the rows of a batch to be exchangeable with the hold-out's.
_ONE_EACH = " It is proven only for a batch with one row from each."
_SLICE = "These rows were picked from a batch, and the promise is only for the whole of it. "
_DEPENDENT = (
    "Nothing is proven: rows of one group were calibrated on as if they were independent. Fit "
    "again to calibrate by group."
)


@dataclass(frozen=True, repr=False)
class Guarantee:
    """What is promised, where, how surely and on what grounds. It prints as one sentence.

    Attributes:
        claim: What the level bounds. "accepted": the false discovery rate among accepted rows.
            "sets", "intervals", "boxes" and "quantiles": their misses. "abstained": those of the
            abstained rows' sets. "loss": a user's loss. "all", "share" and "each": what
            multi-label sets miss. "pool": a campaign's wrong labels. "recall": the rows of the
            class `positive` that it missed. "probabilities" are calibrated, and have no level.
            "flagged" and "anomalies": the false flags. "cleared": the `positive` rows that are
            cleared. "flagged and cleared": both, with a level each.
        levels: Alpha, as a fraction for each group of classes or tail of an interval.
        strata: The groups and segments in each of which it holds.
        confidence: The share of hold-outs for which it holds, or None if it holds on average.
        basis: What it rests on, such as "hold-out", "weights" or "any sequence".
        slack: How far the proven bound is above alpha: a share, or for a stream a number of rows.
        unit: What was taken as one independent draw: a "row", a "document", a "source" with its
            copies, or one of an estimator's `groups`. With "row of a group", from an old pickle,
            nothing holds.
        conditions: The names of the 0/1 conditions, and those of the others.
        of_slice: Whether it came with a slice of a result. It is then about the whole batch only.

    Examples:
        >>> import demur
        >>> intervals = demur.IntervalPredictor([0] * 99, range(99)).predict([0], alpha=0.1)
        >>> intervals.guarantee.alpha, intervals.guarantee.basis
        (Fraction(1, 10), 'hold-out')
    """

    claim: Claim
    levels: Sequence[Fraction]
    strata: Strata = field(default_factory=Strata, compare=False)
    confidence: Fraction | None = None
    basis: Basis = "hold-out"
    slack: Fraction | int = 0
    unit: Unit = "row"
    positive: Hashable = None
    conditions: tuple[Sequence[Hashable], Sequence[Hashable]] = ((), ())
    of_slice: bool = False

    @property
    def alpha(self) -> Fraction:
        """The share that may be wrong or missed: in both tails together, or the laxest group."""
        return Fraction(
            sum(self.levels) if self.claim == "intervals" else max(self.levels, default=0)
        )

    @property
    def sense(self) -> str:
        sure = self.confidence
        return "on average" if sure is None else f"with {percent(sure)} confidence"

    @property
    def noun(self) -> str:
        """What is accepted or covered."""
        return "document" if self.unit == "document" else "row"

    def __repr__(self) -> str:
        return self.sentence

    @cached_property
    def sentence(self) -> str:
        if self.unit == "row of a group":
            return _DEPENDENT
        by_batch = self.claim in ("accepted", "abstained") and self.confidence is None
        caveat = _ONE_EACH if by_batch and self.unit != self.noun else ""
        return (_SLICE if self.of_slice else "") + self._promise() + _UNITS[self.unit] + caveat

    def _promise(self) -> str:
        if self.claim == "accepted":
            return self._of_decisions()
        if self.claim in ("flagged", "cleared", "flagged and cleared", "anomalies"):
            return self._of_flags()
        if self.claim in ("pool", "recall"):
            return self._of_campaign()
        if self.claim == "abstained":
            return (
                "Each row left for review has a set of labels. Over many hold-outs and batches, at "
                f"least {percent(1 - self.alpha)} of those sets hold the true label, in each group."
            )
        where = ", in each segment" if self.strata.is_segmented else ""
        if self.claim == "probabilities":
            return _CALIBRATED.format(where=where)
        if self.claim == "loss":
            return (
                f"On average over hold-outs and new rows, the loss is at most {float(self.alpha):g}"
                f"{where}, provided that new rows are drawn like the hold-out. Where no setting is "
                "given, do what has no loss."
            )
        return self._of_coverage(where) + self._of_conditions()

    def _of_conditions(self) -> str:
        (groups, features), text = self.conditions, ""
        if groups:
            each = "the condition" if len(groups) == 1 else "each one of the conditions"
            text += f" That also holds among the rows that meet {each} {some(groups)}, and among "
            text += "those that do not."
        if features:
            text += " It still holds if rows are weighted by any linear function of the "
            text += f"{'condition' if len(features) == 1 else 'conditions'} {some(features)} that "
            text += "is never negative, but not at each value."
        return text

    def _of_decisions(self) -> str:
        levels, strata = self.levels, self.strata
        bound = percent(levels[0]) if len(set(levels)) == 1 else "the share alpha (see the table)"
        bound += f" of the accepted {self.noun}s"
        if strata.is_grouped:
            bound += " of each predicted class" if strata.groups.by_class else " of each group"
        if strata.is_segmented:
            bound += " in each segment"
        sampled = f"if the hold-out is a random sample of the same kind of {self.noun}s"
        sampled += " as the batch" if self.confidence is None else ""
        sampled = _WEIGHTED.get(self.basis, sampled)
        if self.confidence is None:
            ending = f", {sampled}; any one batch may land above or below that."
        else:
            ending = f" in the long run, however the {self.noun}s arrive, {sampled}."
        ending += _ESTIMATED if self.basis == "estimated shares" else ""
        return f"{self.sense.capitalize()}, at most {bound} are wrong{ending}"

    def _of_flags(self) -> str:
        first, last = (percent(1 - self.levels[at]) for at in (0, -1))
        precision = f"at least {first} of the flagged rows are {self.positive!r}"
        recall = f"at least {last} of the rows that are {self.positive!r} are flagged"
        claim = {
            "flagged": precision,
            "cleared": recall,
            "flagged and cleared": f"{precision}, and {recall} or left for review",
            "anomalies": f"at least {first} of the flagged rows are anomalies",
        }[self.claim] + (", in each segment" if self.strata.is_segmented else "")
        basis = "the hold-out is a random sample of the same kind of rows"
        if self.claim == "anomalies":
            basis = "the batch's normal rows are drawn like the hold-out"
        elif self.basis == "weights":
            basis = "the weights are the true ratio of new rows' density to the hold-out's"
        if self.confidence is not None:
            ending = f", in the long run, however the rows arrive, if {basis}."
        else:
            ending = f", if {basis}; any one batch may land above or below that"
            ending += "." if self.claim == "cleared" else ", and one with no flags counts as right."
        return f"{self.sense.capitalize()}, {claim}{ending}"

    def _of_campaign(self) -> str:
        levels, strata = self.levels, self.strata
        if self.claim == "recall":
            claim = f"at least {percent(1 - self.alpha)} of the rows that your reviewers would "
            claim += f"have called {self.positive!r} were found"
        else:
            bound = (
                percent(levels[0]) if len(set(levels)) == 1 else "the share alpha (see the table)"
            )
            kind = "class" if strata.groups.by_class else "group"
            labels = (
                f"the labels given as any one {kind}" if strata.is_grouped else "all the labels"
            )
            claim = (
                f"at most {bound} of {labels} differ from what your reviewers would have answered"
            )
        if strata.is_segmented:
            claim += ", in every segment"
        if strata.is_grouped:
            claim += ". A row counts under the label that it had before the audit"
        if self.basis == "second opinions":
            claim += (
                ". An answer here is the majority's, wherever the first differed from the model"
            )
        return f"{self.sense.capitalize()}, {claim}."

    def _of_coverage(self, where: str) -> str:
        levels, groups = self.levels, self.strata.groups
        alpha = self.alpha if levels else Fraction(0)
        claim = _CLAIMS[self.claim].format(least=percent(max(1 - alpha - self.slack, Fraction(0))))
        kind = "class" if groups.by_class else "group"
        by_truth = self.claim == "sets" and self.strata.is_grouped
        if self.claim == "intervals" and len(levels) == 2:
            claim += f" (at most {percent(levels[0])} lie under, and {percent(levels[1])} over)"
        elif by_truth and self.basis != "training rows":
            claim += f", for each true {kind}"
            if len(set(levels)) > 1:
                shown = zip(groups.names.values, levels[:MOST_LEVELS_SHOWN], strict=False)
                parts = ", ".join(f"{percent(1 - level)} for {name!r}" for name, level in shown)
                claim = f"the share of sets that hold the true label is, by true {kind}, at least "
                claim += f"{parts}, …" if len(levels) > MOST_LEVELS_SHOWN else parts
        sense = "On average over hold-outs and batches"
        if self.confidence is not None:
            sense = f"For {percent(self.confidence)} of hold-outs, in the long run"
        alike = f"each {kind} looks the same in the batch as in"
        return _COVERAGE[self.basis].format(
            sense=sense,
            claim=claim + where,
            alike=alike if by_truth else "the batch is drawn like",
            each=" That holds in each group of true classes, at its own level." if by_truth else "",
            noun=self.claim,
            alpha=percent(alpha),
            usual=percent(1 - alpha),
            rows=counted(int(self.slack), "row"),
        )
