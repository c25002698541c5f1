"""Choosing each round: more to learn from, the freeze with its audit, or more to review."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt

import numpy as np

from demur.answers import CANNOT_TELL
from demur.inputs.arrays import Codes, Floats, Integers
from demur.inputs.strata import Segments
from demur.labelling import certificate, choice
from demur.labelling.learner import Assessment, Learner
from demur.labelling.ledger import Ledger, Standing, split_by
from demur.labelling.outlook import Outlook, outlook, rows_until
from demur.labelling.records import NO_LABEL, Freeze, Round, Stratum
from demur.labelling.risk import recalibrated
from demur.labelling.targets import Partition

MOST_ROUNDS, MOST_LEARNING_ROUNDS = 15, 11
# Freeze when the errors left are this many budgets. Review stops by itself and learning does
# not, so early is the cheaper mistake.
READY = 1.3
EXPLORED = 0.05
PACE = 0.6
BREADTH, EARLY = 3, 4


def usual_size(rows: int) -> int:
    """Return the size of a first round, which later ones seldom fall under."""
    return ceil(1.4 * sqrt(rows))


@dataclass(frozen=True)
class Planner:
    """Plans the round that follows those of a ledger."""

    ledger: Ledger
    learner: Learner
    segments: Segments
    segment: Codes

    def next_round(self) -> Round:
        ledger = self.ledger
        if ledger.freeze:
            return self._review(ledger.freeze)
        is_left = ledger.label < 0
        is_left[ledger.handed_out("learning")] = False
        left = np.flatnonzero(is_left)
        found = self.learner.assess(ledger, ledger.label, left, self._random)
        if found is None and len(left):
            size = max(usual_size(ledger.rows), len(ledger.handed_out("learning")))
            rows = choice.spread_out(
                self._random.permutation(left), self.learner.place, size, self._random
            )
            nothing = np.full(len(rows), NO_LABEL, np.int32)
            return Round("learning", rows, nothing, np.ones(len(rows), np.float32), self._labelled)
        return self._learn_or_freeze(left, found or Assessment(np.empty(0, np.int32), np.empty(0)))

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self.ledger.target.seed, len(self.ledger.rounds)])

    @property
    def _labelled(self) -> int:
        return int((self.ledger.label >= 0).sum())

    def _learn_or_freeze(self, left: Integers, found: Assessment) -> Round:
        ledger, done = self.ledger, len(self.ledger.rounds)
        risk = recalibrated(found.risk, ledger, ledger.label)
        partition = self._partition(left, found.label)
        riskiest = np.lexsort((self._random.random(len(left)), -found.risk))
        orders = split_by(riskiest, partition.stratum[left], len(partition.names))
        budgets = self._budgets(partition, left, risk)
        outlooks = _outlooks(
            [risk[order] for order in orders], budgets, float(1 - ledger.target.confidence)
        )
        needed = sum(each.needed for each in outlooks)
        ahead = [
            float(rows_until(risk[order], READY * own))
            for order, own in zip(orders, budgets, strict=True)
        ]
        usual = usual_size(ledger.rows)
        is_tested = done >= 1 + self.learner.vectors.learns or self._labelled >= 2 * usual
        if (
            (is_tested and sum(ahead) <= usual / 4)
            or done >= MOST_LEARNING_ROUNDS
            or needed <= usual / 2
        ):
            freeze, rows = self._freeze(left, found.label, partition, outlooks)
            at = np.searchsorted(left, rows)
            forecast = float(risk.sum()), round(needed)
            return Round(
                "audit",
                rows,
                found.label[at],
                found.risk[at],
                self._labelled,
                *forecast,
                freeze,
                found.likely and found.likely(rows),
            )

        pace = PACE if self.learner.vectors.learns else 1
        size = np.clip(
            pace * sum(ahead) / (MOST_LEARNING_ROUNDS - done), usual, max(usual, self._labelled)
        )
        size = ceil(min(size, max(sum(ahead), usual / 2), len(left)))
        # Rows count as the more urgent, the further their stratum is from its end.
        urgency = np.empty(len(left))
        for order, own in zip(orders, outlooks, strict=True):
            urgency[order] = (1 + np.arange(len(order))) / (1e-3 + own.needed)
        explored = round(size * (EXPLORED if done else 0.3))
        place = (locate := found.place) and (lambda at: locate(left[at]))
        breadth = BREADTH * (1 + EARLY * size / max(self._labelled, usual / 10))
        order = np.argsort(urgency, kind="stable")
        at = choice.to_learn_from(
            order, risk, place, size, breadth=breadth, explored=explored, random=self._random
        )
        forecast = float(risk.sum()), round(max(size, needed - (1 - pace) * sum(ahead)))
        return Round(
            "learning",
            left[at],
            found.label[at],
            found.risk[at],
            self._labelled,
            *forecast,
            None,
            found.likely and found.likely(left[at]),
        )

    def _partition(self, left: Integers, suggested: Codes) -> Partition:
        ledger = self.ledger
        label = ledger.label.copy()
        label[left] = suggested
        for each in ledger.rounds:  # rows that are still out
            label[each.rows] = np.where(
                label[each.rows] < 0, np.maximum(each.suggested, 0), label[each.rows]
            )
        classes = ledger.classes or ledger.classes.extended([CANNOT_TELL])
        return Partition.of(ledger.target, classes, label, self.segments, self.segment)

    def _budgets(self, partition: Partition, left: Integers, risk: Floats) -> list[int]:
        stratum, strata = partition.stratum, len(partition.names)
        if recall := self.ledger.target.recall:
            found = np.bincount(
                stratum[self.ledger.label == self.ledger.positive], minlength=strata
            )
            to_come = np.minimum(np.bincount(stratum[left], risk, strata), found) / 2
            return [certificate.miss_budget(recall, int(each)) for each in found + to_come]
        sizes = np.bincount(stratum, minlength=strata).tolist()
        return list(map(certificate.error_budget, partition.levels, sizes))

    def _freeze(
        self, left: Integers, suggested: Codes, partition: Partition, outlooks: list[Outlook]
    ) -> tuple[Freeze, Integers]:
        """Fix the labels, and each audit's size and delta. Only then draw anything."""
        target = self.ledger.target
        label = np.full(self.ledger.rows, NO_LABEL, np.int32)
        label[left] = suggested
        delta = float(1 - target.confidence) / max(1, sum(each.audited > 0 for each in outlooks))
        # Another campaign on this pool, with the same seed, must not repeat the draw.
        random = np.random.default_rng(
            [target.seed, len(self.ledger.rounds), zlib.crc32(label.data)]
        )
        listed = split_by(left, partition.stratum, len(outlooks))
        sizes = np.bincount(partition.stratum).tolist()
        audits, strata = [], []
        for name, level, size, rows, own in zip(
            partition.names, partition.levels, sizes, listed, outlooks, strict=True
        ):
            audits.append(random.choice(rows, own.audited, replace=False))
            alpha = None if target.recall else level
            strata.append(
                Stratum(*name, alpha, size, len(rows), own.audited, delta, random.random())
            )
        return Freeze(label, partition.stratum, strata), random.permutation(np.concatenate(audits))

    def _review(self, freeze: Freeze) -> Round:
        """Put more rows in the order of striking.

        Of the audit, this may see only how many wrong rows are left. So it ranks audited rows like
        any others, and learns only from rows that are off the list.
        """
        ledger = self.ledger
        is_listed = freeze.label >= 0
        is_listed[ledger.handed_out("review")] = False
        listed, visible = np.flatnonzero(is_listed), np.where(is_listed, NO_LABEL, ledger.label)
        found = self.learner.assess(ledger, visible, listed, self._random, freeze.label[listed])
        own_risk = np.full(len(listed), 0.5, np.float32) if found is None else found.risk
        risk = recalibrated(own_risk, ledger, visible)
        riskiest = np.lexsort((self._random.random(len(listed)), -own_risk))
        orders = split_by(riskiest, freeze.stratum[listed], len(freeze.strata))
        standings = ledger.progress().standings
        ahead = [
            _rows_to_go(risk[order], each, own)
            for order, each, own in zip(orders, freeze.strata, standings, strict=True)
        ]
        rounds_left = MOST_ROUNDS - len(ledger.rounds)
        part = max(1 / max(1, rounds_left), 1.5 * usual_size(ledger.rows) / max(1, sum(ahead)))
        # A round is cut short where the certificate holds, so the last can take in all the rest.
        is_last = rounds_left <= 1 or part >= 1
        batches = [
            order[: None if is_last else ceil(part * own)]
            for order, own in zip(orders, ahead, strict=True)
            if own
        ]
        at = np.concatenate(batches)
        errors = sum(
            own.wrong_left * (each.listed / each.audited - 1)
            for each, own in zip(freeze.strata, standings, strict=True)
            if each.audited
        )
        return Round(
            "review",
            listed[at],
            freeze.label[listed[at]],
            own_risk[at],
            self._labelled,
            errors,
            round(sum(ahead)),
            None,
            found.likely(listed[at]) if found and found.likely else None,
        )


def _outlooks(risks: list[Floats], budgets: list[int], delta: float) -> list[Outlook]:
    """Share delta among the strata that are worth an audit."""
    pairs = list(zip(risks, budgets, strict=True))
    first = [outlook(*pair, float(delta) / len(pairs)) for pair in pairs]
    if (audits := sum(each.audited > 0 for each in first)) in (0, len(first)):
        return first
    return [
        outlook(*pair, float(delta) / audits) if own.audited else own
        for pair, own in zip(pairs, first, strict=True)
    ]


def _rows_to_go(risk: Floats, stratum: Stratum, standing: Standing) -> float:
    """Estimate the rows that a stratum must still strike off, given the count of errors left."""
    if standing.is_enough:
        return 0.0
    most: float = len(risk) - standing.budget
    if standing.allowed >= 0:
        kept = (standing.allowed + 1) / (standing.wrong_left + 1)
        most = min(most, float(rows_until(risk, kept * float(risk.sum()))))
    return max(1.0, most)
