"""A kernel term as ONNX operators."""

from typing import TYPE_CHECKING

import numpy as np

from condex._model.onnx.graph import Graph
from condex._model.onnx.inputs import Inputs

if TYPE_CHECKING:
    from condex._stubs.model import EncodingFields, KernelFields

# As in the core: every kernel is zero long before this.
_FAR = 1e15
_LARGEST_COMPRESSED = 1e150


def kernel_scores(graph: Graph, inputs: Inputs, term: KernelFields) -> str:
    """The term's scores, or NaN for a row with an infinite number, which the core refuses."""
    features = _encode(graph, inputs, term["encodings"])
    scaled = graph.op("Mul", graph.op("Sub", features, term["centre"]), term["scales"])
    points = graph.op("Clip", scaled, -_FAR, _FAR)
    dims = len(term["centre"])
    if term["mixing"].size:
        mixing = term["mixing"].reshape(dims, -1)
        points, dims = graph.op("MatMul", points, mixing), mixing.shape[1]
    landmarks = term["landmarks"].reshape(-1, dims)
    # Expanding the square avoids a tensor of rows × landmarks × dims. Moving the origin among the
    # landmarks keeps the three terms small, and with them what their sum loses to rounding.
    origin = landmarks.mean(axis=0)
    points, landmarks = graph.op("Sub", points, origin), landmarks - origin
    squared = graph.op("MatMul", points, -2 * landmarks.T)
    squared = graph.op("Add", squared, np.square(landmarks).sum(axis=1))
    squared = graph.op("Add", squared, graph.op("ReduceSumSquare", points, [1]))
    values = _kernel(graph, term["shape"], graph.op("Max", squared, 0.0))
    scores = graph.op("MatMul", values, term["coefficients"].reshape(-1, len(landmarks)).T)
    zero_or_nan = graph.op("ReduceSum", graph.op("Sub", features, features), [1])
    return graph.op("Add", scores, zero_or_nan)


def _kernel(graph: Graph, shape: str | None, squared: str) -> str:
    if shape == "rbf":
        return graph.op("Exp", graph.op("Mul", squared, -0.5))
    rates = {"matern12": 1.0, "matern32": 3.0, "matern52": 5.0}
    if shape not in rates:
        raise NotImplementedError("only the Matérn and RBF kernels can be exported to ONNX")
    t = graph.op("Sqrt", graph.op("Mul", squared, rates[shape]))
    decay = graph.op("Exp", graph.op("Neg", t))
    if shape == "matern12":
        return decay
    polynomial = graph.op("Add", t, 1.0)
    if shape == "matern52":
        polynomial = graph.op("Add", polynomial, graph.op("Mul", squared, 5 / 3))
    return graph.op("Mul", polynomial, decay)


def _encode(graph: Graph, inputs: Inputs, encodings: list[EncodingFields]) -> str:
    if all(column["method"] == "number" and not column["flags_missing"] for column in encodings):
        fills = np.concatenate([column["values"] for column in encodings])
        return graph.op("Where", graph.op("IsNaN", "X"), fills, "X")
    parts = []
    for j, column in enumerate(encodings):
        if column["method"] in ("number", "compressed"):
            values = inputs.numbers([j])
            missing = graph.op("IsNaN", values)
            filled = graph.op("Where", missing, column["values"][:1], values)
            compressed = column["method"] == "compressed"
            parts.append(_compress(graph, filled, *column["values"]) if compressed else filled)
            if column["flags_missing"]:
                parts.append(graph.op("Where", missing, 1.0, 0.0))
            continue
        slots = inputs.level_count(j) + 1
        if column["method"] == "one_hot":
            table = np.eye(slots, slots - 1)
        else:
            table = column["values"].reshape(slots, -1)
        if column["flags_missing"]:
            table = np.column_stack([table, np.arange(slots) == slots - 1])
        if table.size:
            parts.append(inputs.look_up(j, table))
    return graph.op("Concat", *parts, axis=1)


def _compress(graph: Graph, values: str, middle: float, width: float) -> str:
    """width · asinh((x - middle) / width), without Asinh, which ONNX Runtime lacks in float64."""
    distance = graph.op("Sub", values, middle)
    size = graph.op("Min", graph.op("Div", graph.op("Abs", distance), width), _LARGEST_COMPRESSED)
    root = graph.op("Sqrt", graph.op("Add", graph.op("Mul", size, size), 1.0))
    length = graph.op("Mul", graph.op("Log", graph.op("Add", size, root)), width)
    nan_if_infinite = graph.op("Sub", values, values)
    return graph.op("Add", graph.op("Mul", graph.op("Sign", distance), length), nan_if_infinite)
