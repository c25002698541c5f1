"""What CV+ sets and intervals share: their folds, and the coverage that is proven for them."""

import math
from fractions import Fraction

import numpy as np
from sklearn.model_selection import KFold, LeaveOneOut

from demur.estimators.base import Wrapper
from demur.estimators.folds import Folds, draw_folds, fold_of_row, units
from demur.estimators.models import TrainingRows
from demur.inputs.arrays import Integers
from demur.protocol.guarantee import Basis, Claim, Guarantee


class CrossWrapper(Wrapper):
    """An estimator that trains a model without each fold of `cv`."""

    cv: Folds

    def _draw_folds(self, data: TrainingRows, rng: np.random.Generator) -> list[Integers]:
        folds = draw_folds(data, self.cv, rng)
        blind = isinstance(self.cv, int | np.integer | KFold | LeaveOneOut)
        self._even = blind or len(folds) == units(data)[1]
        self.fold_of_row_ = fold_of_row(folds)
        return folds

    def _cross_guarantee(
        self, claim: Claim, alpha: Fraction, rows: int, in_segment: int | None = None
    ) -> Guarantee:
        """`rows` calibrate, one for each unit. The theorems hold with a unit as one data point.

        With segments, the bound is that of the one with `in_segment` rows.
        """
        folds = int(self.fold_of_row_.max()) + 1
        # Theorem 4 of Barber et al. (2021), rounded up to a tenth of a percent. It is ≤ √(2/n).
        more = 2 * (1 - 1 / folds) / ((in_segment or rows) / folds + 1)
        # Its second term needs equal folds, which a segment's are not. The first is of a mean of
        # the folds' p-values, which may be weighted (Vovk and Wang 2020).
        if in_segment is None or folds == rows:
            more = min(more, (1 - folds / rows) / (folds + 1))
        return plus_guarantee(claim, alpha, self._even, Fraction(math.ceil(more * 1000), 1000))


def plus_guarantee(
    claim: Claim, alpha: Fraction, even: bool, more: Fraction | int = 0
) -> Guarantee:
    """Return the jackknife+'s bound, which is 2·alpha, and for CV+ a little `more`."""
    basis: Basis = "worst case" if even else "uneven folds"
    return Guarantee(claim, [alpha], basis=basis, slack=alpha + more)
