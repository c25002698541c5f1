"""How many labels to get, before getting them."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from fractions import Fraction
from typing import Any, cast

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.laws import binomial
from demur.base.levels import Level, checked_seed, exact_level, whole_number
from demur.base.ranks import rows_needed
from demur.base.text import Paragraphs, Summarised, Table, counted, percent
from demur.inputs.arrays import ArrayLike
from demur.inputs.classes import MAX_CLASSES, given_classes
from demur.inputs.labels import Labels
from demur.inputs.strata import REST, Alpha, By, Groups, Strata, group_title, segment_title
from demur.labelling.limits import MOST_ROWS
from demur.planning.costs import Costs, campaign_cost, until_dearer
from demur.planning.forecast import Acceptance, AcceptanceForecast, Estimate
from demur.selection.cutoffs import failure_per_stratum
from demur.selection.selector import Selector

MOST_LABELS = 1_000_000
MOST_BATCH_ROWS = 10**12
ROUND_SIZES = [digit * 10**power for power in range(1, 6) for digit in (1, 2, 5)]
SIZES_SHOWN = 7


@dataclass(frozen=True)
class Need:
    """The fewest labelled rows of one group and segment with which it can accept anything.

    `share` is the group's share of the pilot's rows.
    """

    group: Hashable
    segment: Hashable
    alpha: float
    psp: int
    rule: int
    share: float | None


@dataclass(frozen=True)
class Allowance:
    """The most errors among a group's `labels` rows with which all of the group is accepted.

    It is None where the rows are too few, however right. That of a rule is approximate.
    """

    labels: int
    psp: int | None
    rule: int | None


@dataclass(frozen=True, repr=False)
class Plan(Summarised):
    """What a number of labels can buy. Print it for a summary.

    Attributes:
        needs: For each `group` and `segment`: its `alpha`, the fewest labels for `psp` and for a
            `rule`, and its `share` of the pilot.
        confidence: That of the rule.
        pilot_rows: The pilot's size, or 0.
        acceptance: With a pilot, for each number of `labels`: the share that `psp` and a `rule`
            accept, each with a `mean` and a range from `low` to `high`.
        allowances: Without one, for each number of `labels` in the strictest group: the errors that
            `psp` and a `rule` bear.
        unit: What one label is for: a "row", or a whole "document".
        costs: With a pilot and a batch: the `totals` for each number of labels, `best_for_psp`,
            `best_for_rule`, and the labels for a `campaign`.

    Examples:
        >>> import demur
        >>> demur.plan(0.02, labels=[500]).allowances
        [Allowance(labels=500, psp=9, rule=5)]
    """

    needs: Sequence[Need]
    confidence: float
    pilot_rows: int
    acceptance: Sequence[Acceptance]
    allowances: Sequence[Allowance]
    unit: str = "row"
    costs: Costs | None = None

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def paragraphs(self) -> Paragraphs:
        note = [] if self.unit == "row" else [f"Each label here is a whole {self.unit}, checked."]
        bought = self._forecast() if self.pilot_rows else self._allowed()
        costs = self.costs.paragraphs(self.unit, self._levels()) if self.costs else []
        return [*self._fewest(), *bought, *costs, *note]

    def _levels(self) -> str:
        levels = {need.alpha for need in self.needs}
        return percent(levels.pop()) if len(levels) == 1 else "each group's alpha"

    def _fewest(self) -> Paragraphs:
        rule = f"for a rule at {percent(self.confidence)} confidence"
        if len(self.needs) == 1:
            need = self.needs[0]
            return [
                f"At an error of {percent(need.alpha)}, accepting anything takes at least "
                f"{counted(need.psp, 'label')} for one batch, and {need.rule:,} {rule}. "
                "That is if the model gets every one of them right."
            ]
        psp, ruled = (sum(getattr(need, key) for need in self.needs) for key in ("psp", "rule"))
        text = (
            f"Accepting anything in each of the {len(self.needs):,} groups takes at least "
            f"{psp:,} labels for one batch, and {ruled:,} {rule}. That is if the model gets "
            "every one of them right, and each group has just its part."
        )
        named = ["group", "segment"][: 1 + any(need.segment is not None for need in self.needs)]
        header = [*named, "alpha", "batch needs", "rule needs"]
        ranked = sorted(self.needs, key=lambda need: -(need.share or 0))
        names = ([group_title(need.group), segment_title(need.segment)] for need in ranked)
        rows: list[list[str | int | None]] = [
            [*own[: len(named)], percent(need.alpha), need.psp, need.rule]
            for own, need in zip(names, ranked, strict=True)
        ]
        if self.pilot_rows:
            header += ["sample for a batch", "for a rule"]
            text += " The last two columns give the random sample that would hold that many."
            for row, need in zip(rows, ranked, strict=True):
                row += [
                    math.ceil(n / need.share) if need.share else None for n in (need.psp, need.rule)
                ]
        return [text, Table(header, rows, len(named))]

    def _forecast(self) -> Paragraphs:
        rows = [
            (each.labels, *_as_text(each.psp), *_as_text(each.rule)) for each in self.acceptance
        ]
        return [
            f"Going by the pilot's {counted(self.pilot_rows, self.unit)}, this much of a large "
            "batch would be accepted. It is an estimate, not a promise.",
            Table(["labels", "one batch", "likely range", "rule", "likely range"], rows, 0),
        ]

    def _allowed(self) -> Paragraphs:
        rows = list(map(astuple, self.allowances))
        level = percent(min(need.alpha for need in self.needs))
        where = f" of a group at {level}" if len(self.needs) > 1 else ""
        return [
            f"More labels leave room for errors. To accept every row{where}, the model may get "
            "about this many of the labelled ones wrong. With more, only its surer rows are "
            "accepted.",
            Table(["labels", "errors for one batch", "errors for a rule"], rows, 0),
            "How much is accepted depends on the model. Label a pilot of a few hundred random "
            "rows, and plan again with it.",
        ]


def _as_text(estimate: Estimate) -> tuple[str, str]:
    return f"{estimate.mean:.0%}", f"{100 * estimate.low:.0f} to {estimate.high:.0%}"


def plan(
    alpha: Alpha,
    pilot: Selector | None = None,
    *,
    by: By = None,
    classes: ArrayLike | int | None = None,
    confidence: Level = 0.9,
    labels: Iterable[int] | None = None,
    batch: int | None = None,
    seed: int = 0,
) -> Plan:
    """Say how many labels it takes to accept anything, and how much more labels would accept.

    The forecast from a pilot is no guarantee. The chance of an error is fitted as a smooth curve
    over the pilot's scores. Each of up to 100 trials draws a plausible curve and a hold-out from
    it, and runs the real method. The likely range is the middle 80% of the trials.

    A hold-out of n from a batch of N costs n + (N − n) × the share not accepted. If later batches
    will use it too, give the rows of them all. A campaign's cost comes from the same curves, and
    leaves out what a learner could gain from texts or features.

    Args:
        alpha: The share of accepted rows that may be wrong, or a mapping from group to share.
        pilot: A selector made from a first few labelled rows. It brings its own groups.
        by: Without a pilot, the groups, as for `Selector`.
        classes: Shape (classes,). Without a pilot, the classes or their number. `by="class"` needs
            it.
        confidence: That of the rule.
        labels: The numbers of labels to try. By default, round numbers from the fewest up.
        batch: With a pilot, the number of rows, or documents, to label. The plan then totals the
            hold-out and the review, and finds the hold-out that costs least.
        seed: Decides the simulation.

    Returns:
        The `Plan`.

    Raises:
        InputError: If a level or a size cannot be used, or a pilot comes with other groups.

    References:
        Sun and Xia, "A Unified Framework for Large-Scale Classification: Error Rate Control and
            Optimality".

    Examples:
        >>> import demur
        >>> need = demur.plan(0.02).needs[0]
        >>> need.psp, need.rule
        (49, 114)
    """
    certainty = exact_level(confidence, "confidence")
    if batch is not None:
        batch = whole_number(batch, "batch", 1, MOST_BATCH_ROWS)
        if pilot is None:
            raise InputError.about("batch", "needs a pilot, which shows how much goes to review.")
    if pilot is None:
        strata = Strata(_groups(by, classes, alpha))
        shares: list[float | None] = [None] * len(strata)
    elif not isinstance(pilot, Selector):
        problem = "must be a Selector, as in demur.Selector(pilot_scores, pilot_y)."
        raise InputError.about("pilot", problem)
    elif by is not None or classes is not None:
        raise InputError("A pilot brings its own classes and groups, so it takes no others.")
    elif pilot.holdout.sampled_by_group:
        problem = "has set numbers of each group, so it cannot show their shares of a batch."
        raise InputError.about("pilot", problem, "Plan with a plain random sample.")
    else:
        if pilot.holdout.weighting:
            warn(
                "The pilot has weights. This plan is for labels drawn at random from the batch: of "
                f"rows like the pilot's, {len(pilot.holdout.score):,} in "
                f"{pilot.holdout.weighting.rows:,} would count."
            )
        strata = pilot.holdout.strata
        shares = (pilot.holdout.calibration_set().sizes / len(pilot.holdout.score)).tolist()

    levels = strata.repeat(strata.groups.levels(alpha))
    # A rule shares its chance of failure among the groups, once they all have enough rows.
    ample = np.full(len(strata), 2**62)
    failure = failure_per_stratum(ample, np.array(float(min(levels))), certainty)
    fewest = {one: (rows_needed(one), rows_needed(float(one), failure)) for one in {*levels}}
    needs = [
        Need(*strata.name(stratum), float(level), *fewest[level], shares[stratum])
        for stratum, level in enumerate(levels)
    ]
    if pilot is None:
        sizes = _sizes(labels, rows_needed(min(levels)))
        allowances = [_allowance(size, min(levels), failure) for size in sizes]
        return Plan(needs, float(certainty), 0, [], allowances)

    rows = len(pilot.holdout.stratum)
    forecast = AcceptanceForecast(pilot.holdout.calibration_set(), checked_seed(seed))
    first_group = min(need.psp / need.share for need in needs if need.share)
    fewest_rows, unit = max(first_group, rows / 5), pilot.format.unit

    def forecasts(sizes: Iterable[int]) -> Iterator[Acceptance]:
        for size, both in forecast.estimates(sizes, levels, None, certainty):
            yield Acceptance(size, *both)

    if batch is None or labels is not None:
        acceptance = list(forecasts(_sizes(labels, fewest_rows)))
    else:
        sizes = [size for size in ROUND_SIZES if first_group <= size < batch]
        acceptance = list(until_dearer(batch, forecasts(sizes or _sizes(None, first_group)[:1])))
    costs = None
    if batch is not None:
        can_campaign = unit == "row" and batch <= MOST_ROWS
        campaign = campaign_cost(forecast, levels, batch) if can_campaign else None
        costs = Costs.of(batch, acceptance, campaign)
    return Plan(needs, float(certainty), rows, acceptance, [], unit, costs)


def _groups(by: By, classes: Any, alpha: Alpha) -> Groups:
    if isinstance(classes, int | np.integer):
        classes = range(whole_number(classes, "classes", 1, MAX_CLASSES))
    if classes is not None:
        return Groups.from_by(by, given_classes(classes))
    if by == "class":
        problem = "is needed to plan for each class: their names, or their number."
        raise InputError.about("classes", problem)
    members = by.values() if isinstance(by, Mapping) else ()
    named = [one for each in members for one in ([each] if np.isscalar(each) else cast(Any, each))]
    has_rest = not isinstance(alpha, Mapping) or REST in alpha
    return Groups.from_by(by, Labels.found_in(named), keep_rest=has_rest)


def _sizes(labels: Iterable[int] | None, fewest: float) -> list[int]:
    if labels is None:
        return [size for size in ROUND_SIZES if size >= fewest][:SIZES_SHOWN] or ROUND_SIZES[-1:]
    sizes = list(labels) if isinstance(labels, Iterable) else [labels]
    return sorted({whole_number(size, "labels", 1, MOST_LABELS) for size in sizes or [0]})


def _allowance(labels: int, level: Fraction, failure: float) -> Allowance:
    psp = math.floor(level * (labels + 1)) - 1
    rule = min(binomial(labels, float(level)).rare_counts(failure), psp + 2) - 1
    return Allowance(labels, psp if psp >= 0 else None, rule if rule >= 0 else None)
