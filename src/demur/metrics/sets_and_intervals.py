"""How often sets and intervals held the truth, and how large they were.

`result` is what `predict` gave. Other libraries' results work too: a boolean mask of rows ×
classes, with labels 0…K−1, or rows × 2 of bounds. A mean over no rows is NaN.
"""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.lanes import each, either
from demur.base.levels import Level, exact_level, whole_number
from demur.conformal.results import CoverageResult, total
from demur.inputs.arrays import (
    Array,
    ArrayLike,
    Codes,
    Floats,
    Mask,
    Matrix,
    as_floats,
    as_numbers,
    is_frame,
    refuse_rows,
    to_numpy,
)
from demur.inputs.classes import align_columns, true_codes
from demur.inputs.conditions import Conditions
from demur.inputs.labels import Labels
from demur.inputs.order import check_same_order
from demur.inputs.strata import ONE_GROUP, By, Groups, Strata
from demur.inputs.top import pick
from demur.intervals.boxes import Boxes
from demur.intervals.result import Intervals
from demur.metrics.decisions import Metric
from demur.protocol.levels import ByLevel
from demur.protocol.rows import check_in_step
from demur.sets.multilabel import MultiLabelSets
from demur.sets.result import PredictionSets

Predictions = CoverageResult | ArrayLike
Bins = int | Sequence[float]


def covered(y: ArrayLike, result: Predictions) -> Mask:
    """Tell for each row whether its set or interval holds the truth: all of it, if it has parts.

    Args:
        y: Shape (rows,). The truth of each row.
        result: Sets or intervals; or shape (rows, classes) of bool; or shape (rows, 2) of bounds.

    Returns:
        Shape (rows,), of bool.

    Raises:
        InputError: If `y` does not fit the result.

    Examples:
        >>> import demur
        >>> demur.metrics.covered([1, 5], [[0, 2], [0, 4]])
        array([ True, False])
    """
    check_in_step(result, y)
    if (sets := _as_sets(result)) is None:
        lower, upper = _as_bounds(result)
        if is_frame(y) and isinstance(result, Boxes):  # matched by name, as the hold-out's was
            y = _by_target(y, result.targets)
        values = _true_values(y, lower.shape)
        inside = (lower <= values) & (values <= upper)
        return np.asarray(inside if inside.ndim == 1 else inside.all(axis=1))
    mask, classes = sets
    if isinstance(result, MultiLabelSets):
        return np.asarray(~(result.truth(y) & ~mask).any(axis=1))
    truth = _true_classes(y, classes, len(mask))
    if not isinstance(result, PredictionSets) and truth.min(initial=0) < 0:
        raise InputError(
            f"A bare mask has the classes 0 to {len(classes) - 1}, and y holds others.",
            "Pass demur.PredictionSets(mask, classes).",
        )
    hits = pick(mask, truth)
    if isinstance(result, PredictionSets) and truth.min(initial=0) < 0:
        np.copyto(hits, result.other, where=truth < 0)
    return hits


