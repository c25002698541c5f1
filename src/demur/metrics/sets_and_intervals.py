"""How often sets and intervals held the truth, and how large they were.

`result` is what `predict` gave. Other libraries' results work too: a boolean mask of rows ×
classes, with labels 0…K−1, or rows × 2 of bounds. A mean over no rows is NaN.
"""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.levels import Level, exact_level
from demur.inputs.arrays import (
    Codes,
    Floats,
    Mask,
    Matrix,
    as_floats,
    as_numbers,
    is_frame,
    kernel_form,
    to_numpy,
)
from demur.inputs.classes import align_columns
from demur.inputs.labels import MISSING, Labels
from demur.inputs.strata import REST, By, Groups, Segments
from demur.metrics.decisions import Metric

Bins = int | Sequence[float]


def covered(y: Any, result: Any) -> Mask:
    """Tell for each row whether its set or interval holds the truth: all of it, if it has parts."""
    if (sets := _as_sets(result)) is None:
        lower, upper = _as_bounds(result)
        if is_frame(y) and lower.ndim == 2:  # matched by name, as the hold-out's was
            y = _by_target(y, result.targets)
        values = _true_values(y, lower.shape)
        inside = (lower <= values) & (values <= upper)
        return np.asarray(inside if inside.ndim == 1 else inside.all(axis=1))
    mask, classes = sets
    if getattr(result, "several_labels", False):
        return np.asarray(~(result.truth(y) & ~mask).any(axis=1))
    truth = _true_classes(y, classes, len(mask))
    if not hasattr(result, "classes") and truth.min(initial=0) < 0:
        raise InputError(
            f"A bare mask has the classes 0 to {len(classes) - 1}, and y holds others. Pass "
            "demur.PredictionSets(mask, classes)."
        )
    return _holds(kernel_form(mask), truth)


def coverage(y: Any, result: Any, *, by: By = None, segments: Any = None) -> Metric:
    """Return the share of rows that are covered.

    With `by`, return a share for each *true* class or group of classes. With `segments`, return
    one for each segment, or for each (group, segment).

    >>> coverage([1.0, 5.0], [[0, 2], [0, 2]])
    0.5
    """
    hits = covered(y, result)
    if by is None:
        return _mean(hits, segments)
    if (sets := _as_sets(result)) is None:
        raise InputError("by= is for sets. For intervals use segments=, or coverage_by_feature.")
    classes = sets[1]
    truth = _true_classes(y, classes, len(hits))
    if by == "class" and (truth < 0).any():  # labels that no set can hold are classes too
        classes = classes.extended(np.asarray(to_numpy(y, "y"), object).ravel()[truth < 0].tolist())
        truth = classes.encode(y, "y")
    groups = Groups.from_by(by, classes, keep_rest=True)
    group = np.append(groups.of_class, groups.names.code(REST))[truth]
    if segments is None:
        return _means(hits, group, groups.names.values)
    found, segment = Segments.of_holdout(segments, len(hits), len(groups), may_be_rare=True)
    keys = [(name, found.name(code)) for code in range(len(found)) for name in groups.names.values]
    return _means(hits, segment * len(groups) + group, keys)


def mean_size(result: Any, *, segments: Any = None) -> Metric:
    """Return the mean number of labels in a set, or the mean width of an interval."""
    if segments is None and (sets := _as_sets(result)) is not None:
        return np.count_nonzero(sets[0]) / len(sets[0]) if len(sets[0]) else math.nan
    return _mean(_sizes(result), segments)


mean_width = mean_size


def coverage_by_size(y: Any, result: Any, *, bins: Bins | None = None) -> dict[Hashable, float]:
    """Return the coverage among the sets of each size, or in `bins` of size or width."""
    sizes, hits = _sizes(result), covered(y, result)
    if bins is None and sizes.dtype.kind == "i":
        return _means(hits, sizes, range(sizes.max(initial=0) + 1))
    return _in_bins(hits, sizes.astype(np.float64), 5 if bins is None else bins)


def coverage_by_feature(
    y: Any, result: Any, feature: Any, *, bins: Bins = 10
) -> dict[Hashable, float]:
    """Return the coverage in bins of a numeric feature. Rows with no value have the key None.

    `bins` is a number of about equally full bins, whose keys are their least and greatest value.
    Or it is a list of cuts, and a key is the two cuts around a bin. A value on a cut goes above it.
    """
    hits = covered(y, result)
    return _in_bins(hits, as_numbers(feature, "feature", len(hits)), bins)


def interval_score(y: Any, result: Any, alpha: Level, *, segments: Any = None) -> Metric:
    """Return the mean of the width plus 2/alpha times the distance of a miss (Winkler's score).

    Lower is better. One infinite or empty interval makes it infinite.
    """
    lower, upper = _as_bounds(result)
    if lower.ndim != 1:
        raise InputError("The interval score is for one target: pass one target's intervals.")
    penalty = float(2 / exact_level(alpha))
    return _mean(_interval_scores(_true_values(y, lower.shape), lower, upper, penalty), segments)


def missed_share(y: Any, result: Any, *, segments: Any = None) -> Metric:
    """Return the mean share of a row's true labels that its multi-label set lacks."""
    if not getattr(result, "several_labels", False):
        raise InputError("Pass the true labels first, and then a MultiLabelPredictor's result.")
    truth = result.truth(y)
    return _mean((truth & ~result.mask).sum(axis=1) / np.maximum(truth.sum(axis=1), 1), segments)


