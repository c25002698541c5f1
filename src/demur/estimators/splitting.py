"""What the split estimators share: some rows train, and the others calibrate."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self, TypedDict

import numpy as np

from demur.base.errors import warn
from demur.base.levels import Level
from demur.conformal.predictor import SplitPredictor
from demur.conformal.results import CoverageResult
from demur.estimators.base import Wrapper
from demur.estimators.folds import Seed, draw_holdout, generator, one_of_each, units
from demur.estimators.models import TrainingRows, is_frozen, warn_if_trained
from demur.estimators.rows import ModelInput, check_rows, pickable, take_each
from demur.inputs.arrays import ArrayLike, Integers
from demur.inputs.keys import factorize_keys


@dataclass(frozen=True)
class Split:
    """The rows to train on, and those to calibrate on with their own keyword arguments."""

    training: TrainingRows
    holdout: TrainingRows
    options: dict[str, Any]
    rng: np.random.Generator

    def seed(self) -> int:
        return int(self.rng.integers(2**63))

    def only(self, rows: Integers) -> Split:
        options = take_each(self.options, rows, len(self.holdout))
        return replace(self, holdout=self.holdout[rows], options=options)

    def independent(self) -> Split:
        """Return the split with one hold-out row of each unit."""
        return (
            self if self.holdout.units is None else self.only(one_of_each(self.holdout, self.rng))
        )

    def pooled(self, chosen: Integers) -> Split:
        """Return the split with each unit's weight of 1 shared among its rows.

        Only the segments of the `chosen` rows are kept, in their order, so the strata are theirs.
        """
        unit, kept = units(self.holdout)[0], np.ones(len(self.holdout), bool)
        if (segments := self.options["segments"]) is not None:
            codes = factorize_keys(segments, "segments")[0]
            kept = np.isin(codes, codes[chosen])
        kept[chosen] = False
        weighed = replace(self, options=self.options | {"weights": 1 / np.bincount(unit)[unit]})
        return weighed.only(np.append(chosen, np.flatnonzero(kept)))


class SplitWrapper(Wrapper):
    """An estimator that calibrates on rows that it did not train on."""

    __metadata_request__fit: ClassVar = {"segments": True}

    holdout_size: float
    random_state: Seed
    holdout_rows_: Integers

    def _fit_split(self, data: TrainingRows, **columns: Any) -> Self:
        """`columns` are the score layer's arguments that may hold one value a row."""
        rng = generator(self.random_state)
        for name, column in columns.items():
            if column is not None and not isinstance(column, Mapping | Real):
                columns[name] = pickable(column, name)
                check_rows(columns[name], name, len(data))
        if all(map(is_frozen, self._models().values())):
            rows, split = np.arange(len(data)), Split(data, data, columns, rng)
        else:
            for role, model in self._models().items():
                warn_if_trained(role, model)
            rows = draw_holdout(data, self.holdout_size, rng)
            held = take_each(columns, rows, len(data))
            split = Split(data.without(rows), data[rows], held, rng)
        self._calibrate(split)
        self.holdout_rows_, self._fitted = rows, True
        return self

    @abstractmethod
    def _calibrate(self, split: Split) -> None: ...

    def _before_check(self) -> None:
        self._check_fitted()
        if self._has_groups:
            warn(
                "The estimator was fitted with groups, and new rows are tested as if independent. "
                "Give one random row of each new group, or false alarms will be too common."
            )


class CoverageOptions(TypedDict, total=False):
    """The keywords that an estimator hands on to its predictor."""

    segments: ArrayLike | None
    conditions: ArrayLike | None
    weights: ArrayLike | None
    confidence: Level | None
    allow_shift: bool | None


class WeighableSplit(SplitWrapper):
    __metadata_request__fit: ClassVar = {"weights": True, "conditions": True}

    def fit(  # type: ignore[override]
        self,
        X: ModelInput,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        conditions: ArrayLike | None = None,
        weights: ArrayLike | Mapping[Any, float] | None = None,
        **params: object,
    ) -> Self:
        """Split the rows at random, train on one part, and calibrate on the other.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            y: Shape (rows,). The labels.
            sample_weight: Shape (rows,). A weight a row, for training only.
            groups: Shape (rows,). One key a row, such as a patient. Each group falls wholly in one
                part, and the guarantee is for a random row of a new group. Without them, the copies
                of a row are treated as a group.
            segments: Shape (rows,). One key a row, such as a site. The guarantee then holds in
                each.
            conditions: Shape (rows, columns). Overlapping groups and features in which the
                guarantee holds too, as `IntervalPredictor` takes them.
            weights: Shape (rows,). For calibration under a known shift, as the score layer takes
                them.
            **params: Passed to the model's `fit`, and sliced where they have one value a row.

        Returns:
            This estimator.

        Raises:
            InputError: If an option or the rows cannot be used.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import Ridge
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.SplitConformalRegressor(Ridge(), random_state=0).fit(X, y)
            >>> len(model.holdout_rows_)
            20
        """
        columns = {"segments": segments, "conditions": conditions, "weights": weights}
        return self._fit_split(
            self._start(X, y, sample_weight, groups, params, **columns), **columns
        )

    def _predictor[Predictor: SplitPredictor[Any]](
        self, split: Split, make: Callable[[Split], Predictor]
    ) -> Predictor:
        """Calibrate on one row a unit and, where that is proven, on all the rows of groups too."""
        is_plain = split.options["weights"] is None and split.options["conditions"] is None
        if self._unit != "group" or not is_plain:
            return make(split.independent())
        predictor = make(split.only(chosen := one_of_each(split.holdout, split.rng)))
        predictor.pooled = make(split.pooled(chosen)).calibration
        return predictor

    def _calibrated(self) -> Any:
        self._before_check()
        return self.predictor_

    def _passed(self, options: CoverageOptions) -> dict[str, Any]:
        return {**options, "allow_shift": self._allows(options.get("allow_shift"))}

    def _told[Result: CoverageResult](self, result: Result) -> Result:
        if self._unit == "row" or result.guarantee is None:
            return result
        return replace(result, guarantee=self._worded(result.guarantee))
