"""Full conformal sets: a class stays if it conforms once the model has trained on it."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from demur.base.ranks import conformal_rank
from demur.inputs.arrays import Codes, Floats, Matrix
from demur.inputs.strata import Groups
from demur.sets.predictor import holdout_scores
from demur.sets.probabilities import Probabilities
from demur.sets.scores import Score


def conforms(scores: Floats, place: int, alpha: Fraction) -> bool:
    """Tell whether one score is within the conformal threshold of the others. NaN is."""
    return int(np.count_nonzero(scores < scores[place])) < conformal_rank(len(scores) - 1, alpha)


@dataclass(frozen=True)
class FullTest:
    """How a candidate class is judged: against the rows whose true class is in its group."""

    reader: Probabilities
    score: Score
    groups: Groups

    def keeps(self, chances: Floats, truth: Codes, place: int, levels: list[Fraction]) -> bool:
        """`chances` are a model's for its own rows, whose `truth` has the candidate at `place`."""
        if np.isnan(chances).any():
            return True
        scores = holdout_scores(Matrix(chances), truth, self.reader, self.score)
        group = self.groups.of_class[truth]
        alike = group == group[place]
        return conforms(scores[alike], int(alike[:place].sum()), levels[group[place]])
