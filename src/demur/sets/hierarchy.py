"""Sets that are one node of a tree of classes: "animal", where cat and dog are too close."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.lanes import across, count, each, each_by, either, fold, larger, smaller
from demur.base.text import some
from demur.conformal.results import Origin
from demur.inputs.arrays import Array, Codes, Floats, Mask
from demur.inputs.labels import Labels, gather
from demur.inputs.strata import REST
from demur.inputs.top import find_top
from demur.sets.ordinal import check_has_classes, mark_places, span
from demur.sets.probabilities import Probabilities
from demur.sets.result import PredictionSets
from demur.sets.scores import Score


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NodeSets(PredictionSets):
    """Sets that each hold all the classes under one node.

    Attributes:
        nodes: Shape (rows,). The node of each set.

    Examples:
        >>> import demur
        >>> tree = demur.sets.Hierarchy({"a": [0, 1], "b": [2]})
        >>> predictor = demur.SetPredictor([[0.6, 0.3, 0.1]] * 9, [1] * 9, method=tree)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).nodes.tolist()
        ['a']
    """

    per_row = (*PredictionSets.per_row, "node_codes")
    node_names: Labels
    node_codes: Codes

    @cached_property
    def nodes(self) -> Array:
        """Each row's node: a class, a branch, "*" for the whole of a forest, or None if empty."""
        return self.node_names.decode(self.node_codes)

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with the columns `set`, `set_size` and `node`."""
        node = gather(self.node_names.values, self.node_codes)
        return super().to_frame().with_columns(node=node)


class Tree(NamedTuple):
    """Node i holds the columns `order[starts[i]:stops[i]]`. The first nodes are the classes."""

    parents: Codes
    order: Codes
    starts: Codes
    stops: Codes


@dataclass(frozen=True)
class Hierarchy(Score):
    """Climb from the likeliest class until the node's probability passes the threshold.

    `tree` maps each branch to its children, as in `{"animal": ["cat", "dog"]}`. A child is a class,
    another key, or a nested mapping. A class scores the probability of the last node on the climb
    that lacks it. Several roots are joined under "*", and leaves that the model lacks are left out.
    With `by`, thresholds can mark part of a node. It is then filled out, which only adds coverage.

    Args:
        tree: A mapping from each branch to its children.
        classes: Set by the predictor: the hold-out's classes.

    Raises:
        InputError: From the predictor, if the tree lacks a class or has a loop.

    References:
        Romano, Sesia and Candès (2020), "Classification with Valid and Adaptive Coverage".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.Hierarchy({"a": [0, 1], "b": [2]})
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "hierarchy"
    tree: Any
    # The hold-out's classes, once they are known. The tree is then a list of (child, parent).
    classes: Sequence[Hashable] = ()

    def over(self, classes: Labels) -> Hierarchy:
        if not isinstance(self.tree, Mapping):
            raise InputError('The tree must be a mapping such as {"animal": ["cat", "dog"]}.')
        return Hierarchy(list(_edges(self.tree)), classes.values)

    @cached_property
    def _numbered(self) -> tuple[Labels, Tree]:
        check_has_classes(self.name, self.classes)
        return _number(self.tree, Labels(self.classes))

    def of_all(self, block: Probabilities) -> Floats:
        leaves = np.empty(len(block.values), np.int32)
        find_top(block.values, leaves, np.empty(len(leaves)))
        return _climb(block.values, block.draws, leaves, self._numbered[1])

    def result(self, mask: Mask, classes: Array, origin: Origin) -> NodeSets:
        names, tree = self._numbered
        codes = _round_up(mask, tree)
        return NodeSets(mask, classes, origin=origin, node_names=names, node_codes=codes)


def _edges(tree: Mapping[Any, Any]) -> Iterator[tuple[Hashable, Hashable]]:
    for parent, children in tree.items():
        single = isinstance(children, str | Mapping) or not isinstance(children, Iterable)
        for child in [children] if single else children:
            if isinstance(child, Mapping):
                yield from ((name, parent) for name in child)
                yield from _edges(child)
            elif child is not None:
                yield child, parent


