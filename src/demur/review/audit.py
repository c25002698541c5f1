"""The error among accepted rows, as a random sample of them shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import betaincinv

from demur.base.laws import hypergeometric
from demur.base.text import counted, percent, share
from demur.inputs.arrays import Floats, Integers, Mask
from demur.labelling.shares import most_marked
from demur.review.rows import Handout


def exact_interval(
    hits: Sequence[int] | Integers, rows: int | Integers, confidence: float
) -> tuple[Floats, Floats]:
    """Return Clopper and Pearson's two-sided bounds on a rate, from `hits` among `rows`."""
    tail, hits, misses = (1 - confidence) / 2, np.asarray(hits), np.subtract(rows, hits)
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, tail), 0.0)
    high = np.where(misses > 0, betaincinv(hits + 1, np.maximum(misses, 1), 1 - tail), 1.0)
    return low, high


@dataclass(frozen=True)
class Audit:
    """Of `rows` accepted rows drawn at random, reviewers `answered` some and found some `wrong`.

    With probability at least `confidence` over the draw, the share of all accepted rows that
    reviewers would call wrong is from `low` to `high`. Hard rows may be the ones left blank, so an
    unanswered row counts as right for `low` and as wrong for `high`.
    """

    rows: int
    answered: int
    wrong: int
    error: float | None
    low: float
    high: float
    confidence: float
    seed: int | None = None
    unit: str = "row"

    @classmethod
    def of(cls, rows: int, answered: int, wrong: int, confidence: float) -> Audit:
        low, high = exact_interval([wrong, wrong + rows - answered], rows, confidence)
        error = wrong / answered if answered else None
        return cls(rows, answered, wrong, error, float(low[0]), float(high[1]), confidence)

    def sentences(self, kind: str = "accepted") -> str:
        if not self.rows:
            return f"Audit: it drew no {kind} {self.unit}, so it says nothing of those."
        if not self.answered:
            return f"Audit: none of its {counted(self.rows, f'{kind} {self.unit}')} is answered."
        text = (
            f"Audit: reviewers disagree with the model on {self.wrong:,} of "
            f"{counted(self.answered, f'{kind} {self.unit}')} "
            f"({share(self.wrong, self.answered)}). With {percent(self.confidence)} confidence, "
            f"the error among all {kind} {self.unit}s is from "
            f"{share(self.low, 1)} to {share(self.high, 1)}."
        )
        if unanswered := self.rows - self.answered:
            text += (
                f" That counts {counted(unanswered, f'unanswered audit {self.unit}')} as right for "
                "the low end, and as wrong for the high one."
            )
        return text


def pooled(
    drawn: Mapping[Handout, Mask],
    checked: Mask,
    wrong: Mask,
    accepted: int,
    confidence: float,
    among: Mask | bool = True,
) -> Audit | None:
    """Return audits of one run as one. Masks are over the rows that came back.

    Independent draws are together a simple random sample, in which a row that was drawn twice
    counts once. Draws with one seed are not independent, so only the largest of those is taken.
    The drawn rows `among` a part of the run are such a sample of that part, which has `accepted`.
    """
    largest = {one.seed: one for one in sorted(drawn, key=lambda one: one.drawn)}.values()
    if not largest:
        return None
    seen = np.logical_or.reduce([drawn[one] for one in largest]) & among
    # A deleted row may be in another audit or part. Counting it here can only widen the bounds.
    deleted = sum(max(one.drawn - int(drawn[one].sum()), 0) for one in largest)
    rows = min(int(seen.sum()) + deleted, accepted)
    return Audit.of(rows, int((seen & checked).sum()), int((seen & wrong).sum()), confidence)


@dataclass(frozen=True)
class FlagAudit:
    """The audit among a run's `rows` of one `kind`, "flagged" or "cleared".

    `target` is the precision for the first, and the recall for the second, if it was asked for.
    """

    kind: str
    rows: int
    audit: Audit
    target: float | None

    @property
    def alpha(self) -> float | None:
        """The error aimed at among these rows. A recall sets none."""
        return round(1 - self.target, 12) if self.target and self.kind == "flagged" else None

    @property
    def is_too_wrong(self) -> bool:
        least = max(self.audit.low, self.audit.wrong / self.rows)
        return self.alpha is not None and least > self.alpha

    def sentences(self) -> str:
        text = self.audit.sentences(self.kind)
        if self.target is None:
            return f"{text} Nothing was promised of the {self.kind} rows."
        target = percent(self.target)
        if self.alpha is None:
            recall = f"the promised recall of {target}, which is a share of the positive rows"
            return f"{text} That does not measure {recall}."
        return f"{text} The promised precision of {target} aims at {percent(self.alpha)} or less."


def most_wrong(audit: Audit, accepted: int, corrected: int, unchecked: int) -> int:
    """Bound the wrong labels among the `unchecked` rows, at the audit's confidence.

    That is the most wrong `accepted` rows under which so few in the audit would be no surprise,
    less those that people `corrected`.
    """
    found = audit.wrong + audit.rows - audit.answered
    most = most_marked(accepted, audit.rows, found, 1 - audit.confidence)
    return min(max(most - corrected, 0), unchecked)


@dataclass(frozen=True)
class NewClasses:
    """Reviewers gave `labels` that the model lacks to some `rows`, of which some were `accepted`.

    If the hold-out is at hand, it has such labels `in_holdout` times in `holdout_rows`.
    """

    labels: Sequence[str]
    rows: int
    accepted: int
    in_holdout: int | None = None
    holdout_rows: int | None = None
    is_shift: bool = False

    def against(self, found: int, holdout: int, batch: int, confidence: float) -> NewClasses:
        """Fisher's one-sided test. Rows that nobody saw count as known, which only raises p."""
        p_value = hypergeometric(holdout + batch, found + self.rows, holdout).at_most(found)
        is_shift = bool(p_value <= 1 - confidence)
        return replace(self, in_holdout=found, holdout_rows=holdout, is_shift=is_shift)
