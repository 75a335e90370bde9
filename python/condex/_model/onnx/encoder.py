"""The features that kernel and linear terms take, as ONNX operators."""

from typing import TYPE_CHECKING

import numpy as np

from condex._model.onnx.graph import Graph
from condex._model.onnx.inputs import Inputs

if TYPE_CHECKING:
    from condex._stubs.model import EncodingFields

_LARGEST_COMPRESSED = 1e150


def encode(
    graph: Graph, inputs: Inputs, encodings: list[EncodingFields], *, infinity_is_missing: bool
) -> str | None:
    """Shape (rows, features), or None if there are none. An infinity that is not missing, and that
    no bound stops, gives a feature that is not finite."""
    if encodings and all(map(_is_plain, encodings)):
        parts = [_encode_numbers(graph, inputs, encodings, infinity_is_missing)[0]]
    else:
        parts = [
            part
            for encoding in encodings
            for part in _encode_column(graph, inputs, encoding, infinity_is_missing)
        ]
    return graph.op("Concat", *parts, axis=1) if parts else None


def clamp(graph: Graph, values: str, lowest: list[float], highest: list[float]) -> str:
    """By comparisons, since runtimes differ in what Clip makes of NaN."""
    for beyond, bounds in (("Less", lowest), ("Greater", highest)):
        if np.isfinite(bounds).any():
            values = graph.op("Where", graph.op(beyond, values, bounds), bounds, values)
    return values


def _is_plain(encoding: EncodingFields) -> bool:
    return encoding["method"] == "number" and not encoding["flags_missing"]


def _encode_numbers(
    graph: Graph, inputs: Inputs, encodings: list[EncodingFields], infinity_is_missing: bool
) -> tuple[str, str]:
    """The clamped numbers, with each encoding's first value where they are missing; and where."""
    raw = inputs.numbers([encoding["column"] for encoding in encodings])
    values = clamp(graph, raw, [e["lowest"] for e in encodings], [e["highest"] for e in encodings])
    missing = graph.op("IsNaN", graph.op("Sub", values, values) if infinity_is_missing else values)
    sentinels = np.array([encoding["sentinel"] for encoding in encodings], np.float64)
    fills = [encoding["values"][0] for encoding in encodings]
    if not np.isnan(sentinels).all():
        signs = np.where(sentinels < fills, -1.0, 1.0)
        beyond = graph.op("GreaterOrEqual", graph.op("Mul", raw, signs), signs * sentinels)
        missing = graph.op("Or", missing, beyond)
    return graph.op("Where", missing, fills, values), missing


def _encode_column(
    graph: Graph, inputs: Inputs, encoding: EncodingFields, infinity_is_missing: bool
) -> list[str]:
    column, method = encoding["column"], encoding["method"]
    if inputs.is_category(column):
        slots = inputs.level_count(column) + 1
        table = (
            np.eye(slots, slots - 1)
            if method == "one_hot"
            else encoding["values"].reshape(slots, -1)
        )
        if encoding["flags_missing"]:
            table = np.column_stack([table, np.arange(slots) == slots - 1])
        return [inputs.look_up(column, table)] if table.size else []
    values, missing = _encode_numbers(graph, inputs, [encoding], infinity_is_missing)
    if method == "compressed":
        values = _compress(graph, values, *encoding["values"])
    elif method == "circle":
        values = graph.op("Where", missing, 0.0, _on_circle(graph, values, *encoding["values"]))
    return [values, graph.op("Where", missing, 1.0, 0.0)] if encoding["flags_missing"] else [values]


def _compress(graph: Graph, values: str, middle: float, width: float) -> str:
    """width · asinh((x - middle) / width), without Asinh, which ONNX Runtime lacks in float64."""
    distance = graph.op("Sub", values, middle)
    size = graph.op("Min", graph.op("Div", graph.op("Abs", distance), width), _LARGEST_COMPRESSED)
    root = graph.op("Sqrt", graph.op("Add", graph.op("Mul", size, size), 1.0))
    length = graph.op("Mul", graph.op("Log", graph.op("Add", size, root)), width)
    nan_if_infinite = graph.op("Sub", values, values)
    return graph.op("Add", graph.op("Mul", graph.op("Sign", distance), length), nan_if_infinite)


def _on_circle(graph: Graph, values: str, period: float) -> str:
    """The cosine and the sine, both by Sin, since older runtimes lack Cos in float64."""
    angle = graph.op("Mul", graph.op("Mod", values, period, fmod=1), 2 * np.pi / period)
    return graph.op("Sin", graph.op("Add", angle, [np.pi / 2, 0.0]))
