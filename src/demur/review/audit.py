"""The error among accepted rows, as a random sample of them shows it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demur.base.text import counted, percent, share
from demur.inputs.arrays import Floats, Integers


def exact_interval(
    hits: Sequence[int] | Integers, rows: int | Integers, confidence: float
) -> tuple[Floats, Floats]:
    """Return Clopper and Pearson's two-sided bounds on a rate, from `hits` among `rows`."""
    from scipy.special import betaincinv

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

    @classmethod
    def of(cls, rows: int, answered: int, wrong: int, confidence: float) -> "Audit":
        low, high = exact_interval([wrong, wrong + rows - answered], rows, confidence)
        error = wrong / answered if answered else None
        return cls(rows, answered, wrong, error, float(low[0]), float(high[1]), confidence)

    def sentences(self, alpha: float) -> str:
        if not self.answered:
            return f"Audit: none of its {counted(self.rows, 'row')} is answered."
        text = (
            f"Audit: reviewers disagree with the model on {self.wrong:,} of "
            f"{counted(self.answered, 'accepted row')} ({share(self.wrong, self.answered)}). With "
            f"{percent(self.confidence)} confidence, the error among all accepted rows is from "
            f"{share(self.low, 1)} to {share(self.high, 1)}."
        )
        if unanswered := self.rows - self.answered:
            text += (
                f" That counts {counted(unanswered, 'unanswered audit row')} as right for the low "
                "end, and as wrong for the high one."
            )
        if self.low > alpha:
            text += (
                f" This is above the {percent(alpha)} aimed at: check that the hold-out is a "
                "random sample of the same kind of rows, and was labelled by the same standard."
            )
        return text
