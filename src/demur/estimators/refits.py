"""What the two full conformal estimators share: the training rows with one new row among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.text import some
from demur.estimators.base import Wrapper
from demur.estimators.folds import Seed, draw_folds, generator, one_of_each
from demur.estimators.models import TrainingRows, refuse_frozen
from demur.estimators.rows import (
    check_rows,
    checked_column,
    one_a_row,
    pickable,
    row_count,
    stack,
    take,
)
from demur.inputs.arrays import Integers

# The shift check needs predictions for unseen rows. They cost less than the refits for one row.
CHECK_FOLDS, FEWEST_ROWS_TO_CHECK = 5, 25


@dataclass(frozen=True)
class Joined:
    """The training rows and one new row, which stands at `place`."""

    data: TrainingRows
    place: int

    def labelled(self, candidate: object) -> TrainingRows:
        y = self.data.y.copy()
        y[self.place] = candidate
        return replace(self.data, y=y)


class FullWrapper(Wrapper):
    """An estimator that keeps its training rows, to train on them again with each new row."""

    random_state: Seed

    def _keep(
        self, data: TrainingRows, alternative: str
    ) -> tuple[TrainingRows, np.random.Generator, list[Integers]]:
        """Keep the rows, less copies. The folds are for the shift check: none if rows are few."""
        refuse_frozen(self.estimator, type(self).__name__, f"Use {alternative} for one.")
        if self._unit == "group":
            raise InputError(
                "Full conformal cannot keep groups apart, since it trains on every row.",
                f"Pass groups to {alternative} instead.",
            )
        rng = generator(self.random_state)
        if data.units is not None:
            data = replace(data[one_of_each(data, rng)], units=None)
        # A model may depend on the order of its rows. In a random one, no row is special.
        self._order = rng.permutation(len(data) + 1)
        self._training = data[np.arange(len(data))]  # a copy, as the user may go on to change X
        folds = draw_folds(data, CHECK_FOLDS, rng) if len(data) >= FEWEST_ROWS_TO_CHECK else []
        return data, rng, folds

    def _row_params(
        self, X: object, sample_weight: object, params: dict[str, object]
    ) -> dict[str, Any]:
        """Return the new rows' own values of the arguments that `fit` had for each row."""
        if sample_weight is not None:
            params["sample_weight"] = checked_column(sample_weight, "sample_weight", row_count(X))
        given, fitted = self._route(params, None)["estimator"], self._training.params["estimator"]
        needed = {name for name, value in fitted.items() if one_a_row(value, len(self._training))}
        if differing := sorted(needed ^ given.keys()):
            raise InputError(
                f"Give {some(differing)} both to fit and for the new rows, or to neither: full "
                "conformal is valid only if a new row is trained on like any other."
            )
        for name, value in given.items():
            check_rows(pickable(value, name), name, row_count(X))
        return given

    def _each_joined(self, X: object, given: dict[str, object]) -> Iterator[Joined]:
        data, place = self._training, int(self._order.argmax())
        fitted, y = data.params["estimator"], np.append(data.y, data.y[:1])
        for row in np.arange(row_count(X))[:, None]:
            params = {name: stack(fitted[name], take(value, row)) for name, value in given.items()}
            both = stack(data.X, take(X, row))
            rows = TrainingRows(both, y, data.classes, {"estimator": fitted | params})
            yield Joined(rows[self._order], place)