def coverage(
    y: ArrayLike,
    result: Predictions,
    *,
    by: By = None,
    segments: ArrayLike | None = None,
    conditions: ArrayLike | None = None,
) -> Metric:
    """Return the share of rows that are covered: the empirical coverage.

    Args:
        y: Shape (rows,). The truth of each row.
        result: Sets or intervals; or shape (rows, classes) of bool; or shape (rows, 2) of bounds.
        by: "class" or groups of classes, for a share for each *true* one.
        segments: Shape (rows,). Give a figure for each segment.
        conditions: Shape (rows, groups), of 0 and 1. Give a figure for each group that has rows,
            though they overlap.

    Returns:
        A float, or with `by`, `segments` or `conditions` a dict of them.

    Raises:
        InputError: If `y` does not fit the result.

    Examples:
        >>> import demur
        >>> demur.metrics.coverage([1, 5], [[0, 2], [0, 4]])
        0.5
    """
    check_same_order({"y": y, "segments": segments, "conditions": conditions})
    hits = covered(y, result)
    if conditions is not None:
        if by is not None or segments is not None:
            raise InputError.about("conditions", "cannot be given with by or segments.")
        groups_of_rows = Conditions.given(conditions, len(hits)).members()
        return {name: _mean(hits[own], None) for name, own in groups_of_rows.items() if own.any()}
    if by is None:
        return _mean(hits, segments)
    if (sets := _as_sets(result)) is None:
        raise InputError("by= is for sets.", "For intervals use segments=, or coverage_by_feature.")
    classes = sets[1]
    truth = _true_classes(y, classes, len(hits))
    if by == "class" and (truth < 0).any():  # labels that no set can hold are classes too
        classes = classes.extended(np.asarray(to_numpy(y, "y"), object).ravel()[truth < 0].tolist())
        truth = classes.encode(y, "y")
    groups = Groups.from_by(by, classes, keep_rest=True)
    strata, segment = Strata.of(groups, segments, len(hits), may_be_rare=True)
    stratum = strata.number(groups.of_labels(0)[truth], segment)
    return _means(hits, stratum, strata.keys(by_group=True))


def mean_size(result: Predictions, *, segments: ArrayLike | None = None) -> Metric:
    """Return the mean number of labels in a set, or the mean width of an interval.

    Args:
        result: Sets or intervals; or shape (rows, classes) of bool; or shape (rows, 2) of bounds.
        segments: Shape (rows,). Give a figure for each segment.

    Returns:
        A float, or with `segments` a dict of them.

    Raises:
        InputError: If the result is neither sets nor intervals.

    Examples:
        >>> import demur
        >>> demur.metrics.mean_size([[0, 2], [0, 4]])
        3.0
    """
    if segments is None and (sets := _as_sets(result)) is not None:
        return np.count_nonzero(sets[0]) / len(sets[0]) if len(sets[0]) else math.nan
    return _mean(_sizes(result), segments)


mean_width = mean_size


def coverage_by_size(
    y: ArrayLike, result: Predictions, *, bins: Bins | None = None
) -> dict[Hashable, float]:
    """Return the size-stratified coverage: among the sets of each size, or in bins of width.

    Args:
        y: Shape (rows,). The truth of each row.
        result: Sets or intervals; or shape (rows, classes) of bool; or shape (rows, 2) of bounds.
        bins: As in `coverage_by_feature`. By default each size of set, or five bins of width.

    Returns:
        The coverage by size, or by the ends of each bin.

    Raises:
        InputError: If `y` does not fit the result.

    References:
        Angelopoulos, Bates, Malik and Jordan (2021), "Uncertainty Sets for Image Classifiers using
            Conformal Prediction".

    Examples:
        >>> import demur
        >>> demur.metrics.coverage_by_size([1, 5], [[0, 2], [0, 4]], bins=[3])
        {(-inf, 3.0): 1.0, (3.0, inf): 0.0}
    """
    sizes, hits = _sizes(result), covered(y, result)
    if bins is None and sizes.dtype.kind == "i":
        return _means(hits, sizes, range(sizes.max(initial=0) + 1))
    return _in_bins(hits, sizes.astype(np.float64), 5 if bins is None else bins)


def coverage_by_feature(
    y: ArrayLike, result: Predictions, feature: ArrayLike, *, bins: Bins = 10
) -> dict[Hashable, float]:
    """Return the coverage in bins of a numeric feature. Rows with no value have the key None.

    `bins` is a number of about equally full bins, whose keys are their least and greatest value. Or
    it is a list of cuts, and a key is the two cuts around a bin. A value on a cut goes above it,
    and tied values are never split.

    Args:
        y: Shape (rows,). The truth of each row.
        result: Sets or intervals; or shape (rows, classes) of bool; or shape (rows, 2) of bounds.
        feature: Shape (rows,). A number for each row.
        bins: A number of bins, or a list of cuts.

    Returns:
        The coverage by the ends of each bin.

    Raises:
        InputError: If `y` does not fit the result.

    Examples:
        >>> import demur
        >>> demur.metrics.coverage_by_feature([1, 5], [[0, 2], [0, 4]], [20, 70], bins=[50])
        {(-inf, 50.0): 1.0, (50.0, inf): 0.0}
    """
    check_same_order({"y": y, "feature": feature})
    hits = covered(y, result)
    return _in_bins(hits, as_numbers(feature, "feature", len(hits)), bins)


