"""A linear term as ONNX operators."""

from typing import TYPE_CHECKING

import numpy as np

from condex._model.onnx.encoder import clamp, encode
from condex._model.onnx.graph import Graph
from condex._model.onnx.inputs import Inputs

if TYPE_CHECKING:
    from condex._stubs.model import LinearFields


def linear_scores(graph: Graph, inputs: Inputs, term: LinearFields, outputs: int) -> str:
    scores = graph.op("Identity", np.zeros((1, outputs)))
    if features := encode(graph, inputs, term["encodings"], infinity_is_missing=True):
        centred = graph.op("Sub", features, term["centre"])
        scores = graph.op("MatMul", centred, term["coefficients"].reshape(-1, outputs))
    for number, category, centre, table, lowest, highest in term["slopes"]:
        values = clamp(graph, inputs.numbers([number]), [lowest], [highest])
        distances = graph.op("Sub", values, centre)
        distances = graph.op("Where", graph.is_finite(values), distances, 0.0)
        scores = graph.op(
            "Add", scores, graph.op("Mul", distances, inputs.look_up(category, table))
        )
    return scores
