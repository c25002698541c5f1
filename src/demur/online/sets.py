"""Sets of labels for a stream that may drift."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import Level
from demur.base.text import counted
from demur.inputs.arrays import Floats, Matrix
from demur.inputs.classes import given_classes, is_numbered, true_codes
from demur.inputs.labels import MISSING
from demur.online.stream import Stream, StreamState, as_column, warn_of_unscored
from demur.online.tracker import Adapt, Settings, Tracker
from demur.sets import PredictionSets
from demur.sets.predictor import holdout_scores
from demur.sets.probabilities import Probabilities
from demur.sets.scores import Method, ScoreRecord, score_for


@dataclass(frozen=True)
class OnlineSetState:
    probabilities: Probabilities
    score: ScoreRecord
    allow_empty: bool
    stream: StreamState


class OnlineSets(Stream, state=OnlineSetState):
    """Sets that keep their long-run coverage however the data moves, as labels come in.

    The guarantee is that of `OnlineIntervals`, for labels that are among the classes. The likeliest
    class is added to a set after its miss is counted, unless `allow_empty`, so an accurate model
    covers more than 1 − alpha and saves up no misses for later.

    Args:
        scores, y: A history, oldest first, that the model did not train on. With none, give
            `classes`, and the first sets are full.
        classes, method, logits, allow_empty, randomize, seed: As in `SetPredictor`.
        alpha, adapt, step, window, decay, delay: As in `OnlineIntervals`.

    >>> stream = OnlineSets([[0.9, 0.1]] * 9, ["cat"] * 9, classes=["cat", "dog"])
    >>> stream.predict([[0.8, 0.2]]).to_list()
    [['cat']]
    >>> stream.update("dog")
    >>> stream.predict([[0.8, 0.2]]).to_list()
    [['cat', 'dog']]
    """

    noun = "sets"

    def __init__(
        self,
        scores: Any = None,
        y: Any = (),
        *,
        alpha: Level = 0.1,
        adapt: Adapt = "auto",
        step: Level | None = None,
        window: int | None = None,
        decay: float | None = None,
        delay: int = 0,
        classes: Any = None,
        method: Method = "lac",
        logits: bool = False,
        allow_empty: bool = False,
        randomize: bool = False,
        seed: int = 0,
    ) -> None:
        settings = Settings.checked(alpha, adapt, window, step, decay)
        if scores is None and classes is None:
            raise InputError("Give a history of scores and labels, or else classes=.")
        matrix = Matrix(np.empty((0, len(given_classes(classes)))) if scores is None else scores)
        self._method, self._allow_empty = score_for(method), bool(allow_empty)
        self._reader = Probabilities.of_holdout(
            matrix, classes, logits=logits, randomize=randomize, seed=seed
        )
        numbered = is_numbered(matrix, classes)
        truth = true_codes(y, self._reader.classes, matrix.rows, numbered=numbered)
        history = holdout_scores(matrix, truth, self._reader, self._method)
        self._begin(Tracker.starting_from(settings, history[None]), delay)

    def predict(self, scores: Any, *, ids: Any = None) -> PredictionSets:
        """Return the sets of a matrix of one row or several, which then await `update`.

        `ids` name the rows, for labels that may come in any order. By default they count from 0.
        """
        rows = self._rows(scores)
        return self._sets(rows, self._issue(rows, ids))

    def replay(self, scores: Any, y: Any) -> PredictionSets:
        """Predict and label each row in turn, `delay` rows apart, and return all the sets."""
        rows = self._rows(scores)
        return self._sets(rows, self._replay(rows, y))

    def _rows(self, scores: Any) -> Floats:
        """Return rows × 2 × classes: each class's score, and whether it is always in the set."""
        matrix = self._reader.batch(scores)
        rows = np.zeros((matrix.rows, 2, len(self._reader.classes)))
        if matrix.rows:
            block = self._reader.block(matrix, slice(None))
            rows[:, 0] = self._method.of_all(block)
            if not self._allow_empty:
                rows[:, 1] = block.values == block.top[:, None]
            if block.unscored:
                rows[np.isnan(block.top)] = np.array([[np.nan], [1.0]])
                warn_of_unscored(block.unscored, "a full set")
        return rows

    def _sets(self, rows: Floats, thresholds: Floats) -> PredictionSets:
        mask = (rows[:, 0] <= thresholds) | (rows[:, 1] > 0)
        return PredictionSets(mask, self._reader.classes.array, self._tracker.promise(self.noun))

    def _truths(self, y: Any) -> list[Any]:
        codes = self._reader.classes.encode(as_column(y), "y").tolist()
        if MISSING in codes:
            raise InputError(
                f"y has no label at position {codes.index(MISSING)}. For a label that will never "
                "come, call forget."
            )
        if unknown := sum(code < 0 for code in codes):
            warn(f"The model has no class for {counted(unknown, 'label')}, which no set can hold.")
        return [None if code < 0 else code for code in codes]

    def _score(self, row: Floats, truth: Any) -> tuple[list[float], bool]:
        if truth is None:
            return [math.inf], False
        return [float(row[0, truth])], bool(row[1, truth])

    @property
    def _state(self) -> OnlineSetState:
        record = ScoreRecord.of(self._method)
        return OnlineSetState(self._reader, record, self._allow_empty, self._stream_state())

    @_state.setter
    def _state(self, state: OnlineSetState) -> None:
        self._reader, self._allow_empty = state.probabilities, state.allow_empty
        self._method = state.score.rebuilt()
        self._resume(state.stream)
