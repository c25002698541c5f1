"""CV+ and jackknife+ sets (Romano, Sesia and Candès 2020).

Each training row is scored by the model that never saw it, and a new row's class is set against
that row under the same model. The class stays unless k of them score lower, where k is the
conformal rank.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from demur.base.kernels import kernel
from demur.base.ranks import conformal_rank
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Mask, kernel_form
from demur.inputs.sorted_scores import SortedScores, first_at_least


@dataclass(frozen=True)
class FoldScores:
    """The scores of the training rows' true classes, by the fold that each was left out in."""

    by_fold: SortedScores

    def add_lower(self, fold: int, scores: Floats, lower: Codes) -> None:
        """Add to `lower` how many of a fold's rows score below each of rows × classes.

        None scores below NaN, so a row with a missing number keeps its classes.
        """
        own = kernel_form(self.by_fold[fold])

        def add(rows: slice) -> None:
            _add_lower(own, kernel_form(scores[rows]), lower[rows])

        map_blocks(add, len(scores), 8 * scores.shape[1])

    def mask(self, lower: Codes, alpha: Fraction) -> Mask:
        return lower < conformal_rank(len(self.by_fold.values), alpha)


@kernel
def _add_lower(own: Floats, scores: Floats, lower: Codes) -> None:
    for row in range(len(scores)):
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if score > own[-1]:  # as most classes do, once there are many
                lower[row, column] += np.int32(len(own))
            else:
                lower[row, column] += np.int32(first_at_least(own, 0, len(own), score))