def _number(edges: Iterable[Sequence[Hashable]], classes: Labels) -> tuple[Labels, Tree]:
    """Number the classes and their ancestors. Branches with no class under them are left out."""
    edges = list(edges)
    branches = {parent for _, parent in edges}
    if inner := [label for label in classes.values if label in branches]:
        raise InputError(f"The class {some(inner)} has children, but classes must be leaves.")
    parent_of: dict[Hashable, Hashable] = {}
    for child, parent in edges:
        if child not in branches and (code := classes.code(child)) >= 0:
            child = classes.values[code]
        if parent_of.setdefault(child, parent) != parent:
            raise InputError(f"{child!r} has two parents, {parent_of[child]!r} and {parent!r}.")
    if lacking := [label for label in classes.values if label not in parent_of]:
        raise InputError(f"The tree lacks the class {some(lacking)}.", "Put it under a branch.")

    names = list(classes.values)
    numbers, parents = {name: node for node, name in enumerate(names)}, []
    for name in names:  # it grows as ancestors are met
        if name in parent_of and parent_of[name] not in numbers:
            numbers[parent_of[name]] = len(names)
            names.append(parent_of[name])
        parents.append(numbers[parent_of[name]] if name in parent_of else -1)
    if parents.count(-1) > 1:
        parents = [len(names) if parent < 0 else parent for parent in parents] + [-1]
        names.append(REST)
    return Labels(names), _laid_out(parents, len(classes))


def _laid_out(parents: list[int], class_count: int) -> Tree:
    children = defaultdict(list)
    for node, parent in enumerate(parents):
        children[parent].append(node)
    order: list[int] = []
    starts, stops = np.zeros((2, len(parents)), np.int32)
    pending = [(root, True) for root in children[-1]]
    while pending:
        node, entering = pending.pop()
        (starts if entering else stops)[node] = len(order)
        if entering:
            order += [node] if node < class_count else []
            pending += [(node, False), *((child, True) for child in children[node])]
    if len(order) < class_count:
        raise InputError("The tree has a loop: a branch lies under itself.")
    return Tree(np.array(parents, np.int32), np.array(order, np.int32), starts, stops)


@kernel(seconds_a_value=1e-7)
def _climb(values: Floats, draws: Floats, leaves: Codes, tree: Tree) -> Floats:
    scores = np.empty(values.shape)
    parents, order, starts, stops = tree
    for row, leaf in each_by(leaves):
        node, mass = leaf, 0.0
        low = high = starts[node]
        while node >= 0:
            start, stop, added = starts[node], stops[node], 0.0
            for first, last in ((start, low), (high, stop)):
                for place in across(first, last):
                    added = fold(np.add, added, larger(0.0, values[row, np.uint32(order[place])]))
            score = smaller(1.0, mass + draws[row] * added)
            for first, last in ((start, low), (high, stop)):
                for place in across(first, last):
                    scores[row, np.uint32(order[place])] = score
            low, high, mass, node = start, stop, mass + added, parents[node]
    return scores


@kernel
def _round_up(mask: Mask, tree: Tree) -> Codes:
    """Return the lowest node that holds each set, and fill the set up to it.

    Thresholds by class, or a tie for the likeliest class, can mark part of a node.
    """
    nodes = np.empty(len(mask), np.int32)
    for row in each(len(mask)):
        first, last = span(mask, row, tree.order)
        node = tree.order[first]
        while count(tree.stops[node] <= last):
            node = either(tree.stops[node] <= last, tree.parents[node], node)
        nodes[row] = either(first < 0, -1, node)
        mark_places(
            mask, row, tree.order, tree.starts[node], either(first < 0, 0, tree.stops[node])
        )
    return nodes
