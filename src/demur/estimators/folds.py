"""Which rows train and which calibrate. Each split is drawn once, without regard to the labels."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.utils import check_random_state

from demur.base.errors import InputError
from demur.base.levels import exact_level, whole_number
from demur.base.text import counted
from demur.estimators.jobs import run_jobs
from demur.estimators.models import TrainingRows, train
from demur.estimators.rows import take
from demur.inputs.arrays import Array, Codes, Floats, Integers
from demur.inputs.sorted_scores import rows_of_each


class Splitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[Array, Array]]: ...


#: A number of folds, a scikit-learn splitter, or the (training, test) positions of each fold.
Folds = int | Splitter | Iterable[tuple[Array, Array]]
Seed = int | np.random.Generator | np.random.RandomState | None


def generator(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def units(data: TrainingRows) -> tuple[Integers, int]:
    """Return the unit of each row, by first appearance, and how many there are."""
    if data.units is None:
        return np.arange(len(data)), len(data)
    _, first, codes = np.unique(data.units, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes], len(first)


def one_of_each(data: TrainingRows, rng: np.random.Generator) -> Integers:
    """Return a random row of each unit. These rows are independent if the units are."""
    if data.units is None:
        return np.arange(len(data))
    order = rng.permutation(len(data))
    return np.sort(order[np.unique(data.units[order], return_index=True)[1]])


def draw_holdout(data: TrainingRows, size: float, rng: np.random.Generator) -> Integers:
    """Return a share or a number of the rows, in whole units."""
    if isinstance(size, int | np.integer):
        wanted = whole_number(size, "holdout_size", 1)
    else:
        wanted = math.ceil(exact_level(size, "holdout_size") * len(data))
    unit_of_row, count = units(data)
    if wanted >= len(data) or count < 2:
        raise InputError(
            f"holdout_size={size} leaves nothing to train on, of {_sizes(data, count)}.",
            "To calibrate a trained model on every row, pass FrozenEstimator(model).",
        )
    held = np.zeros(count, bool)
    chosen = min(math.ceil(wanted * count / len(data)), count - 1)
    held[rng.choice(count, chosen, replace=False, shuffle=False)] = True
    return np.flatnonzero(held[unit_of_row])


def resample(unit_of_row: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Return the rows of as many units as there are, drawn with replacement."""
    times = np.bincount(rng.integers(count, size=count), minlength=count)
    return np.repeat(np.arange(len(unit_of_row)), times[unit_of_row])


def draw_folds(data: TrainingRows, cv: Any, rng: np.random.Generator) -> list[Integers]:
    """Return the rows that each model is not to see. Every unit is whole, in one fold."""
    unit_of_row, count = units(data)
    if isinstance(cv, LeaveOneOut):
        if count > 1:
            return rows_by_code(unit_of_row)
        cv = 2
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        if whole_number(cv, "cv", 2) > count:
            raise InputError(f"cv={cv} is more folds than the {_sizes(data, count)}.")
        return rows_by_code(fold_of_row(np.array_split(rng.permutation(count), cv))[unit_of_row])
    if isinstance(cv, KFold):
        folds = _partition(cv.split(np.arange(count)), count)
        return rows_by_code(fold_of_row(folds)[unit_of_row])
    splits = cv.split(data.X, data.y, data.groups) if hasattr(cv, "split") else cv
    folds = _partition(splits, len(data))
    if count < len(data):  # a unit that the splitter has cut follows one of its rows
        fold_of_unit, chosen = np.empty(count, np.int64), one_of_each(data, rng)
        fold_of_unit[unit_of_row[chosen]] = fold_of_row(folds)[chosen]
        if len(folds := rows_by_code(fold_of_unit[unit_of_row])) < 2:
            raise InputError(f"cv leaves only one fold of the {_sizes(data, count)}.")
    return folds


def rows_by_code(codes: Array) -> list[Integers]:
    """Return the rows of each fold or segment that has any, in the order of their codes."""
    return [rows for _, rows in rows_of_each(codes, int(codes.max()) + 1)]


def _partition(splits: Iterable[tuple[Array, Array]], rows: int) -> list[Integers]:
    folds, times_left_out, numbers = [], np.zeros(rows, np.int64), np.arange(rows)
    for training, fold in splits:
        fold = numbers[fold]
        np.add.at(times_left_out, fold, 1)
        whole = np.bincount(np.concatenate([numbers[training], fold]), minlength=rows) == 1
        if times_left_out.max() > 1 or not whole.all():
            break
        if len(fold):
            folds.append(fold)
    else:
        if times_left_out.all() and len(folds) > 1:
            return folds
    raise InputError(
        "The test folds of cv must partition the rows: each row in just one, and every other row "
        "in training.",
        "Use a number of folds, KFold, GroupKFold or LeaveOneOut; for a time series, use "
        "EnbPIRegressor.",
    )


def _sizes(data: TrainingRows, count: int) -> str:
    rows = counted(len(data), "sample")
    unit = "distinct row" if data.groups is None else "group"
    return rows if data.units is None else f"{counted(count, unit)} in {rows}"


def fold_of_row(folds: list[Integers]) -> Codes:
    rows = np.concatenate(folds)
    found = np.empty(len(rows), np.int32)
    found[rows] = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    return found


def cross_fit(
    model: object,
    data: TrainingRows,
    folds: list[Integers],
    outputs: Callable[[object, object], Floats],
    n_jobs: int | None = None,
) -> tuple[list[Any], Floats]:
    """Return a model without each fold, and each row's `outputs` under the one that lacks it."""
    fits = run_jobs(_without, ((model, data, fold, outputs) for fold in folds), len(folds), n_jobs)
    models, parts = zip(*fits, strict=True)
    by_fold = np.concatenate(parts)
    by_row = np.empty_like(by_fold)
    by_row[np.concatenate(folds)] = by_fold
    return list(models), by_row


def _without(
    model: object, data: TrainingRows, fold: Integers, outputs: Callable[[object, object], Floats]
) -> tuple[Any, Floats]:
    trained = train(model, data.without(fold))
    return trained, outputs(trained, take(data.X, fold))
