"""Builds an ONNX graph from expressions. A value is known by its name."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

_ML_DOMAIN = "ai.onnx.ml"
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_OPSETS = {"": 21, _ML_DOMAIN: 5}
_IR_VERSION = 10


class Graph:
    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: DTypeLike, width: int) -> str:
        self._inputs.append(_table_of(name, dtype, [width]))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, row_shape: list[int]) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_table_of(name, dtype, row_shape))

    def op(self, operator: str, *operands: ArrayLike, **attributes: Any) -> str:
        """The operator's result. An operand that is not a name becomes a constant."""
        names = [item if isinstance(item, str) else self._constant(item) for item in operands]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        domain = _ML_DOMAIN if operator in _ML_OPERATORS else ""
        result = f"{operator}_{len(self._nodes)}"
        # ONNX Runtime 1.21 names fused nodes after their parts, and refuses two with one name.
        node = helper.make_node(operator, names, [result], result, domain=domain, **attributes)
        self._nodes.append(node)
        return result

    def is_finite(self, values: str) -> str:
        return self.op("Less", self.op("Abs", values), np.inf)

    def add_rows(self, sums: str, table: ArrayLike, rows: str) -> str:
        """`sums + table[rows].sum(axis=1)`, by a loop, so that memory stays that of `sums`."""
        values = self._constant(table)
        before, row, found, after = (f"{values}_{part}" for part in ("sum", "row", "found", "next"))
        steps = [
            helper.make_node("Gather", [values, row], [found], found),
            helper.make_node("Add", [before, found], [after], after),
        ]
        width = [np.shape(table)[1]]
        taken = [_table_of(before, np.float64, width), _table_of(row, np.int64, [])]
        body = helper.make_graph(steps, after, taken, [_table_of(after, np.float64, width)])
        return self.op("Scan", sums, rows, body=body, num_scan_inputs=1, scan_input_axes=[1])

    def finish(self, **fields: Any) -> onnx.ModelProto:
        graph = helper.make_graph(
            self._nodes, "condex", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, **fields)

    def _constant(self, values: ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name


def _table_of(name: str, dtype: DTypeLike, row_shape: list[int]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *row_shape])
