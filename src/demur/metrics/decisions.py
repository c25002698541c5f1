"""The error and power of decisions, as Sun and Xia define them.

Each function returns one number, or with `by` a number for each group of *predicted* classes.
With `segments` there is one for each segment, or for each (group, segment).
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from demur.base.errors import InputError
from demur.inputs.arrays import Codes, Mask
from demur.inputs.labels import MISSING, Labels
from demur.inputs.strata import By, Groups, Segments

# A float, or with `by` or `segments` a dict of them. As a union, every caller would need a cast.
Metric = Any


class Decided(Protocol):
    @property
    def accepted(self) -> Mask: ...
    @property
    def codes(self) -> Codes: ...
    @property
    def classes(self) -> Any: ...


def false_decision_proportion(
    y: Any, decisions: Decided, *, by: By = None, segments: Any = None
) -> Metric:
    """Return the share of accepted rows that are wrong, or 0 if none is accepted (equation 3)."""
    return pooled_false_decision_rate([(y, decisions, segments)], by=by)


def pooled_false_decision_rate(batches: Iterable[tuple[Any, ...]], *, by: By = None) -> Metric:
    """Return wrong accepted rows over accepted rows, both summed over batches: the paper's mFDR.

    Each batch is `(y, decisions)` or `(y, decisions, segments)`.
    """
    wrong: Counter[Hashable] = Counter()
    accepted: Counter[Hashable] = Counter()
    split = by is not None
    for y, decisions, *rest in batches:
        segments = rest[0] if rest else None
        split |= segments is not None
        right = is_right(y, decisions)
        wrong.update(_tally(decisions.accepted & ~right, decisions, by, segments))
        accepted.update(_tally(decisions.accepted, decisions, by, segments))
    return _ratios(wrong, accepted, split)


def power(y: Any, decisions: Decided, *, by: By = None, segments: Any = None) -> Metric:
    """Return the share of the right predictions that are accepted, or 0 if none is right."""
    right = is_right(y, decisions)
    kept = _tally(right & decisions.accepted, decisions, by, segments)
    split = by is not None or segments is not None
    return _ratios(kept, _tally(right, decisions, by, segments), split)


def is_right(y: Any, decisions: Decided) -> Mask:
    """Tell which rows' predicted label, accepted or not, is the true one."""
    if not hasattr(decisions, "accepted"):
        raise InputError("Pass the true labels first, and then the result of decide().")
    truth = _classes(decisions).encode(y, "y", len(decisions.accepted))
    if (truth == MISSING).any():
        raise InputError(f"y has no true label at position {int(np.argmax(truth == MISSING))}.")
    return np.asarray((truth == decisions.codes) & (truth >= 0))


def _classes(decisions: Decided) -> Labels:
    return Labels(tuple(decisions.classes.tolist()))


def _tally(chosen: Mask, decisions: Decided, by: By, segments: Any) -> dict[Hashable, int]:
    groups = Groups.from_by(by, _classes(decisions))
    cells = groups.of_class[decisions.codes[chosen]].astype(np.int64)
    keys = list(groups.names.values)
    if segments is not None:
        found, segment = Segments.of_holdout(segments, len(chosen), may_be_rare=True)
        names = [found.name(code) for code in range(len(found))]
        cells += segment[chosen].astype(np.int64) * len(groups)
        keys = names if by is None else [(group, name) for name in names for group in keys]
    return dict(zip(keys, np.bincount(cells, minlength=len(keys)).tolist(), strict=True))


def _ratios(parts: Mapping[Hashable, int], wholes: Mapping[Hashable, int], split: bool) -> Metric:
    if not split:
        return sum(parts.values()) / max(sum(wholes.values()), 1)
    return {key: parts[key] / max(whole, 1) for key, whole in wholes.items()}
