"""Nonconformity scores for classes: the higher, the less plausible a class is for its row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, cast

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.lanes import across, count, each, either, fold, larger, smaller
from demur.base.levels import whole_number
from demur.base.text import some
from demur.conformal.results import Origin
from demur.inputs.arrays import Array, ArrayLike, Codes, Floats, Mask, as_floats, kernel_form
from demur.inputs.factorize import look_up
from demur.inputs.labels import Labels
from demur.inputs.top import WIDE, pick
from demur.sets import ranked
from demur.sets.probabilities import Probabilities
from demur.sets.ranked import Formula
from demur.sets.result import PredictionSets

MOST_CLASSES_FOR_PAIRS = 40
FEWEST_CLASSES_FOR_BISECTION = 32


class Score:
    """A score needs only `of_all`. The other methods are there to be made faster."""

    name: ClassVar[str]
    # What must be added to give the score as it is usually defined.
    offset: ClassVar[float] = 0
    kinds: ClassVar[dict[str, type[Score]]] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Score.kinds[cls.name] = cls
        if cls.__module__.startswith("demur.sets."):  # for pickles, as `Public` does
            cls.__module__ = "demur.sets"

    def over(self, classes: Labels) -> Score:
        """Return this score as it applies to these columns."""
        return self

    def of_all(self, block: Probabilities) -> Floats:
        """Return rows × classes of scores, in float64."""
        raise NotImplementedError

    def of_truth(self, block: Probabilities, truth: Codes) -> Floats:
        """Return the score of one class a row: bit for bit that of `of_all`."""
        return pick(self.of_all(block), truth)

    def fill(
        self, block: Probabilities, limits: Floats, choice: Codes, always: Floats, mask: Mask
    ) -> None:
        """Mark the classes that score within `limits[choice]`: one limit a row, or one a class.

        Also mark those whose probability is at least the row's `always`.
        """
        _mark_within(kernel_form(self.of_all(block)), limits, choice, block.values, always, mask)

    def widened(self, limits: Floats, rounding: float) -> Floats:
        """Allow for probabilities that are out by the share `rounding`."""
        return limits + 2 * rounding

    def result(self, mask: Mask, classes: Array, origin: Origin) -> PredictionSets:
        return PredictionSets(mask, classes, origin=origin)


@dataclass(frozen=True)
class LAC(Score):
    """1 − the class's probability. It gives the smallest sets on average (Sadinle et al. 2019).

    References:
        Sadinle, Lei and Wasserman (2019), "Least Ambiguous Set-Valued Classifiers with Bounded
            Error Levels".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.LAC()
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "lac"
    offset = 1  # it changes no set, and would round small probabilities together

    def of_all(self, block: Probabilities) -> Floats:
        return np.negative(block.values, dtype=np.float64)

    def of_truth(self, block: Probabilities, truth: Codes) -> Floats:
        return np.negative(pick(block.values, truth), dtype=np.float64)

    def fill(
        self, block: Probabilities, limits: Floats, choice: Codes, always: Floats, mask: Mask
    ) -> None:
        least = (-limits).astype(block.values.dtype)
        is_narrow = 0 < mask.size < WIDE * len(mask)
        if is_narrow and least.shape[1] == 1 and choice.min() == choice.max():
            _mark_from(block.values, least[choice[0], 0], always, mask)
        else:
            _mark_likely(block.values, least, choice, always, mask)

    def widened(self, limits: Floats, rounding: float) -> Floats:
        return limits * np.where(limits < 0, 1 - rounding, 1 + rounding)


