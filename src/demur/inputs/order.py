"""Rows are paired by position, so pandas inputs must not say that they belong otherwise."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from demur.base.errors import InputError
from demur.inputs.arrays import index_of


def check_same_order(inputs: Mapping[str, object]) -> None:
    """Refuse two of some arguments, given by name, that have one index in different orders.

    Each may be anything, a `Matrix` or None too. Only a pandas frame or column has an index.
    """
    indexes = [(name, own) for name, each in inputs.items() if (own := index_of(each)) is not None]
    for (first, one), (second, other) in combinations(indexes, 2):
        if _is_reordered(one, other):
            raise InputError.about(
                second,
                f"has the same index as {first} in another order, so their rows could belong "
                "together by position or by index.",
                "To pair them by index, put both in one order with .loc or .sort_index(). If they "
                "are in step as they stand, pass .to_numpy().",
            )


def _is_reordered(one: Any, other: Any) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
        return False
    # A few labels tell most unrelated indexes apart, without hashing either whole.
    few = one[:: len(one) // 64 + 1].unique()
    return bool(
        other.isin(few).sum() >= len(few) and one.isin(other).all() and other.isin(one).all()
    )
