"""Exports a model as an ONNX graph that computes in float64."""

import json

import numpy as np

try:
    import onnx
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("to_onnx needs onnx: pip install onnx") from error

from condex import _core
from condex._config import __version__
from condex._model.onnx.forest import forest_scores
from condex._model.onnx.graph import Graph
from condex._model.onnx.inputs import Inputs
from condex._model.onnx.kernel import kernel_scores
from condex._model.onnx.linear import linear_scores
from condex._typing import PathLike

# Where the core's exponential saturates.
_LARGEST_EXPONENT = 707.0


def export(core: _core.Model, path: PathLike | None) -> onnx.ModelProto:
    if core.head.task not in (_core.Task.regression, _core.Task.classification):
        raise NotImplementedError("only regressors and classifiers can be exported to ONNX")
    graph = Graph()
    inputs = Inputs(graph, core.schema)
    scores = _scores(graph, inputs, core)
    if core.head.task == _core.Task.regression:
        means = _inverse_link(graph, scores, core.head.link)
        if exposure := inputs.exposure():
            means = graph.op("Mul", means, exposure)
            is_logarithm = core.head.link == _core.Link.log
            scores = graph.op("Add", scores, graph.op("Log", exposure)) if is_logarithm else means
        if core.outputs == 1 and not core.head.column_shaped:
            graph.output("prediction", graph.op("Squeeze", means, [1]), np.float64, [])
        else:
            graph.output("prediction", means, np.float64, [core.outputs])
    else:
        _add_class_outputs(graph, scores, core)
    graph.output("scores", scores, np.float64, [core.outputs])
    exported = graph.finish(producer_name="condex", producer_version=__version__)
    columns = {name: json.dumps(held) for name, held in inputs.columns.items()}
    onnx.helper.set_model_props(exported, columns)
    if path is not None:
        onnx.save(exported, path)
    return exported


def _scores(graph: Graph, inputs: Inputs, core: _core.Model) -> str:
    scores = graph.op("Expand", core.intercept[None], inputs.column_shape)
    if core.head.needs_offset:
        scores = graph.op("Add", scores, graph.input("offset", np.float64, core.outputs))
    for term in core.describe_terms():
        if term["kind"] == "kernel":
            scores = graph.op("Add", scores, kernel_scores(graph, inputs, term))
        elif term["kind"] == "linear":
            scores = graph.op("Add", scores, linear_scores(graph, inputs, term, core.outputs))
        else:
            scores = graph.op("Add", scores, forest_scores(graph, inputs, term, core.outputs))
    return scores


def _inverse_link(graph: Graph, scores: str, link: _core.Link) -> str:
    def exp(values: str) -> str:
        return graph.op("Exp", graph.op("Clip", values, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))

    if link == _core.Link.identity:
        return scores
    if link == _core.Link.log:
        return exp(scores)
    if link == _core.Link.logit:
        return graph.op("Reciprocal", graph.op("Add", exp(graph.op("Neg", scores)), 1.0))
    return graph.op("Softmax", scores, axis=1)


def _add_class_outputs(graph: Graph, scores: str, core: _core.Model) -> None:
    head, classes = core.head, np.array(core.head.classes.tolist())
    if core.outputs > 1 and not head.several_labels:
        codes = graph.op("ArgMax", scores, axis=1, keepdims=0)
    else:
        second = graph.op("Greater", scores, 0.0)
        if head.threshold is not None:
            chances = _inverse_link(graph, scores, head.link)
            second = graph.op("GreaterOrEqual", chances, head.threshold)
        codes = graph.op("Cast", second, to=onnx.TensorProto.INT64)
        if not head.several_labels:
            codes = graph.op("Squeeze", codes, [1])
            scores = graph.op("Concat", graph.op("Neg", scores), scores, axis=1)
    labels = [core.outputs] if head.several_labels else []
    graph.output("prediction", graph.op("Gather", classes, codes), classes.dtype, labels)
    if head.link != _core.Link.identity:
        probabilities = _inverse_link(graph, scores, head.link)
        graph.output("probabilities", probabilities, np.float64, labels or [len(classes)])
