"""A model's trees as one table, with a row for each node and each output of its tree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from condex import _core
from condex._input.source import column_names
from condex._typing import Array, Floats

if TYPE_CHECKING:
    from condex._stubs.model import ForestFields, TreeFields

_TYPES = {
    **dict.fromkeys(["tree", "output", "node", "depth", "left", "right"], np.intp),
    "feature": object,
    "threshold": np.float64,
    "levels": object,
    "missing_left": bool,
    "value": np.float64,
    "cover": np.float64,
}


def tree_table(core: _core.Model) -> dict[str, Array]:
    features = _Features(core.schema)
    rows: list[tuple[Any, ...]] = []
    for term in core.describe_terms():
        if term["kind"] == "forest":
            splits = _Splits(features, term)
            for tree in term["trees"]:
                number = rows[-1][0] + 1 if rows else 0
                nodes = list(_nodes(tree, splits))
                for output, values in enumerate(_node_values(tree).T, tree["output"]):
                    rows += (
                        (number, output, *row)
                        for row in zip(
                            *zip(*nodes, strict=True), values, tree["cover"], strict=True
                        )
                    )
    return {
        name: np.fromiter((row[k] for row in rows), dtype, len(rows))
        for k, (name, dtype) in enumerate(_TYPES.items())
    }


class _Features:
    """The name of each input column and derived feature, and its labels if it has any."""

    def __init__(self, schema: _core.Schema) -> None:
        self.names = column_names(schema.names, schema.width)
        self.labels = [schema.column(j).levels.tolist() for j in range(schema.width)]
        # For each feature that is a number for each level of another: that other, and the numbers.
        self.lookups: dict[int, tuple[int, Floats]] = {}
        for j, feature in enumerate(schema.features, schema.width):
            operands = [k for k in (feature.first, feature.second) if k >= 0]
            labels: list[Any] = schema.column(j).levels.tolist()
            if feature.operation == _core.Operation.lookup:
                self.lookups[j] = feature.first, feature.values
            elif feature.operation == _core.Operation.cross:
                first, second = ([*self.labels[k], None] for k in operands)
                slots = (divmod(int(value), len(second)) for value in feature.values)
                labels = [(first[a], second[b]) for a, b in slots]
            listed = ", ".join(self.names[k] for k in operands)
            self.names.append(f"{feature.operation.name}({listed})")
            self.labels.append(labels)


class _Splits:
    """Says in the user's labels what a forest's splits send left."""

    def __init__(self, features: _Features, forest: ForestFields) -> None:
        self._features = features
        tables = dict(enumerate(forest["tables"], len(features.names))) | features.lookups
        # An ordered category is split at a threshold of its codes.
        self._ordered = {
            j: (j, np.r_[np.arange(len(labels)), np.nan])
            for j, labels in enumerate(features.labels)
            if labels
        } | tables
        self._sorted: dict[int, tuple[Floats, Array]] = {}

    def describe(self, tree: TreeFields, node: int) -> tuple[str, float, Array | None, bool]:
        """The feature's name, the threshold or else the levels, and whether missing goes left."""
        j, threshold = tree["feature"][node], tree["threshold"][node]
        missing_left = tree["missing_left"][node]
        if j not in self._ordered:
            return self._features.names[j], threshold, None, missing_left
        column, numbers = self._ordered[j]
        if j not in self._sorted:
            labels = np.fromiter(self._features.labels[column], object)
            order = np.argsort(numbers[:-1], kind="stable")
            self._sorted[j] = numbers[order], labels[order]
        ordered, labels = self._sorted[j]
        if (index := tree["level_set"][node]) >= 0:
            bits = np.unpackbits(tree["level_sets"][index].view(np.uint8), bitorder="little")
            levels = labels[np.flatnonzero(bits)]
        else:
            levels = labels[: ordered.searchsorted(threshold, "right")]
            missing_left = missing_left if np.isnan(numbers[-1]) else numbers[-1] <= threshold
        return self._features.names[column], np.nan, levels, missing_left


def _node_values(tree: TreeFields) -> Floats:
    """A row for each node, which is NaN at a split."""
    leaves = tree["feature"] < 0
    values = np.full((len(leaves), tree["values"].shape[1]), np.nan)
    values[leaves] = tree["values"][tree["left"][leaves]]
    return values


def _nodes(tree: TreeFields, splits: _Splits) -> Iterator[tuple[Any, ...]]:
    depths = np.zeros(len(tree["feature"]), np.intp)
    for node, left in enumerate(tree["left"]):
        if tree["feature"][node] < 0:
            yield node, depths[node], -1, -1, None, np.nan, None, False
        else:
            depths[left : left + 2] = depths[node] + 1
            yield node, depths[node], left, left + 1, *splits.describe(tree, node)