@dataclass(frozen=True)
class Margin(Score):
    """The highest probability among the other classes, less the class's own.

    References:
        Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.Margin()
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "margin"

    def of_all(self, block: Probabilities) -> Floats:
        return _margins(block.values, block.top)


class _Ranked(Score):
    @property
    def formula(self) -> Formula:
        raise NotImplementedError

    def of_all(self, block: Probabilities) -> Floats:
        parts = (self.formula, block.values, block.top, block.draws)
        if block.values.shape[1] <= MOST_CLASSES_FOR_PAIRS:
            return ranked.scores_by_pairs(*parts)
        return ranked.scores_in_order(*parts, np.argsort(block.values, axis=1))

    def of_truth(self, block: Probabilities, truth: Codes) -> Floats:
        parts = (self.formula, block.values, block.top, block.draws, kernel_form(truth))
        return ranked.true_scores(*parts)

    def fill(
        self, block: Probabilities, limits: Floats, choice: Codes, always: Floats, mask: Mask
    ) -> None:
        if limits.shape[1] > 1:
            super().fill(block, limits, choice, always, mask)
            return
        own_limits = look_up(limits.ravel(), choice)
        parts = self.formula, block.values, block.top, block.draws, own_limits
        own = kernel_form(np.arange(len(mask), dtype=np.int32))
        is_wide = block.values.shape[1] >= FEWEST_CLASSES_FOR_BISECTION
        cutoffs = ranked.cutoffs_by_bisection if is_wide else ranked.cutoffs_by_rank
        _mark_likely(block.values, cutoffs(*parts)[:, None], own, always, mask)


@dataclass(frozen=True)
class APS(_Ranked):
    """The mass of the likelier classes. Sets grow with the model's doubt (Romano et al. 2020).

    References:
        Romano, Sesia and Candès (2020), "Classification with Valid and Adaptive Coverage".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.APS()
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "aps"
    formula = Formula(ranked.BY_MASS)


@dataclass(frozen=True)
class RAPS(_Ranked):
    """APS, plus `penalty` for each rank past the first `free_ranks` (Angelopoulos et al. 2021).

    Args:
        penalty: What each further rank adds to the score.
        free_ranks: How many ranks add nothing.

    Raises:
        InputError: If a setting is negative.

    References:
        Angelopoulos, Bates, Malik and Jordan (2021), "Uncertainty Sets for Image Classifiers using
            Conformal Prediction".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.RAPS(penalty=0.1)
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "raps"
    penalty: float = 0.01
    free_ranks: int = 1

    def __post_init__(self) -> None:
        _check_penalty(self)
        object.__setattr__(self, "free_ranks", whole_number(self.free_ranks, "free_ranks"))

    @property
    def formula(self) -> Formula:
        return Formula(ranked.BY_MASS, self.penalty, self.free_ranks)


@dataclass(frozen=True)
class SAPS(_Ranked):
    """The top probability, plus `penalty` for each further rank (Huang et al. 2024).

    Args:
        penalty: What each further rank adds to the score.

    Raises:
        InputError: If a setting is negative.

    References:
        Huang et al. (2024), "Conformal Prediction for Deep Classifier via Label Ranking".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.SAPS(penalty=0.1)
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "saps"
    penalty: float = 0.2

    def __post_init__(self) -> None:
        _check_penalty(self)

    @property
    def formula(self) -> Formula:
        return Formula(ranked.BY_TOP, self.penalty)


@dataclass(frozen=True)
class TopK(_Ranked):
    """The number of likelier classes, so every row gets its k likeliest.

    References:
        Angelopoulos, Bates, Malik and Jordan (2021), "Uncertainty Sets for Image Classifiers using
            Conformal Prediction".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.TopK()
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "top_k"
    formula = Formula(ranked.BY_RANK)


def _check_penalty(score: RAPS | SAPS) -> None:
    if not isinstance(score.penalty, Real) or not 0 <= score.penalty < math.inf:
        raise InputError.about("penalty", f"must be a number from 0, not {score.penalty!r}.")
    object.__setattr__(score, "penalty", float(score.penalty))


@dataclass(frozen=True)
class OwnScore(Score):
    """A user's function from rows × classes of probabilities to scores of the same shape."""

    name = "own"
    function: Callable[[Floats], ArrayLike]

    def of_all(self, block: Probabilities) -> Floats:
        scored = ~np.isnan(block.top)
        scores = np.full(block.values.shape, np.nan)
        given = block.values[scored].astype(np.float64, copy=False)
        if len(given) == 0:
            return scores
        found = as_floats(self.function(given), "The result of the score function")
        if found.shape != given.shape:
            raise InputError(
                f"The score function must give one score for each row and class, the shape "
                f"{given.shape}, but it gave {found.shape}."
            )
        if np.isnan(found).any():
            raise InputError("The score function gave NaN for a row that has no missing number.")
        scores[scored] = found
        return scores


