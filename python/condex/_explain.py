"""Each input column's contribution to a model's raw scores."""

from condex import _core
from condex._input.vectors import read_offsets
from condex._model import Model
from condex._typing import ColumnLike, Floats, TableLike


def explain(model: Model, X: TableLike, offset: ColumnLike | None) -> Floats:
    """Contributions whose sum over axis 1 is `model.decision_function(X)`, in value and shape."""
    table, offset = model._read(X, offset)
    offsets = read_offsets(offset, table.rows, model._core.outputs, "offset")
    values = _core.explain(model._core, table, offsets, model._jobs)
    keeps_axis = model._core.head.column_shaped and model.classes is None
    return values if values.shape[2] > 1 or keeps_axis else values[:, :, 0]
