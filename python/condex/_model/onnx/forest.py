"""A forest as ONNX's TreeEnsemble, which numbers splits and leaves apart.

A leaf of that operator holds one number. For a tree with vectors, it is the row of a table.
"""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import onnx

from condex._model.onnx.graph import Graph
from condex._model.onnx.inputs import Inputs
from condex._typing import Array, Floats

if TYPE_CHECKING:
    from condex._stubs.model import ForestFields, TreeFields

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
# ONNX Runtime 1.21 to 1.23 takes a root for a leaf if its children, a leaf and a split, have the
# same number. With two leaves in front, such a leaf's number is always the greater.
_UNUSED_LEAVES = 2


def forest_scores(graph: Graph, inputs: Inputs, term: ForestFields, outputs: int) -> str:
    # The trees of each range of outputs. TreeEnsemble has no place for a tree that is one leaf.
    single, by_range, constants = [], defaultdict(list), np.zeros((1, outputs))
    for tree in term["trees"]:
        first, count = tree["output"], tree["values"].shape[1]
        if len(tree["feature"]) == 1:
            constants[:, first : first + count] += tree["values"]
        elif count == 1:
            single.append(tree)
        else:
            by_range[first, count].append(tree)
    scores = graph.op("Identity", constants)
    if not single and not by_range:
        return scores
    features, place = _features(graph, inputs, term["tables"])

    def ensemble(trees: list[TreeFields], targets: int) -> str:
        attributes = _attributes(trees, place, inputs)
        return graph.op("TreeEnsemble", features, n_targets=targets, **attributes)

    if single:
        scores = graph.op("Add", scores, ensemble(single, outputs))
    for (first, count), trees in by_range.items():
        rows = graph.op("Cast", ensemble(_numbered(trees), len(trees)), to=onnx.TensorProto.INT64)
        zeros = graph.op("Expand", np.zeros((1, count)), inputs.column_shape)
        sums = graph.add_rows(zeros, np.concatenate([tree["values"] for tree in trees]), rows)
        padded = graph.op("Pad", sums, [0, first, 0, outputs - first - count])
        scores = graph.op("Add", scores, padded)
    return scores


def _numbered(trees: list[TreeFields]) -> list[TreeFields]:
    """Each tree with an output of its own: its leaf's row among the values of all."""
    numbered, end = [], 0
    for output, tree in enumerate(trees):
        start, end = end, end + len(tree["values"])
        numbered.append(tree | {"output": output, "values": np.arange(start, end, 1.0)[:, None]})
    return numbered


def _features(graph: Graph, inputs: Inputs, tables: list[tuple[int, Floats]]) -> tuple[str, Array]:
    """A matrix of the forest's features, and the place of each feature in it."""
    numbers = [j for j in range(inputs.width) if not inputs.is_category(j)]
    categories = [j for j in range(inputs.width) if inputs.is_category(j)]
    parts = [inputs.numbers(numbers)] if numbers else []
    parts += [inputs.look_up(j, np.arange(inputs.level_count(j) + 1.0)) for j in categories]
    parts += [inputs.look_up(j, table) for j, table in tables]
    order = [*numbers, *categories, *range(inputs.width, inputs.width + len(tables))]
    return graph.op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0], np.argsort(order)


def _attributes(trees: list[TreeFields], place: Array, inputs: Inputs) -> dict[str, object]:
    def joined(field: str) -> Array:
        return np.concatenate([tree[field] for tree in trees])  # type: ignore[literal-required]

    sizes = [len(tree["feature"]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature = joined("feature")
    leaf, split = feature < 0, feature >= 0
    number = np.where(leaf, leaf.cumsum() + _UNUSED_LEAVES, split.cumsum()) - 1
    left = (joined("left") + roots.repeat(sizes))[split]
    by_level = joined("level_set")[split] >= 0
    outputs = np.repeat([tree["output"] for tree in trees], sizes)
    values = [tree["values"][tree["left"][tree["feature"] < 0], 0] for tree in trees]
    integers = {
        "tree_roots": number[roots],
        "nodes_featureids": place[feature[split]],
        "nodes_missing_value_tracks_true": joined("missing_left")[split],
        "nodes_trueleafs": leaf[left],
        "nodes_truenodeids": number[left],
        "nodes_falseleafs": leaf[left + 1],
        "nodes_falsenodeids": number[left + 1],
        "leaf_targetids": np.pad(outputs[leaf], (_UNUSED_LEAVES, 0)),
    }
    members = [level for tree in trees for level in _members(tree, inputs)]
    return {name: values.astype(np.int64).tolist() for name, values in integers.items()} | {
        "nodes_modes": np.where(by_level, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8),
        "nodes_splits": joined("threshold")[split],
        "leaf_weights": np.pad(np.concatenate(values), (_UNUSED_LEAVES, 0)),
        "membership_values": np.array(members) if members else None,
    }


def _members(tree: TreeFields, inputs: Inputs) -> list[float]:
    """The slots that go left at each split by levels. NaN ends each split's list."""
    members: list[float] = []
    for node in np.flatnonzero(tree["level_set"] >= 0):
        words = tree["level_sets"][tree["level_set"][node]]
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        bits[inputs.level_count(tree["feature"][node])] = tree["missing_left"][node]
        members += [*np.flatnonzero(bits).tolist(), np.nan]
    return members
