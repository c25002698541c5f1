"""The error and power of decisions, as Sun and Xia define them.

Each function returns one number, or with `by` a number for each group of *predicted* classes.
With `segments` there is one for each segment, or for each (group, segment).
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from demur.base.errors import InputError
from demur.inputs.arrays import Array, ArrayLike, Codes, Mask
from demur.inputs.classes import true_codes
from demur.inputs.factorize import tally
from demur.inputs.labels import Labels
from demur.inputs.strata import By, Groups, Strata

# A float, or with `by` or `segments` a dict of them. As a union, every caller would need a cast.
Metric = Any


class Decided(Protocol):
    @property
    def accepted(self) -> Mask: ...
    @property
    def codes(self) -> Codes: ...
    @property
    def classes(self) -> Array: ...


def false_decision_proportion(
    y: ArrayLike, decisions: Decided, *, by: By = None, segments: ArrayLike | None = None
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


def power(
    y: ArrayLike, decisions: Decided, *, by: By = None, segments: ArrayLike | None = None
) -> Metric:
    """Return the share of the right predictions that are accepted, or 0 if none is right."""
    right = is_right(y, decisions)
    kept = _tally(right & decisions.accepted, decisions, by, segments)
    split = by is not None or segments is not None
    return _ratios(kept, _tally(right, decisions, by, segments), split)


def is_right(y: ArrayLike, decisions: Decided) -> Mask:
    """Tell which rows' predicted label, accepted or not, is the true one."""
    if not hasattr(decisions, "accepted"):
        raise InputError("Pass the true labels first, and then the result of decide().")
    truth = true_codes(y, _classes(decisions), len(decisions.accepted))[0]
    return np.asarray((truth == decisions.codes) & (truth >= 0))


def _classes(decisions: Decided) -> Labels:
    return Labels(decisions.classes.tolist())


def _tally(
    chosen: Mask, decisions: Decided, by: By, segments: ArrayLike | None
) -> dict[Hashable, int]:
    groups = Groups.from_by(by, _classes(decisions))
    strata, segment = Strata.of(groups, segments, len(chosen), may_be_rare=True)
    stratum = strata.number(groups.of_class[decisions.codes[chosen]], segment[chosen])
    counts = tally(stratum, len(strata))
    return dict(zip(strata.keys(by_group=by is not None), counts.tolist(), strict=True))


def _ratios(parts: Mapping[Hashable, int], wholes: Mapping[Hashable, int], split: bool) -> Metric:
    if not split:
        return sum(parts.values()) / max(sum(wholes.values()), 1)
    return {key: parts[key] / max(whole, 1) for key, whole in wholes.items()}