NAMED = ("lac", "aps", "raps", "saps", "margin", "top_k", "ordinal")

Method = str | Score | Callable[[Floats], ArrayLike]


def score_for(method: Method, argument: str = "method") -> Score:
    """Return the score that a name, a score or a function stands for."""
    if isinstance(method, type) and issubclass(method, Score):
        return method()
    if isinstance(method, Score):
        return method
    if callable(method):
        return OwnScore(cast(Any, method))
    name = str(method).lower().replace("-", "_").replace("topk", "top_k")
    if name not in NAMED:
        raise InputError.about(argument, f"must be one of {some(NAMED, 10)}, not {method!r}.")
    return Score.kinds[name]()


@kernel
def _margins(values: Floats, top: Floats) -> Floats:
    scores = np.empty(values.shape)
    zero, infinity = values.dtype.type(0), values.dtype.type(np.inf)
    for row in each(len(values)):
        highest, leaders, second = top[row], 0, -infinity
        for column in across(0, values.shape[1]):
            value = values[row, column]
            leaders = fold(np.add, leaders, np.int64(value == highest))
            second = fold(larger, second, value - either(value == highest, infinity, zero))
        second = either(leaders > 1, highest, second)
        for column in across(0, values.shape[1]):
            value = values[row, column]
            scores[row, column] = np.float64(either(value == highest, second, highest)) - value
    return scores


@kernel
def _mark_within(
    scores: Floats, limits: Floats, choice: Codes, values: Floats, always: Floats, mask: Mask
) -> None:
    for row in each(len(scores)):
        chosen, floor = np.uint64(choice[row]), always[row]
        if limits.shape[1] == 1:
            limit = limits[chosen, 0]
            for column in across(0, scores.shape[1]):
                mask[row, column] = (scores[row, column] <= limit) | (values[row, column] >= floor)
        else:
            for column in across(0, scores.shape[1]):
                within = scores[row, column] <= limits[chosen, column]
                mask[row, column] = within | (values[row, column] >= floor)


@kernel
def _mark_likely(values: Floats, least: Floats, choice: Codes, always: Floats, mask: Mask) -> None:
    if values.shape[1] == 2 and least.shape[1] == 1:  # too short a row for a loop of its own
        flat, marks = values.reshape(-1), mask.reshape(-1)
        for row in each(len(values)):
            cutoff = smaller(least[np.uint64(choice[row]), 0], always[row])
            marks[2 * row] = flat[2 * row] >= cutoff
            marks[2 * row + 1] = flat[2 * row + 1] >= cutoff
        return
    for row in each(len(values)):
        chosen, floor = np.uint64(choice[row]), always[row]
        if least.shape[1] == 1:
            cutoff = smaller(least[chosen, 0], floor)
            for column in across(0, values.shape[1]):
                mask[row, column] = values[row, column] >= cutoff
        else:
            for column in across(0, values.shape[1]):
                mask[row, column] = values[row, column] >= smaller(least[chosen, column], floor)


@kernel
def _mark_from(values: Floats, least: Any, always: Floats, mask: Mask) -> None:
    """Mark by one cut-off, in a loop that ignores where rows end, and then mend the empty sets."""
    flat, marks = values.reshape(-1), mask.reshape(-1)
    for place in each(len(flat)):
        marks[place] = flat[place] >= least
    for row in each(len(values)):
        if count(always[row] < least):
            cutoff = smaller(least, always[row])
            for column in across(0, values.shape[1]):
                mask[row, column] = values[row, column] >= cutoff
