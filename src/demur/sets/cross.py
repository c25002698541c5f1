"""CV+ and jackknife+ sets (Romano, Sesia and Candès 2020).

Each training row is scored by the model that never saw it, and a new row's class is set against
that row under the same model. The class stays unless k of them score lower, where k is the
conformal rank.
"""

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import across, count, each
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, kernel_form
from demur.inputs.sorted_scores import first_at_least


def add_lower(fold: Floats, scores: Floats, lower: Codes) -> None:
    """Add to `lower` how many of a fold's sorted scores lie below each of rows × classes.

    None lies below NaN, so a row with a missing number keeps its classes.
    """

    def add(rows: slice) -> None:
        _add_lower(kernel_form(fold), kernel_form(scores[rows]), lower[rows])

    map_blocks(add, len(scores), 8 * scores.shape[1])


@kernel(seconds_a_value=1.5e-7)
def _add_lower(own: Floats, scores: Floats, lower: Codes) -> None:
    for row in each(len(scores)):
        for column in across(0, scores.shape[1]):
            score = scores[row, column]
            if count(~(score > own[-1])):
                lower[row, column] += np.int32(first_at_least(own, 0, len(own), score))
            else:  # as for most classes, once there are many
                lower[row, column] += np.int32(len(own))
