"""Each class's true share of the pool, from the audit (prediction-powered inference).

The audit is a simple random sample of the frozen rows, so it bounds how many of them were frozen
wrongly into a class, and wrongly out of it. Those are few, so their bounds are much narrower than
bounds on the class itself would be.

References:
    Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023), "Prediction-Powered Inference".
"""

from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from demur.base.laws import hypergeometric
from demur.inputs.arrays import Codes, Integers
from demur.labelling.ledger import Ledger, split_by
from demur.labelling.records import Freeze


@dataclass(frozen=True)
class ClassShare:
    """The share of a pool that reviewers would give one label (its prevalence).

    Attributes:
        label: The class.
        rows: How many rows were delivered with it.
        share: The estimate.
        low: The lower end of an interval that holds with the campaign's confidence, for each class
            by itself and apart from the certificate.
        high: Its upper end.
    """

    label: Hashable
    rows: int
    share: float
    low: float
    high: float


@lru_cache(4096)
def most_marked(rows: int, drawn: int, seen: int, tail: float) -> int:
    """Return an upper bound on the marked rows, if `seen` are among `drawn` at random.

    >>> most_marked(1000, 100, 0, 0.05)
    28
    """

    possible = range(seen, rows - drawn + seen + 1)
    if not drawn:
        return possible[-1]

    def is_too_many(marked: int) -> bool:
        return hypergeometric(rows, marked, drawn).at_most(seen) <= tail

    return possible[bisect_left(possible, True, key=is_too_many) - 1]


def class_shares(ledger: Ledger, freeze: Freeze) -> list[ClassShare]:
    """Return the shares of a campaign that is done."""

    def count(labels: Codes) -> Integers:
        return np.bincount(labels, minlength=len(ledger.classes))

    label, frozen, strata = ledger.label, freeze.label, len(freeze.strata)
    audits = split_by(ledger.handed_out("audit"), freeze.stratum, strata)
    listed = split_by(np.flatnonzero(frozen >= 0), freeze.stratum, strata)
    # Each end of an interval rests on two bounds in each audited stratum.
    tail = float(1 - ledger.target.confidence) / 4 / max(1, sum(len(one) > 0 for one in audits))
    low, high, share = (count(label[frozen < 0]).astype(float) for _ in range(3))
    for audit, rows, standing in zip(audits, listed, ledger.progress().standings, strict=True):
        wrong, unasked = audit[label[audit] != frozen[audit]], rows[label[rows] < 0]
        answered = rows[label[rows] >= 0]
        found = answered[label[answered] != frozen[answered]]
        bounds = []
        for side in (label, frozen):  # wrongly frozen out of each class, and into it
            seen = count(side[wrong]).tolist()
            most = [most_marked(len(rows), len(audit), each, tail) for each in seen]
            least = [
                len(rows) - most_marked(len(rows), len(audit), len(audit) - each, tail)
                for each in seen
            ]
            certain = count(side[found])
            bounds.append((np.maximum(least, certain), np.maximum(most, certain)))
        (fewest_out, most_out), (fewest_in, most_in) = bounds
        sure, kept = count(label[answered]), count(frozen[unasked])
        low += np.maximum(count(frozen[rows]) + fewest_out - most_in, sure)
        high += np.minimum(count(frozen[rows]) + most_out - fewest_in, sure + len(unasked))
        still_listed = wrong[~np.isin(wrong, standing.struck)]
        unaudited = (len(rows) - len(audit)) / max(1, len(audit))
        share += (
            sure + kept + unaudited * (count(label[still_listed]) - count(frozen[still_listed]))
        )
    delivered = count(np.where(label >= 0, label, frozen))
    figures = np.array([np.clip(share, low, high), low, high]).T / ledger.rows
    own = zip(ledger.classes.values, delivered.tolist(), figures.tolist(), strict=True)
    shares = [ClassShare(name, rows, *figure) for name, rows, figure in own]
    return [each for code, each in enumerate(shares) if each.rows or code < ledger.setup.listed]
