"""The graph's inputs, and the columns that terms read from them."""

import numpy as np

from condex import _core
from condex._input.source import are_positions
from condex._model.onnx.graph import Graph
from condex._typing import Floats


class Inputs:
    """An ONNX tensor has one type, so text columns come in `X_text` and all others in `X`."""

    def __init__(self, graph: Graph, schema: _core.Schema) -> None:
        self._graph = graph
        self._levels = schema.levels
        self._slots: dict[int, str] = {}
        self.width = schema.width
        text = {j for j, levels in self._levels.items() if levels.is_text}
        groups = {"X": sorted(set(range(self.width)) - text), "X_text": sorted(text)}
        groups = {name: group for name, group in groups.items() if group}
        for name, group in groups.items():
            graph.input(name, np.float64 if name == "X" else object, len(group))
        self._place = {j: k for group in groups.values() for k, j in enumerate(group)}
        # For each input, the names or else the positions of the model's columns that it holds.
        names = schema.names
        labels = names if names and not are_positions(names) else range(self.width)
        self.columns = {name: [labels[j] for j in group] for name, group in groups.items()}
        # The shape (rows, 1).
        self.column_shape = graph.op(
            "Concat", graph.op("Shape", next(iter(groups)), end=1), [1], axis=0
        )

    def is_category(self, column: int) -> bool:
        return column in self._levels

    def level_count(self, column: int) -> int:
        return len(self._levels[column])

    def numbers(self, columns: list[int]) -> str:
        """These columns of `X`; shape (rows, columns)."""
        places = [self._place[j] for j in columns]
        if places == list(range(len(self.columns["X"]))):
            return "X"
        return self._graph.op("Gather", "X", places, axis=1)

    def slots(self, column: int) -> str:
        """A category's codes, with the number of levels for missing or unseen; shape (rows,)."""
        if column not in self._slots:
            levels = self._levels[column]
            source = "X_text" if levels.is_text else "X"
            # LabelEncoder needs a key. With no levels, any key's code is that of missing.
            keys = levels.tolist() or ["" if levels.is_text else 0.0]
            self._slots[column] = self._graph.op(
                "LabelEncoder",
                self._graph.op("Gather", source, self._place[column], axis=1),
                keys_tensor=np.array(keys, dtype=object if levels.is_text else np.float64),
                values_tensor=np.arange(len(keys)),
                default_tensor=np.array([len(levels)]),
            )
        return self._slots[column]

    def look_up(self, column: int, table: Floats) -> str:
        """For each row, the table's row for its level. The table's last row is for missing."""
        rows = table.reshape(self.level_count(column) + 1, -1)
        return self._graph.op("Gather", rows, self.slots(column))