def _as_sets(result: Any) -> tuple[Mask, Labels] | None:
    if hasattr(result, "classes") and hasattr(result, "mask"):
        return result.mask, Labels(tuple(result.classes.tolist()))
    if not hasattr(result, "lower"):
        mask = to_numpy(result, "result")
        if mask.dtype == bool and mask.ndim == 2:
            return mask, Labels(tuple(range(mask.shape[1])))
    return None


def _as_bounds(result: Any) -> tuple[Floats, Floats]:
    if hasattr(result, "lower") and hasattr(result, "upper"):
        return result.lower, result.upper
    bounds = to_numpy(result, "result")
    if bounds.shape[1:] != (2,) or bounds.dtype == bool:
        raise InputError("Pass the true values first, and then the result of predict().")
    lower, upper = as_floats(bounds, "result").T
    return lower, upper


def _by_target(y: Any, targets: tuple[Hashable, ...]) -> Floats:
    matrix = Matrix(y, "y")
    if targets != tuple(range(len(targets))):
        align_columns(matrix, Labels(targets), targets)
    return matrix.block(slice(None), np.float64)


def _true_values(y: Any, shape: tuple[int, ...]) -> Floats:
    values = as_numbers(y, "y", shape[0]) if len(shape) == 1 else as_floats(y, "y")
    if values.shape != shape:
        raise InputError(f"y has the shape {values.shape}, but the bounds have {shape}.")
    if np.isnan(values.min(initial=0)):
        raise InputError(f"y has no value at position {np.argwhere(np.isnan(values))[0, 0]}.")
    return values


def _true_classes(y: Any, classes: Labels, rows: int) -> Codes:
    truth = classes.encode(y, "y", rows)
    if truth.min(initial=0) == MISSING:
        raise InputError(f"y has no true label at position {int(truth.argmin())}.")
    if rows > 1 and truth.max() < 0:
        raise InputError("No label in y is one of the sets' classes.")
    return truth


def _sizes(result: Any) -> Any:
    if (sets := _as_sets(result)) is not None:
        return result.sizes if hasattr(result, "sizes") else sets[0].sum(axis=1)
    lower, upper = _as_bounds(result)
    widths = _widths(kernel_form(lower.ravel()), kernel_form(upper.ravel())).reshape(lower.shape)
    return widths if widths.ndim == 1 else widths.mean(axis=1)


def _mean(values: Any, segments: Any) -> Metric:
    if segments is not None:
        found, segment = Segments.of_holdout(segments, len(values), may_be_rare=True)
        return _means(values, segment, [found.name(code) for code in range(len(found))])
    total = np.count_nonzero(values) if values.dtype == bool else values.sum()
    return float(total / len(values)) if len(values) else math.nan


def _means(values: Any, codes: Any, keys: Sequence[Hashable]) -> dict[Hashable, float]:
    """Return the mean under each key that has rows."""
    rows, totals = np.bincount(codes), np.bincount(codes, values)
    filled = np.flatnonzero(rows).tolist()
    return {keys[code]: float(totals[code] / rows[code]) for code in filled}


def _in_bins(hits: Mask, values: Floats, bins: Bins) -> dict[Hashable, float]:
    if isinstance(bins, int | np.integer):
        cuts, keys = _equal_bins(values, int(bins))
    else:
        cuts = np.sort(as_numbers(bins, "bins")).tolist()
        keys = list(pairwise([-math.inf, *cuts, math.inf]))
    # NaN sorts last, so a last cut of NaN gives it a bin of its own.
    return _means(hits, np.searchsorted([*cuts, np.nan], values, "right"), [*keys, None])


def _equal_bins(values: Floats, bins: int) -> tuple[list[float], list[Hashable]]:
    """Return the cuts between about equally full bins, and each bin's least and greatest value."""
    if bins < 1:
        raise InputError(f"bins must be at least 1, not {bins}.")
    ordered = np.sort(values[~np.isnan(values)])
    count = min(bins, len(ordered))
    cuts = ordered[np.arange(1, count) * len(ordered) // max(count, 1)]
    starts = [0, *np.searchsorted(ordered, cuts).tolist(), len(ordered)]
    return cuts.tolist(), [
        (ordered[start].item(), ordered[stop - 1].item()) if start < stop else None
        for start, stop in pairwise(starts)
    ]


@kernel
def _holds(mask: Mask, truth: Codes) -> Mask:
    hits = np.empty(len(truth), np.bool_)
    for row, column in enumerate(truth):
        hits[row] = column >= 0 and mask[row, column]
    return hits


@kernel
def _widths(lower: Floats, upper: Floats) -> Floats:
    widths = np.empty(len(lower))
    for row in range(len(lower)):
        widths[row] = 0.0 if lower[row] >= upper[row] else upper[row] - lower[row]
    return widths


@kernel
def _interval_scores(y: Floats, lower: Floats, upper: Floats, penalty: float) -> Floats:
    scores = np.empty(len(y))
    for row in range(len(y)):
        low, high = lower[row], upper[row]
        miss = max(low - y[row], y[row] - high, 0.0)
        scores[row] = np.inf if low > high else high - low + penalty * miss
    return scores
