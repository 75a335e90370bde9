"""Lazy predictions, one task for each partition."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed

from condex import _core
from condex._estimators.base import ModelEstimator
from condex._input import checks
from condex._input.containers import output_dtype
from condex._input.source import alignment
from condex._model import Model
from condex._typing import Array
from condex.dask._partitions import require_table, whole_rows

_METHODS = ("predict", "predict_proba", "decision_function", "transform", "quantile", "interval")


def predict(
    estimator: Any, X: Any, *, method: str | None = None, offset: Any = None, **arguments: Any
) -> Any:
    """Predictions as a lazy Dask collection, partitioned like X. Those of a frame keep its index.

    Parameters
    ----------
    estimator : fitted estimator or Model
    X : Dask array or frame of shape (rows, features)
    method : str, optional
        The `Model`'s method to call: "predict", "predict_proba", "decision_function", "transform",
        "quantile" or "interval". By default "transform" for a transformer, and else "predict".
    offset : Dask collection, number or name of a column of X, optional
        For a frame, a collection is a series with the same index.
    **arguments
        The method's, such as `q` or `coverage`.
    """
    if not isinstance(estimator, Model | ModelEstimator):
        raise TypeError(
            f"condex.dask.predict takes a condex estimator or Model, not {type(estimator).__name__}"
        )
    fitted = estimator if isinstance(estimator, Model) else estimator._fitted_model()
    # Dask gives each task one thread.
    model = Model(fitted._core, n_jobs=1)
    if method is None:
        method = "transform" if model._core.head.task == _core.Task.transform else "predict"
    checks.option("method", method, _METHODS)
    require_table(X)
    is_frame = hasattr(X, "columns")
    if is_frame:
        alignment(model._core.schema.names, list(map(str, X.columns)))  # It names a missing column.
    offset = _offset_for(X, offset, is_frame)

    no_rows = np.empty((0, model.n_features), output_dtype(X._meta))
    empty = _call(no_rows, None if offset is None else 0.0, model, method, arguments)
    shipped = delayed(model, traverse=False)
    if is_frame:
        by_class = method == "predict_proba" and not model._core.head.several_labels
        labels = model.classes if by_class else None
        meta = _labelled(empty, X._meta.index, labels)
        return X.map_partitions(
            _call_on_frame, offset, shipped, method, arguments, labels, meta=meta
        )
    X = whole_rows(X, "X")
    chunks = (X.chunks[0], *((size,) for size in empty.shape[1:]))
    dropped = [1] if empty.ndim == 1 else []
    return X.map_blocks(
        _call, offset, shipped, method, arguments, meta=empty, chunks=chunks, drop_axis=dropped
    )


def _offset_for(X: Any, offset: Any, is_frame: bool) -> Any:
    """None, a number, or a collection that is partitioned like X."""
    if isinstance(offset, str):
        if not is_frame or offset not in X.columns:
            raise ValueError(f"offset names {offset!r}, which is not a column of X")
        return X[offset]
    if not is_dask_collection(offset):
        if offset is not None and not np.isscalar(offset):
            raise TypeError("offset must be a number, a column's name or a Dask collection")
        return offset
    if hasattr(offset, "divisions") != is_frame:
        raise TypeError("offset must be a Dask array if X is, and a Dask series if X is a frame")
    if not is_frame:
        return (offset[:, None] if offset.ndim == 1 else offset).rechunk((X.chunks[0], -1))
    if offset.divisions == X.divisions:
        return offset
    if not (X.known_divisions and offset.known_divisions):
        raise ValueError("offset and X differ in their partitions; make offset a column of X")
    return offset.repartition(divisions=X.divisions, force=True)


def _call(X: Any, offset: Any, model: Model, method: str, arguments: dict[str, Any]) -> Array:
    more = {} if offset is None else {"offset": offset}
    values: Array = getattr(model, method)(X, **arguments, **more)
    return values


def _call_on_frame(
    X: Any, offset: Any, model: Model, method: str, arguments: dict[str, Any], labels: Array | None
) -> Any:
    if hasattr(offset, "iloc") and not offset.index.equals(X.index):
        raise ValueError("offset and X differ in their index")
    return _labelled(_call(X, offset, model, method, arguments), X.index, labels)


def _labelled(values: Array, index: Any, labels: Array | None) -> Any:
    import pandas as pd

    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index, labels)
