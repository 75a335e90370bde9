"""Opens a table that is one object in memory, without copying floats."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from condex import _core
from condex._input.columns import Column, as_numbers, read_column, to_array
from condex._input.libraries import Decoded, open_frame
from condex._input.source import InPieces, Source, describe, position_names
from condex._typing import Array, TableLike


def open_in_memory(X: TableLike) -> Source:
    if not isinstance(X, np.ndarray):
        if type(X).__module__.startswith("dask."):
            raise TypeError("X is a Dask collection; use condex.dask.fit or condex.dask.predict")
        if frame := open_frame(X):
            matrix = frame.matrix
            table = None if matrix is None else _core.Table.dense(as_numbers(matrix, "X"))
            return _labelled(frame.rows, frame.labels, frame.column, table)
        sparse = sys.modules.get("scipy.sparse")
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
    return _open_array(to_array(X, "X"))


def _labelled(
    rows: int,
    labels: list[Any],
    decode: Callable[[int], Decoded | Array],
    matrix: _core.Table | None,
) -> Source:
    def column(j: int, what: str) -> Column:
        own = decode(j)
        return read_column(own if isinstance(own, Decoded) else Decoded(own), what)

    def quick_column(j: int) -> Column | Array:
        own = decode(j)
        if isinstance(own, Decoded):
            return read_column(own, describe(names, j))
        return as_numbers(own, "X")

    width = len(labels)
    is_numbered = labels[:1] == [0] and labels == list(range(width))
    names = position_names(width) if is_numbered else list(map(str, labels))
    return Source(
        rows,
        width,
        names,
        column,
        matrix,
        has_text_names=names == labels,
        quick_column=quick_column,
    )


def _numbered(shape: Any, column: Callable[[int], Array], matrix: _core.Table | None) -> Source:
    rows, width = shape
    return Source(rows, width, None, lambda j, what: read_column(Decoded(column(j)), what), matrix)


def _require_two_axes(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has shape {shape}. Reshape your data with "
            "reshape(-1, 1) if it is one feature, or reshape(1, -1) if it is one row"
        )


def _open_array(array: Array) -> Source:
    _require_two_axes(array.shape)
    matrix = None if array.dtype.kind in "OUSTmM" else _core.Table.dense(as_numbers(array, "X"))
    return _numbered(array.shape, lambda j: array[:, j], matrix)


def is_records(X: TableLike) -> bool:
    return isinstance(X, (list, tuple)) and len(X) > 0 and isinstance(X[0], Mapping)


def _open_records(records: Sequence[Any]) -> Source:
    """Rows as dicts, such as a service gets from JSON. The first one names the columns."""
    keys = list(records[0])

    def decode(j: int) -> Decoded:
        key = keys[j]
        for row, record in enumerate(records):
            if not isinstance(record, Mapping) or key not in record:
                raise ValueError(f"row {row} lacks column {key!r}; give None for a missing value")
        return Decoded(np.fromiter((record[key] for record in records), object, len(records)))

    return _labelled(len(records), keys, decode, None)


def _open_sparse(X: Any) -> Source:
    _require_two_axes(X.shape)
    csr = X.tocsr()
    if (width := csr.shape[1]) >= 2**31:
        raise ValueError(f"X has {width} columns, and the limit is 2**31 - 1")
    matrix = _core.Table.sparse(
        np.ascontiguousarray(as_numbers(csr.data, "X")),
        np.ascontiguousarray(csr.indices, dtype=np.int32),
        np.ascontiguousarray(csr.indptr, dtype=np.int64),
        width,
    )
    # SciPy's own flag for this stays set after the indices have been edited.
    if matrix is None:
        csr = csr.copy()
        csr.sum_duplicates()
        return _open_sparse(csr)
    by_column = cache(csr.tocsc)
    return _numbered(csr.shape, lambda j: by_column()[:, [j]].toarray().ravel(), matrix)


def holds_float32(X: TableLike) -> bool:
    """Whether every column is float32. Narrow integers are not: they count as float64."""
    if hasattr(X, "dtype") or isinstance(X, list | tuple):
        return bool(getattr(X, "dtype", None) == np.float32)
    if (frame := open_frame(X)) and frame.matrix is not None:
        return holds_float32(frame.matrix)
    source = X._source if isinstance(X, InPieces) else open_in_memory(X)
    pieces, width = source.pieces or [source], source.width
    own = (p.column(j, p.describe(j)).dtype == np.float32 for p in pieces for j in range(width))
    return all(source.team.share(all(own)))


def output_dtype(X: TableLike) -> type[np.floating]:
    return np.float32 if holds_float32(X) else np.float64
