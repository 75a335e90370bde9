"""The graph's inputs, and the columns of the coded row that terms read from them."""

import numpy as np
from onnx import TensorProto

from condex import _core
from condex._input.source import are_positions
from condex._model.onnx.calendar import LocalTime
from condex._model.onnx.graph import Graph
from condex._typing import Floats

_ARITHMETIC = {"sum": "Add", "difference": "Sub", "ratio": "Div", "product": "Mul"}


class Inputs:
    """An ONNX tensor has one type, so text columns come in `X_text` and all others in `X`."""

    def __init__(self, graph: Graph, schema: _core.Schema) -> None:
        self._graph, self._schema = graph, schema
        self.width = schema.coded_width
        self._kinds = schema.kinds
        self._features = dict(enumerate(schema.features, schema.width))
        self._levels = schema.levels | {
            j: schema.column(j).levels for j in self._features if self.is_category(j)
        }
        self._slots: dict[int, str] = {}
        self._numbers: dict[int, str] = {}
        self._times: dict[int, LocalTime] = {}
        text = {j for j, levels in self._levels.items() if levels.is_text}
        groups = {"X": sorted(set(range(schema.width)) - text), "X_text": sorted(text)}
        groups = {name: group for name, group in groups.items() if group}
        for name, group in groups.items():
            graph.input(name, np.float64 if name == "X" else object, len(group))
        self._place = {j: k for group in groups.values() for k, j in enumerate(group)}
        # For each input, the names or else the positions of the model's columns that it holds.
        names = schema.names
        labels = names if names and not are_positions(names) else range(schema.width)
        self.columns = {name: [labels[j] for j in group] for name, group in groups.items()}
        # The shape (rows, 1).
        self.column_shape = graph.op(
            "Concat", graph.op("Shape", next(iter(groups)), end=1), [1], axis=0
        )

    def is_category(self, column: int) -> bool:
        return self._kinds[column] == _core.ColumnKind.category

    def level_count(self, column: int) -> int:
        return len(self._levels[column])

    def exposure(self) -> str | None:
        """Shape (rows, 1), with NaN where the core refuses the row; None if the model has none."""
        if (column := self._schema.exposure) is None:
            return None
        op, values = self._graph.op, self._raw([column])
        valid = op("And", op("GreaterOrEqual", values, 0.0), self._graph.is_finite(values))
        return op("Where", valid, values, np.nan)

    def numbers(self, columns: list[int]) -> str:
        """Columns that terms see as numbers; shape (rows, columns)."""
        if all(map(self._is_raw, columns)):
            return self._raw(columns)
        return self._graph.op("Concat", *map(self._number, columns), axis=1)

    def slots(self, column: int) -> str:
        """A category's codes, with the number of levels for missing or unseen; shape (rows,)."""
        if column not in self._slots:
            levels = self._levels[column]
            # LabelEncoder needs a key. With no levels, any key's code is that of missing.
            keys = levels.tolist() or ["" if levels.is_text else 0.0]
            self._slots[column] = self._graph.op(
                "LabelEncoder",
                self._labels(column),
                keys_tensor=np.array(keys, dtype=object if levels.is_text else np.float64),
                values_tensor=np.arange(len(keys)),
                default_tensor=np.array([len(levels)]),
            )
        return self._slots[column]

    def look_up(self, column: int, table: Floats) -> str:
        """For each row, the table's row for its level. The table's last row is for missing."""
        rows = table.reshape(self.level_count(column) + 1, -1)
        return self._graph.op("Gather", rows, self.slots(column))

    def _is_raw(self, column: int) -> bool:
        is_input = column not in self._features
        return is_input and column not in self._levels and column != self._schema.exposure

    def _raw(self, columns: list[int]) -> str:
        places = [self._place[j] for j in columns]
        if places == list(range(len(self.columns["X"]))):
            return "X"
        return self._graph.op("Gather", "X", places, axis=1)

    def _number(self, column: int) -> str:
        """Shape (rows, 1)."""
        if column not in self._numbers:
            if column in self._features:
                values = self._derived(self._features[column])
            elif column in self._levels:
                values = self.look_up(column, np.r_[: self.level_count(column), np.nan])
            elif column == self._schema.exposure:
                values = self._graph.op("Expand", 0.0, self.column_shape)
            else:
                values = self._raw([column])
            self._numbers[column] = values
        return self._numbers[column]

    def _labels(self, column: int) -> str:
        """What is looked up among a category's levels; shape (rows,)."""
        if column in self._features:
            return self._graph.op("Squeeze", self._derived(self._features[column]), [1])
        source = "X_text" if self._levels[column].is_text else "X"
        return self._graph.op("Gather", source, self._place[column], axis=1)

    def _derived(self, feature: _core.Feature) -> str:
        """The feature's number, or its label if it is a category; shape (rows, 1)."""
        op, name, first = self._graph.op, feature.operation.name, feature.first
        if name in _ARITHMETIC:
            values = op(_ARITHMETIC[name], self._number(first), self._number(feature.second))
            return op("Where", self._graph.is_finite(values), values, np.nan)
        if name == "lookup":
            return self.look_up(first, feature.values)
        if name == "cross":
            across = op("Mul", self.slots(first), self.level_count(feature.second) + 1)
            pairs = op("Add", across, self.slots(feature.second))
            return op("Unsqueeze", op("Cast", pairs, to=TensorProto.DOUBLE), [1])
        if name == "levels":
            return self._number(first)
        if name == "phase":
            origin, step, phases = feature.values.tolist()
            steps = op("Div", op("Sub", self._number(first), origin), step)
            rest = op("Mod", op("Floor", op("Add", steps, 0.5)), phases, fmod=1)
            return op("Mod", op("Add", rest, phases), phases, fmod=1)
        if first not in self._times:
            zone = self._schema.column(first).zone
            self._times[first] = LocalTime(self._graph, self._number(first), zone)
        part = self._times[first].part(feature.operation)
        return op("Floor", part) if feature.as_levels else part
