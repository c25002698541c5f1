"""What online intervals and sets share: rows that await a label, and a threshold that learns."""

import math
import operator
from collections import OrderedDict, deque
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.text import Summarised, Table, counted, share, some
from demur.inputs.arrays import Floats, check_length, to_numpy
from demur.online.tracker import Tracker, TrackerState
from demur.saving.saveable import Saveable

MAX_WAITING = 5_000_000


@dataclass(frozen=True)
class StreamState:
    """A stream as it is saved. The waiting rows are `ids`, `thresholds` and `rows`, in step."""

    tracker: TrackerState
    delay: int
    predicted: int
    covered: int
    ids: tuple[Hashable, ...]
    thresholds: Floats
    rows: Floats


class Stream(Saveable, Summarised):
    """A row is kept as a few numbers, from which a subclass can score it once it has a label."""

    noun: str

    def _begin(self, tracker: Tracker, delay: Any) -> None:
        if not hasattr(delay, "__index__") or not 0 <= delay <= MAX_WAITING:
            raise InputError(
                f"delay must be a whole number of rows from 0 to {MAX_WAITING:,}, not {delay!r}."
            )
        self._tracker, self._delay, self._predicted, self._covered = tracker, int(delay), 0, 0
        self._waiting: OrderedDict[Hashable, tuple[list[float], Floats]] = OrderedDict()

    def _truths(self, y: Any) -> list[Any]:
        """Check some labels, and return them as `_score` takes them."""
        raise NotImplementedError

    def _score(self, row: Floats, truth: Any) -> tuple[list[float], bool]:
        """Return a row's scores, NaN if it has none, and whether any threshold covers it."""
        raise NotImplementedError

    @property
    def waiting(self) -> list[Hashable]:
        """The ids of the rows that await a label, oldest first."""
        return list(self._waiting)

    @property
    def labelled(self) -> int:
        """How many rows have been predicted and then labelled."""
        return self._tracker.labelled

    @property
    def coverage(self) -> float:
        """The share of those rows whose answer held the label, or NaN if there are none."""
        return self._covered / self.labelled if self.labelled else np.nan

    @property
    def level(self) -> float:
        """The level in use now, which falls after misses and rises after hits."""
        return float(self._tracker.level)

    def update(self, y: Any, *, ids: Any = None) -> None:
        """Learn the true labels of some rows that were predicted. A refusal changes nothing.

        Without `ids`, they are those of the oldest waiting rows, and at most `delay` rows may be
        left waiting: one forgotten label would otherwise put every later one on the wrong row.
        """
        truths = self._truths(y)
        if ids is not None:
            keys = self._known(ids, len(truths))
        elif 0 <= len(self._waiting) - len(truths) <= self._delay:
            keys = list(islice(self._waiting, len(truths)))
        else:
            raise InputError(
                f"update got {counted(len(truths), 'label')} for "
                f"{counted(len(self._waiting), 'waiting row')}. Predict each row once, and then "
                "label it. If labels come late, set delay= or pass ids=; if never, call forget."
            )
        for key, truth in zip(keys, truths, strict=True):
            self._learn(*self._waiting.pop(key), truth)

    def forget(self, ids: Any) -> None:
        """Stop waiting for rows whose labels will never come. Nothing is promised of those."""
        for key in self._known(ids, None):
            del self._waiting[key]

    def paragraphs(self) -> list[str | Table]:
        held = f", and {share(self._covered, self.labelled)} of their {self.noun} held the label"
        return [
            f"{counted(self.labelled, 'row has', 'rows have')} been labelled"
            f"{held if self.labelled else ''}. {counted(len(self._waiting), 'row')} waiting.",
            self._tracker.promise(self.noun),
        ]

    def _issue(self, rows: Floats, ids: Any) -> Floats:
        """Return rows × tails of thresholds for new rows, which now await their labels."""
        self._wait(rows, ids)
        return np.array([self._tracker.thresholds]).repeat(len(rows), axis=0)

    def _wait(self, rows: Floats | list[Floats], ids: Any) -> None:
        first, limits = self._predicted, self._tracker.thresholds
        keys = range(first, first + len(rows)) if ids is None else _keys(ids, len(rows))
        if repeated := [key for key in keys if key in self._waiting]:
            raise InputError(f"The id {some(repeated)} is waiting for its label already.")
        if len(self._waiting) + len(rows) > MAX_WAITING:
            raise InputError(
                f"At most {MAX_WAITING:,} rows may await a label. Label or forget some."
            )
        for key, row in zip(keys, rows, strict=True):
            self._waiting[key] = limits, row
        self._predicted += len(rows)

    def _replay(self, rows: Floats, y: Any) -> Floats:
        """Return rows × tails of thresholds, with labels that come `delay` rows late."""
        truths, thresholds = self._truths(y), np.empty((len(rows), self._tracker.settings.tails))
        check_length(len(truths), "y", len(rows))
        late: deque[tuple[list[float], Floats, Any]] = deque()
        for place, (row, truth) in enumerate(zip(rows, truths, strict=True)):
            thresholds[place] = limits = self._tracker.thresholds
            late.append((limits, row, truth))
            if len(late) > self._delay:
                self._learn(*late.popleft())
        for remaining in late:
            self._learn(*remaining)
        self._predicted += len(rows)
        return thresholds

    def _learn(self, limits: list[float], row: Floats, truth: Any) -> None:
        scores, always = self._score(row, truth)
        if not math.isnan(scores[0]):
            missed = any(map(operator.gt, scores, limits))
            self._tracker.learn(scores, missed)
            self._covered += always or not (missed or truth is None)

    def _known(self, ids: Any, rows: int | None) -> list[Hashable]:
        keys = _keys(ids, rows)
        if unknown := [key for key in keys if key not in self._waiting]:
            raise InputError(f"No row with the id {some(unknown)} is waiting for a label.")
        return keys

    def _stream_state(self) -> StreamState:
        waiting = self._waiting.values()
        return StreamState(
            self._tracker.state(),
            self._delay,
            self._predicted,
            self._covered,
            tuple(self._waiting),
            np.array([limits for limits, _ in waiting]),
            np.array([row for _, row in waiting]),
        )

    def _resume(self, state: StreamState) -> None:
        self._begin(Tracker(state.tracker), state.delay)
        self._predicted, self._covered = state.predicted, state.covered
        waiting = zip(state.thresholds.tolist(), state.rows, strict=True)
        self._waiting.update(zip(state.ids, waiting, strict=True))


def as_column(values: Any) -> Any:
    """Take one value as one row."""
    single = values is None or np.isscalar(values) or getattr(values, "ndim", 1) == 0
    return [values] if single else values


def warn_of_unscored(rows: int, everything: str) -> None:
    if rows:
        warn(f"A missing number means that {counted(rows, 'row gets', 'rows get')} {everything}.")


def _keys(ids: Any, rows: int | None) -> list[Hashable]:
    """Return ids as whole numbers or texts, which can be saved. A date becomes its text."""
    given = ids if isinstance(ids, list | tuple) else np.ravel(to_numpy(ids, "ids"))
    keys: list[Hashable] = [_key(one) for one in given]
    if rows is not None and len(keys) != rows:
        raise InputError(f"ids names {counted(len(keys), 'row')}, but there are {rows:,}.")
    if len(set(keys)) < len(keys):
        raise InputError("ids names a row more than once.")
    return keys


def _key(value: Any) -> Hashable:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")  # which, as a Python value, prints as pandas' does
    if isinstance(value, np.generic):
        value = value.item()
    return value if type(value) in (int, str) else str(value)
