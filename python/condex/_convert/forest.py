"""Another library's forest, and how it becomes a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from condex import _core
from condex._input.columns import require_exact_labels
from condex._input.labels import labels_of
from condex._input.source import describe
from condex._typing import Array, Floats

# A node that no training row reached still needs a share in explanations.
_MIN_COVER = 1e-30
# A split looks among this many of a column's latest orders for one that it can share.
_SHARED_ORDERS = 8


class ForeignTree(NamedTuple):
    """The sequences hold an entry for each node. The root is first, and a leaf's `left` is -1."""

    # The first of the outputs to which it adds.
    output: int
    left: Sequence[int]
    right: Sequence[int]
    column: Sequence[int]
    # Numbers up to and including this go left.
    threshold: Sequence[float]
    missing_left: Sequence[bool]
    # A column for each of those outputs.
    values: Floats
    cover: Sequence[float]
    # For the nodes that split a category: whether each of its levels goes left.
    levels_left: Mapping[int, Array]


class ForeignForest(NamedTuple):
    # Empty if the columns have none.
    names: list[str]
    # For each column, the labels in the order of `levels_left`, or None for a number.
    levels: list[list[Any] | None]
    link: _core.Link
    classes: list[Any] | None
    intercept: Floats
    trees: list[ForeignTree]
    # Whether an entry that a sparse matrix leaves out is missing, and not zero.
    absent_is_missing: bool = False


@dataclass
class Node:
    """The core's TreeNode, which cpp/model/forest.hpp explains."""

    cover: float
    feature: int = -1
    left: int = 0
    missing_left: bool = False
    threshold: float = 0.0
    # The codes of the levels that go left.
    levels: list[int] | None = None


def refuse(what: str, why: str) -> NotImplementedError:
    return NotImplementedError(f"cannot convert a model with {what}: {why}")


def to_model(forest: ForeignForest) -> _core.Model:
    if forest.link == _core.Link.softmax and len(forest.intercept) == 2:
        forest = _as_logistic(forest)
    categories = {
        j: _Category(levels, describe(forest.names, j))
        for j, levels in enumerate(forest.levels)
        if levels is not None
    }
    trees = [(tree.output, *_nodes(tree, categories)) for tree in forest.trees]
    width = len(forest.levels)
    orders = [(j, order) for j, category in categories.items() for order in category.orders]
    return _core.forest_model(
        forest.names,
        [categories[j].labels if j in categories else None for j in range(width)],
        forest.link,
        None if forest.classes is None else _labels(forest.classes, "y"),
        forest.intercept,
        [(j, order.as_table(width + k)) for k, (j, order) in enumerate(orders)],
        trees,
        forest.absent_is_missing,
    )


def _as_logistic(forest: ForeignForest) -> ForeignForest:
    """A softmax of two scores is the logistic function of their difference."""
    signs = np.array([[-1.0], [1.0]])
    trees = [
        tree._replace(output=0, values=tree.values @ signs[tree.output :][: tree.values.shape[1]])
        for tree in forest.trees
    ]
    return forest._replace(link=_core.Link.logit, intercept=np.diff(forest.intercept), trees=trees)


def _labels(items: list[Any], what: str) -> _core.Labels:
    if not all(isinstance(item, str) for item in items):
        numbers = np.array(items)
        if numbers.dtype.kind not in "biuf" or numbers.ndim != 1:
            raise refuse(f"labels such as {items[0]!r} in {what}", "they must be text or numbers")
        require_exact_labels(numbers.astype(np.float64), what)
    return labels_of(items)


class _Order:
    """Ranks of a category's levels, under which several of its splits are each a threshold.

    That is how a forest splits a category with too many levels for a set.
    """

    def __init__(self, slots: int) -> None:
        self._ranks = np.zeros(slots, np.intp)
        # Each node, with the slots that it sends left as bits.
        self._splits: list[tuple[Node, Array]] = []

    def add(self, node: Node, left: Array, right: Array) -> bool:
        """Takes the split if it can: by breaking a tie, which leaves earlier splits as they are."""
        ranks = self._ranks
        last = ranks[left].max(initial=-1)
        if (ranks[right] < last).any():
            return False
        if (tied := right & (ranks == last)).any():
            ranks += tied | (ranks > last)
        self._splits.append((node, np.packbits(left)))
        return True

    def as_table(self, feature: int) -> Floats:
        """Points the splits at the table that is returned."""
        for node, bits in self._splits:
            left = np.unpackbits(bits, count=len(self._ranks)).view(bool)
            node.feature, node.threshold = feature, self._ranks[left].max(initial=-1)
        return self._ranks.astype(np.float64)


class _Category:
    """A categorical column. Its *slots* are the levels in the model's order, and then missing."""

    def __init__(self, levels: list[Any], what: str) -> None:
        self.labels = _labels(levels, what)
        position = {label: i for i, label in enumerate(levels)}
        self._positions = np.array([position[label] for label in self.labels.tolist()], np.intp)
        self.orders: list[_Order] = []

    def split(self, node: Node, levels_left: Array, reaching: Array | bool) -> tuple[Array, Array]:
        """Makes the node send those levels left. Gives the slots that reach each child."""
        goes_left = np.append(levels_left[self._positions], node.missing_left)
        left, right = reaching & goes_left, reaching & ~goes_left
        if len(self.labels) <= _core.max_set_levels:
            node.levels = np.flatnonzero(goes_left[:-1]).tolist()
        elif not any(order.add(node, left, right) for order in self.orders[-_SHARED_ORDERS:]):
            self.orders.append(_Order(len(goes_left)))
            self.orders[-1].add(node, left, right)
        return left, right


def _nodes(tree: ForeignTree, categories: dict[int, _Category]) -> tuple[list[Node], Floats]:
    """The nodes breadth first, which puts two children side by side, and the leaves' values."""
    nodes = []
    leaves: list[int] = []
    # Each of the tree's nodes, with the slots that reach it of the categories split above it.
    queue: list[tuple[int, dict[int, Array]]] = [(0, {})]
    for i, reaching in queue:
        nodes.append(node := Node(max(tree.cover[i], _MIN_COVER)))
        if tree.left[i] < 0:
            node.left = len(leaves)
            leaves.append(i)
            continue
        node.feature = j = tree.column[i]
        node.left, node.missing_left = len(queue), bool(tree.missing_left[i])
        sides = [reaching, reaching]
        if j in categories:
            slots = categories[j].split(node, tree.levels_left[i], reaching.get(j, True))
            sides = [reaching | {j: side} for side in slots]
        else:
            node.threshold = tree.threshold[i]
        queue += zip((tree.left[i], tree.right[i]), sides, strict=True)
    return nodes, tree.values[leaves]