def interval_score(
    y: ArrayLike, result: Predictions, alpha: Level, *, segments: ArrayLike | None = None
) -> Metric:
    """Return the mean of the width plus 2/alpha times the distance of a miss (Winkler's score).

    Lower is better. One infinite or empty interval makes it infinite.

    Args:
        y: Shape (rows,). The truth of each row.
        result: Intervals, or shape (rows, 2) of bounds.
        alpha: The miscoverage level of the intervals.
        segments: Shape (rows,). Give a figure for each segment.

    Returns:
        A float, or with `segments` a dict of them.

    Raises:
        InputError: If `y` does not fit the result.

    References:
        Gneiting and Raftery (2007), "Strictly Proper Scoring Rules, Prediction, and Estimation".

    Examples:
        >>> import demur
        >>> demur.metrics.interval_score([1, 5], [[0, 2], [0, 4]], alpha=0.1)
        13.0
    """
    check_same_order({"y": y, "segments": segments})
    check_in_step(result, y)
    lower, upper = _as_bounds(result)
    if lower.ndim != 1:
        raise InputError("The interval score is for one target: pass one target's intervals.")
    penalty = float(2 / exact_level(alpha))
    return _mean(_interval_scores(_true_values(y, lower.shape), lower, upper, penalty), segments)


def missed_share(y: ArrayLike, result: Predictions, *, segments: ArrayLike | None = None) -> Metric:
    """Return the mean share of a row's true labels that its multi-label set lacks.

    Args:
        y: Shape (rows, classes) of 0 and 1, or a list of true labels for each row.
        result: What a `MultiLabelPredictor` gave.
        segments: Shape (rows,). Give a figure for each segment.

    Returns:
        A float, or with `segments` a dict of them.

    Raises:
        InputError: If `y` does not fit the result.

    References:
        Angelopoulos, Bates, Fisch, Lei and Schuster (2024), "Conformal Risk Control".

    Examples:
        >>> import demur
        >>> predictor = demur.MultiLabelPredictor([[0.9, 0.6, 0.1]] * 9, [[1, 1, 0]] * 9)
        >>> sets = predictor.predict([[0.2, 0.7, 0.6]], alpha=0.1)
        >>> demur.metrics.missed_share([[0, 1]], sets)
        0.5
    """
    check_same_order({"y": y, "segments": segments})
    check_in_step(result, y)
    if not isinstance(result, MultiLabelSets):
        raise InputError("Pass the true labels first, and then a MultiLabelPredictor's result.")
    truth = result.truth(y)
    return _mean((truth & ~result.mask).sum(axis=1) / np.maximum(truth.sum(axis=1), 1), segments)


def _as_array(result: Predictions) -> Array:
    if isinstance(result, ByLevel):
        hint = f"Choose one, as in result.at({next(iter(result.results))})."
        raise InputError("The result was made with a list of levels.", hint)
    if "set_size" in getattr(result, "columns", ()):
        raise InputError("The result is a frame of sets.", "Pass what predict returned itself.")
    return to_numpy(result, "result")


def _as_sets(result: Predictions) -> tuple[Mask, Labels] | None:
    if isinstance(result, PredictionSets):
        return result.mask, Labels(result.classes.tolist())
    if not isinstance(result, Intervals | Boxes):
        mask = _as_array(result)
        if mask.dtype == bool and mask.ndim == 2:
            return mask, Labels(range(mask.shape[1]))
    return None


