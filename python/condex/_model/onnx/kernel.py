"""A kernel term as ONNX operators."""

from typing import TYPE_CHECKING

import numpy as np

from condex._model.onnx.encoder import encode
from condex._model.onnx.graph import Graph
from condex._model.onnx.inputs import Inputs

if TYPE_CHECKING:
    from condex._stubs.model import KernelFields

# As in the core: every kernel is zero long before this.
_FAR = 1e15


def kernel_scores(graph: Graph, inputs: Inputs, term: KernelFields) -> str:
    """The term's scores, or NaN for a row that the core refuses: one with an unclamped infinity."""
    features = encode(graph, inputs, term["encodings"], infinity_is_missing=False)
    assert features is not None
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
