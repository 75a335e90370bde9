"""Opens a table that is one object in memory, without copying floats."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from condex import _core
from condex._input import columns
from condex._input.columns import Values, to_array
from condex._input.source import InPieces, Source
from condex._typing import Array, TableLike

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def open_in_memory(X: TableLike) -> Source:
    if not isinstance(X, np.ndarray):
        pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
        if pandas and isinstance(X, pandas.DataFrame):
            return _open_pandas(X)
        polars = sys.modules.get("polars")
        if polars and isinstance(X, polars.DataFrame):
            return _open_polars(X)
        if sparse and sparse.issparse(X):
            return _open_sparse(X)
        if is_records(X):
            return _open_records(X)
        if isinstance(X, Mapping):
            raise TypeError("X is a dict; pass a frame, or a list with one dict for each row")
        if isinstance(X, str | os.PathLike | Iterator):
            raise TypeError(
                f"X is a {type(X).__name__}, not a table; pass files as "
                "pyarrow.dataset.dataset(path), and a stream of tables as condex.Batches(tables)"
            )
        if type(X).__module__.startswith("dask."):
            raise TypeError("X is a Dask collection; use condex.dask.fit or condex.dask.predict")
        frame = columns.as_narwhals(X)
        if hasattr(frame, "get_column"):
            names = frame.columns
            return Source(
                len(frame),
                len(names),
                names,
                lambda j, what: columns.from_narwhals(frame.get_column(names[j]), what),
            )
    return _open_array(to_array(X, "X"))


def _require_two_axes(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has shape {shape}. Reshape your data with "
            "reshape(-1, 1) if it is one feature, or reshape(1, -1) if it is one row"
        )


def _open_array(array: Array) -> Source:
    _require_two_axes(array.shape)
    matrix = None
    if array.dtype.kind not in "OUST":
        array = columns.as_numbers(array, "X")
        matrix = _core.Table.dense(array)
    rows, width = array.shape
    return Source(
        rows, width, None, lambda j, what: (columns.from_numpy(array[:, j], what), False), matrix
    )


def is_records(X: TableLike) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def _open_records(records: Sequence[Any]) -> Source:
    """Rows as dicts, such as a service gets from JSON. The first one names the columns."""
    keys = list(records[0])

    def column(j: int, what: str) -> tuple[Values, bool]:
        for number, record in enumerate(records):
            if not isinstance(record, Mapping) or keys[j] not in record:
                raise ValueError(f"row {number} lacks {what}; give None for a missing value")
        values = np.fromiter((record[keys[j]] for record in records), object, len(records))
        return columns.from_numpy(values, what), False

    return Source(len(records), len(keys), list(map(str, keys)), column)


def _open_sparse(X: Any) -> Source:
    _require_two_axes(X.shape)
    csr = X.tocsr()
    rows, width = csr.shape
    if width >= 2**31:
        raise ValueError(f"X has {width} columns, and the limit is 2**31 - 1")
    matrix = _core.Table.sparse(
        np.ascontiguousarray(columns.as_numbers(csr.data, "X")),
        np.ascontiguousarray(csr.indices, dtype=np.int32),
        np.ascontiguousarray(csr.indptr, dtype=np.int64),
        width,
    )
    # SciPy's own flag for this stays set after the indices have been edited.
    if matrix is None:
        csr = csr.copy()
        csr.sum_duplicates()
        return _open_sparse(csr)
    return Source(rows, width, None, lambda j, _: (csr[:, [j]].toarray().ravel(), False), matrix)


def _open_pandas(frame: Any) -> Source:
    def public_array(position: int) -> Any:
        series = frame.iloc[:, position]
        return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array

    # pandas' public ways to a column or its type build a Series, which takes longer than a small
    # batch. Without the two private attributes the result is the same, only slower.
    array_of = getattr(frame, "_get_column_array", public_array)
    labels = frame.columns.tolist()
    width = len(labels)
    names = None if labels == list(range(width)) else list(map(str, labels))
    matrix = None
    if width and getattr(frame, "_is_homogeneous_type", False) and array_of(0).dtype in FLOATS:
        matrix = _core.Table.dense(columns.as_numbers(frame.to_numpy(), "X"))
    return Source(
        len(frame), width, names, lambda j, what: columns.from_pandas(array_of(j), what), matrix
    )


def _open_polars(frame: Any) -> Source:
    polars = sys.modules["polars"]
    rows, width = frame.shape
    matrix = None
    # One matrix is a copy, which only a short frame repays.
    numbers = {polars.Float64, polars.Float32, polars.Int64, polars.Int32}
    if 0 < rows <= 2048 and 0 < width <= 2048 and set(map(type, frame.dtypes)) <= numbers:
        matrix = _core.Table.dense(columns.as_numbers(frame.to_numpy(), "X"))
    return Source(
        rows,
        width,
        frame.columns,
        lambda j, what: columns.from_polars(frame.to_series(j), what),
        matrix,
    )


def holds_float32(X: TableLike) -> bool:
    """Whether every column is float32. Narrow integers are not: they count as float64."""
    if isinstance(X, InPieces):
        return X._contents.float32
    if hasattr(X, "dtype"):
        return bool(X.dtype == np.float32)
    dtypes = (
        X.dtypes if hasattr(X, "iloc") else getattr(columns.as_narwhals(X), "schema", {}).values()
    )
    return {str(dtype).lower() for dtype in dtypes} == {"float32"}


def output_dtype(X: TableLike) -> type[np.floating]:
    return np.float32 if holds_float32(X) else np.float64