def _as_bounds(result: Predictions) -> tuple[Floats, Floats]:
    if isinstance(result, Intervals | Boxes):
        return result.lower, result.upper
    bounds = _as_array(result)
    if bounds.shape[1:] != (2,) or bounds.dtype == bool:
        raise InputError("Pass the true values first, and then the result of predict().")
    lower, upper = as_floats(bounds, "result").T
    return lower, upper


def _by_target(y: ArrayLike, targets: tuple[Hashable, ...]) -> Floats:
    matrix = Matrix(y, "y")
    if targets != tuple(range(len(targets))):
        align_columns(matrix, Labels(targets), targets)
    return matrix.block(slice(None), np.float64)


def _true_values(y: ArrayLike, shape: tuple[int, ...]) -> Floats:
    values = as_numbers(y, "y", shape[0]) if len(shape) == 1 else as_floats(y, "y")
    if values.shape != shape:
        raise InputError.about("y", f"has the shape {values.shape}, but the bounds have {shape}.")
    if np.isnan(values.min(initial=0)):
        refuse_rows(np.isnan(values), "y", "has no value.")
    return values


def _true_classes(y: ArrayLike, classes: Labels, rows: int) -> Codes:
    truth = true_codes(y, classes, rows)[0]
    if rows > 1 and truth.max() < 0:
        raise InputError("No label in y is one of the sets' classes.")
    return truth


def _sizes(result: Predictions) -> Array:
    if (sets := _as_sets(result)) is not None:
        return result.sizes if isinstance(result, PredictionSets) else sets[0].sum(axis=1)
    lower, upper = _as_bounds(result)
    widths = Intervals(lower.ravel(), upper.ravel()).widths.reshape(lower.shape)
    return widths if widths.ndim == 1 else widths.mean(axis=1)


def _mean(values: Array, segments: ArrayLike | None) -> Metric:
    if segments is None:
        return total(values) / len(values) if len(values) else math.nan
    strata, segment = Strata.of(ONE_GROUP, segments, len(values), may_be_rare=True)
    return _means(values, segment, strata.keys(by_group=False))


def _means(values: Array, codes: Array, keys: Sequence[Hashable]) -> dict[Hashable, float]:
    """Return the mean under each key that has rows."""
    rows, totals = np.bincount(codes), np.bincount(codes, values)
    filled = np.flatnonzero(rows).tolist()
    return {keys[code]: float(totals[code] / rows[code]) for code in filled}


def _in_bins(hits: Mask, values: Floats, bins: Bins) -> dict[Hashable, float]:
    if isinstance(bins, int | np.integer):
        cuts, keys = equal_bins(values, int(bins))
    else:
        cuts = np.sort(as_numbers(bins, "bins")).tolist()
        keys = list(pairwise([-math.inf, *cuts, math.inf]))
    # NaN sorts last, so a last cut of NaN gives it a bin of its own.
    return _means(hits, np.searchsorted([*cuts, np.nan], values, "right"), [*keys, None])


def equal_bins(values: Floats, bins: int) -> tuple[list[float], list[tuple[float, float] | None]]:
    """Return the cuts between about equally full bins, and each bin's least and greatest value."""
    ordered = np.sort(values[~np.isnan(values)])
    count = min(whole_number(bins, "bins", 1), len(ordered))
    cuts = ordered[np.arange(1, count) * len(ordered) // max(count, 1)]
    starts = [0, *np.searchsorted(ordered, cuts).tolist(), len(ordered)]
    return cuts.tolist(), [
        (ordered[start].item(), ordered[stop - 1].item()) if start < stop else None
        for start, stop in pairwise(starts)
    ]


@kernel
def _interval_scores(y: Floats, lower: Floats, upper: Floats, penalty: float) -> Floats:
    scores = np.empty(len(y))
    for row in each(len(y)):
        low, high = lower[row], upper[row]
        miss = either(y[row] < low, low - y[row], either(y[row] > high, y[row] - high, 0.0))
        scores[row] = either(low > high, np.inf, high - low + penalty * miss)
    return scores
