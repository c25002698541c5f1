"""What the two full conformal estimators share: the training rows with one new row among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.text import some
from demur.estimators.base import Wrapper
from demur.estimators.folds import draw_folds, generator
from demur.estimators.models import Data, refuse_frozen
from demur.estimators.rows import one_a_row, pickable, row_count, stack, take
from demur.estimators.targets import check_rows, checked_column
from demur.inputs.arrays import Integers

# The shift check needs predictions for unseen rows. They cost less than the refits for one row.
WATCH_FOLDS, FEWEST_ROWS_TO_WATCH = 5, 25


@dataclass(frozen=True)
class Joined:
    """The training rows and one new row, which stands at `place`."""

    data: Data
    place: int

    def labelled(self, candidate: Any) -> Data:
        y = self.data.y.copy()
        y[self.place] = candidate
        return replace(self.data, y=y)


class FullWrapper(Wrapper):
    """An estimator that keeps its training rows, to train on them again with each new row."""

    random_state: Any

    def _keep(self, data: Data, alternative: str) -> tuple[np.random.Generator, list[Integers]]:
        """Keep the rows, and return the folds for the shift check: none if rows are too few."""
        refuse_frozen(self.estimator, type(self).__name__, f"Use {alternative} for one.")
        if data.groups is not None:
            raise InputError(
                "Full conformal cannot keep groups apart, since it trains on every row. Pass "
                f"groups to {alternative} instead."
            )
        rng = generator(self.random_state)
        # A model may depend on the order of its rows. In a random one, no row is special.
        self._order = rng.permutation(len(data) + 1)
        self._data = data[np.arange(len(data))]  # a copy, as the user may go on to change X
        return rng, draw_folds(data, WATCH_FOLDS, rng) if len(data) >= FEWEST_ROWS_TO_WATCH else []

    def _row_params(self, X: Any, sample_weight: Any, params: dict[str, Any]) -> dict[str, Any]:
        """Return the new rows' own values of the arguments that `fit` had for each row."""
        if sample_weight is not None:
            params["sample_weight"] = checked_column(sample_weight, "sample_weight", row_count(X))
        given, fitted = self._route(params, None)["estimator"], self._data.params["estimator"]
        needed = {name for name, value in fitted.items() if one_a_row(value, len(self._data))}
        if differing := sorted(needed ^ given.keys()):
            raise InputError(
                f"Give {some(differing)} both to fit and for the new rows, or to neither: full "
                "conformal is valid only if a new row is trained on like any other."
            )
        for name, value in given.items():
            check_rows(pickable(value, name), name, row_count(X))
        return given

    def _each_joined(self, X: Any, given: dict[str, Any]) -> Iterator[Joined]:
        data, place = self._data, int(self._order.argmax())
        fitted, y = data.params["estimator"], np.append(data.y, data.y[:1])
        for row in np.arange(row_count(X))[:, None]:
            params = {name: stack(fitted[name], take(value, row)) for name, value in given.items()}
            rows = Data(
                stack(data.X, take(X, row)), y, data.classes, {"estimator": fitted | params}
            )
            yield Joined(rows[self._order], place)
