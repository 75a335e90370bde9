"""Applies a transformer's model, with NumPy alone."""

from typing import TYPE_CHECKING

import numpy as np

from condex import _core
from condex._input.columns import as_narwhals
from condex._input.tables import InPieces, in_batches_if_on_disk
from condex._typing import Array, TableLike

if TYPE_CHECKING:
    from condex._model import Model


def holds_float32(X: TableLike) -> bool:
    """Whether every column is float32. Narrow integers are not: they count as float64."""
    if isinstance(X, InPieces):
        return X._contents.float32
    if hasattr(X, "dtype"):
        return bool(X.dtype == np.float32)
    dtypes = X.dtypes if hasattr(X, "iloc") else getattr(as_narwhals(X), "schema", {}).values()
    return {str(dtype).lower() for dtype in dtypes} == {"float32"}


def output_dtype(X: TableLike) -> type[np.floating]:
    return np.float32 if holds_float32(X) else np.float64


def transform(
    model: "Model", X: TableLike, jobs: int | None = None, owner: str = "the model"
) -> Array:
    X = in_batches_if_on_disk(X)
    table = model._reader.read(X, owner)
    return _core.transform(
        model._core, table, holds_float32(X), model._jobs if jobs is None else jobs
    )
