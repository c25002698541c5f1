"""Sets of labels for a stream that may drift."""

import math

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import Level
from demur.base.text import counted
from demur.base.wording import option
from demur.inputs.arrays import ArrayLike, Floats
from demur.inputs.classes import given_classes
from demur.inputs.labels import MISSING
from demur.inputs.order import check_same_order
from demur.inputs.outputs import ModelOutputs
from demur.online.stream import NEVER_COMES, Ids, Stream, as_column
from demur.online.tracker import Adapt, Tracker
from demur.protocol.rows import keeps_index
from demur.sets import PredictionSets
from demur.sets.result import SetSummary
from demur.sets.scorer import SetScorer
from demur.sets.scores import Method, score_for


class OnlineSets(Stream):
    """Sets that keep their long-run coverage however the data moves, as labels come in.

    The guarantee is that of `OnlineIntervals`, for labels that are among the classes. The likeliest
    class is added to a set after its miss is counted, unless `allow_empty`, so an accurate model
    covers more than 1 − alpha and saves up no misses for later.
    Only a full set holds any other label.

    Args:
        scores, y: A history, oldest first, that the model did not train on. With none, give
            `classes`, and the first sets are full.
        alpha, adapt, step, window, decay, delay: As in `OnlineIntervals`.
        classes, method, logits, allow_empty, randomize, seed: As in `SetPredictor`.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Gibbs and Candès (2021), "Adaptive Conformal Inference Under Distribution Shift".
        Barber, Candès, Ramdas and Tibshirani (2023), "Conformal Prediction Beyond Exchangeability".

    Examples:
        >>> import demur
        >>> stream = demur.OnlineSets([[0.9, 0.1]] * 9, ["cat"] * 9, classes=["cat", "dog"])
        >>> stream.predict([[0.8, 0.2]]).to_list()
        [['cat']]
        >>> stream.update("dog")
        >>> stream.predict([[0.8, 0.2]]).to_list()
        [['cat', 'dog']]
    """

    claim = "sets"
    scorer: SetScorer

    def __init__(
        self,
        scores: ArrayLike | None = None,
        y: ArrayLike = (),
        *,
        alpha: Level = 0.1,
        adapt: Adapt = "auto",
        step: Level | None = None,
        window: int | None = None,
        decay: float | None = None,
        delay: int = 0,
        classes: ArrayLike | None = None,
        method: Method = "lac",
        logits: bool = False,
        allow_empty: bool = False,
        randomize: bool = False,
        seed: int = 0,
    ) -> None:
        if scores is None and classes is None:
            raise InputError(
                "Give a history of scores and labels, or else " + option("classes") + "."
            )
        scores = np.empty((0, len(given_classes(classes)))) if scores is None else scores
        outputs = ModelOutputs.of_classifier(scores, y, classes, {}, logits, fewest=0)
        self.format = outputs.format
        self.scorer = SetScorer.of(score_for(method), randomize, seed, allow_empty)
        history = self.scorer.of_truth(outputs, outputs.true_classes(y))[None]
        self._begin(Tracker.starting_from(history, alpha, adapt, window, step, decay), delay)

    @keeps_index
    def predict(self, scores: ArrayLike, *, ids: Ids = None) -> PredictionSets:
        """Return the sets of one row or several, which then await `update`.

        Args:
            scores: Shape (rows, classes), even for one row.
            ids: Shape (rows,). Names for labels that may come in any order. By default they count
                from 0.

        Returns:
            The `PredictionSets`.

        Raises:
            InputError: If the rows are not in the history's form, or an id is already waiting.

        Examples:
            >>> import demur
            >>> stream = demur.OnlineSets([[0.9, 0.1]] * 9, ["cat"] * 9, classes=["cat", "dog"])
            >>> stream.predict([[0.8, 0.2]]).to_list()
            [['cat']]
        """
        check_same_order({"scores": scores, "ids": ids})
        rows = self._rows(scores)
        return self._sets(rows, self._issue(rows, ids))

    @keeps_index
    def replay(self, scores: ArrayLike, y: ArrayLike) -> PredictionSets:
        """Predict and label each row in turn, `delay` rows apart, and return all the sets.

        Args:
            scores: Shape (rows, classes), oldest first.
            y: Shape (rows,). The truth of each row.

        Returns:
            The `PredictionSets` that each row was given before its label.

        Raises:
            InputError: If an argument cannot be used, as when lengths differ or a label is missing.

        Examples:
            >>> import demur
            >>> stream = demur.OnlineSets([[0.9, 0.1]] * 9, ["cat"] * 9, classes=["cat", "dog"])
            >>> stream.replay([[0.8, 0.2]] * 2, ["dog", "dog"]).to_list()
            [['cat'], ['cat', 'dog']]
        """
        check_same_order({"scores": scores, "y": y})
        rows = self._rows(scores)
        return self._sets(rows, self._replay(rows, y))

    def _rows(self, scores: ArrayLike) -> Floats:
        """Return rows × 2 × classes: each class's score, and whether it is always in the set."""
        outputs = self.format.read(scores)
        rows = np.zeros((len(outputs), 2, self.format.width))
        if len(outputs):
            block = self.scorer.block(outputs, slice(None))
            rows[:, 0] = self.scorer.score.of_all(block)
            if not self.scorer.allow_empty:
                rows[:, 1] = block.values == block.top[:, None]
            if block.unscored:
                rows[np.isnan(block.top)] = np.array([[np.nan], [1.0]])
                warn(SetSummary.of_unscored(block.unscored))
        return rows

    def _sets(self, rows: Floats, thresholds: Floats) -> PredictionSets:
        mask = (rows[:, 0] <= thresholds) | (rows[:, 1] > 0)
        other = (thresholds[:, 0] == np.inf) | np.isnan(rows[:, 0, 0])
        return PredictionSets(
            mask, self.format.classes.array, other=other, guarantee=self.guarantee
        )

    def _truths(self, y: object) -> list[int | None]:
        codes = self.format.classes.encode(as_column(y), "y").tolist()
        if MISSING in codes:
            raise InputError.about("y", "has no label.", NEVER_COMES, row=codes.index(MISSING))
        if unknown := sum(code < 0 for code in codes):
            warn(f"The model lacks {counted(unknown, 'label')}, which only a full set holds.")
        return [None if code < 0 else code for code in codes]

    def _score(self, row: Floats, truth: int | None) -> tuple[list[float], bool]:
        if truth is None:
            return [math.inf], False
        return [float(row[0, truth])], bool(row[1, truth])
