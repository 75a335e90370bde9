"""Takes the columns of pandas, Arrow and polars into NumPy, with their values and nulls intact."""

import datetime
import json
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from condex._typing import Array

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# Up to here, Python's dict finds a column's labels sooner than a library can start to.
_FEW_ROWS = 256
# What pandas and Dask call an index with no name when they store it as a column.
_UNNAMED_INDEXES = {"__null_dask_index__", *(f"__index_level_{k}__" for k in range(32))}


class Decoded(NamedTuple):
    """A column, whose nulls are NaN, NaT, None or position -1."""

    entries: Array
    # If they are given, the rows are `entries[positions]`.
    positions: Array | None = None
    # Whether its type is categorical.
    declared: bool = False
    # The zone of its type, or that zone's name. The entries are then in UTC.
    zone: str | datetime.tzinfo | None = None
    # If its type is ordered: how many entries each of its dictionaries has, all in their order.
    runs: tuple[int, ...] = ()

    def take(self, rows: Array) -> Decoded:
        own = self.positions
        return self._replace(positions=rows if own is None else np.append(own, -1)[rows])


class Frame(NamedTuple):
    rows: int
    labels: list[Any]
    # Plain numbers may come as a bare array, since wrapping a short one costs more than reading it.
    column: Callable[[int], Decoded | Array]
    # The whole frame as one array, if that is quicker to read than its columns.
    matrix: Array | None = None

    def decoded(self, j: int) -> Decoded:
        column = self.column(j)
        return column if isinstance(column, Decoded) else Decoded(column)


def open_frame(X: Any) -> Frame | None:
    """None if X is not a frame. That of any other library that narwhals knows goes by Arrow."""
    pd, pa, pl = map(sys.modules.get, ("pandas", "pyarrow", "polars"))
    if pd and isinstance(X, pd.DataFrame):
        # pandas' public ways to a column or its type build a Series, which takes longer than a
        # small batch. Without the two private attributes the result is the same, only slower.
        array_of = getattr(X, "_get_column_array", lambda j: _pandas_array(X.iloc[:, j]))
        labels = _pandas_list(X.columns)
        is_one_type = labels and getattr(X, "_is_homogeneous_type", False)
        matrix = X.to_numpy() if is_one_type and array_of(0).dtype in FLOATS else None
        return Frame(len(X), labels, lambda j: _pandas_column(array_of(j)), matrix)
    if pl and isinstance(X, pl.DataFrame):
        if indexes := _UNNAMED_INDEXES.intersection(labels := X.columns):
            return open_frame(X.drop(indexes))
        # One matrix is a copy, which only a short frame repays.
        rows, kinds = X.height, list(map(type, X.dtypes))
        is_short = 0 < rows <= 2048 and 0 < len(labels) <= 2048
        numbers = {pl.Float64, pl.Float32, pl.Int64, pl.Int32}
        matrix = X.to_numpy() if is_short and numbers.issuperset(kinds) else None

        def column(j: int) -> Decoded | Array:
            series = X.to_series(j)
            return series.to_numpy() if kinds[j] in numbers else _from_polars(series)

        return Frame(rows, labels, column, matrix)
    if pa and isinstance(X, pa.Table | pa.RecordBatch):
        X = X.drop_columns(list(_UNNAMED_INDEXES.intersection(X.schema.names)))
        return Frame(len(X), X.schema.names, lambda j: _from_arrow(X[j], X.field(j).metadata))
    if not hasattr(type(X), "columns"):
        return None
    import narwhals as nw

    other = nw.from_native(X, pass_through=True)
    if isinstance(other, nw.LazyFrame):
        raise TypeError("a lazy frame has no rows yet; collect it first")
    return open_frame(other.to_arrow()) if isinstance(other, nw.DataFrame) else None


def decode(column: Any) -> Decoded | None:
    """None if it is not a column of one of the libraries."""
    pd, pa, pl = map(sys.modules.get, ("pandas", "pyarrow", "polars"))
    if pd and isinstance(column, (pd.Series, pd.Index)):
        return _from_pandas(_pandas_array(column))
    if pd and isinstance(column, pd.api.extensions.ExtensionArray):
        return decode(pd.Series(column, copy=False))
    if pa and isinstance(column, pa.Array | pa.ChunkedArray):
        return _from_arrow(column)
    return _from_polars(column) if pl and isinstance(column, pl.Series) else None


def _pandas_array(series: Any) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _is_arrow_text(dtype: Any) -> bool:
    """pandas' own conversion of such text takes several times as long to start as Arrow's."""
    return isinstance(dtype, sys.modules["pandas"].StringDtype) and dtype.storage == "pyarrow"


def _pandas_list(index: Any) -> list[Any]:
    is_quick = _is_arrow_text(index.dtype) and len(index) <= _FEW_ROWS and not index.hasnans
    labels: list[Any] = (index.array.__arrow_array__().to_numpy() if is_quick else index).tolist()
    return labels


def _pandas_column(values: Any) -> Decoded | Array:
    is_plain = type(values) is np.ndarray and values.dtype.kind in "biuf"
    return values if is_plain else _from_pandas(values)


def _from_pandas(values: Any, declared: bool = False) -> Decoded:
    """Of a NumPy or extension array. A period is its start, or as a category its text."""
    dtype, pd = values.dtype, sys.modules["pandas"]
    if isinstance(dtype, np.dtype):
        return Decoded(np.asarray(values), None, declared)
    if isinstance(dtype, pd.CategoricalDtype):
        codes, entries = values.codes, dtype.categories
        if dtype.ordered:
            levels = _from_pandas(_pandas_array(entries), True)
            return levels.take(codes)._replace(runs=(len(entries),))
        if len(entries) > max(len(codes), _FEW_ROWS):
            # A few rows of a large dictionary: take only their labels.
            entries, codes = entries.take(codes), np.where(codes < 0, -1, np.arange(len(codes)))
        return _from_pandas(_pandas_array(entries), True).take(codes)
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(sys.modules["pyarrow"].array(values), None, declared)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Decoded(np.asarray(values.tz_convert(None)), None, declared, dtype.tz)
    if isinstance(dtype, pd.PeriodDtype):
        values = (
            np.where(values.isna(), None, values.astype(str)) if declared else values.start_time
        )
    elif isinstance(dtype, pd.StringDtype | pd.IntervalDtype):
        if len(values) > _FEW_ROWS and not declared:
            positions, entries = values.factorize()
            return Decoded(np.asarray(entries), positions)
        if _is_arrow_text(dtype):
            values = values.__arrow_array__().to_numpy()
    elif dtype.kind in "biuf":
        is_own = dtype.kind == "f" or not values.isna().any()
        values = values.astype(dtype.type if is_own else float)
    return Decoded(np.asarray(values), None, declared)


def _from_arrow(column: Any, metadata: Any = None, declared: bool = False) -> Decoded:
    """An extension type that nobody has registered shows only in its field's `metadata`."""
    pa, kind = sys.modules["pyarrow"], column.type
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_dictionary(kind):
        return _from_dictionaries(column, metadata)
    name = getattr(kind, "extension_name", "").encode()
    name = name or (metadata or {}).get(b"ARROW:extension:name")
    if name in (b"pandas.period", b"pandas.interval"):
        import pandas as pd

        serialize = getattr(kind, "__arrow_ext_serialize__", None)
        details = json.loads(serialize() if serialize else metadata[b"ARROW:extension:metadata"])
        dtype = (pd.PeriodDtype if name == b"pandas.period" else pd.IntervalDtype)(**details)
        valid = column.is_valid().to_numpy()
        present = _from_pandas(dtype.__from_arrow__(column.drop_null()), declared)
        return present.take(np.where(valid, valid.cumsum() - 1, -1))
    if kind in (pa.string(), pa.large_string(), pa.string_view()) and not declared:
        return _from_dictionaries(column.dictionary_encode(), None)._replace(declared=False)
    if pa.types.is_decimal(kind):
        # By way of text, since the direct cast can miss the nearest double.
        column = column.cast("string").cast("float64")
    elif pa.types.is_boolean(kind) and column.null_count:
        column = column.cast("float64")
    return Decoded(column.to_numpy(), None, declared, getattr(kind, "tz", None))


def _from_dictionaries(column: Any, metadata: Any) -> Decoded:
    """Each chunk may have its own dictionary, and their union may outgrow the type of an index."""
    dictionaries: list[Any] = []
    positions, size = [np.empty(0, np.int32)], 0
    for chunk in column.chunks:
        if not (dictionaries and chunk.dictionary.equals(dictionaries[-1])):
            dictionaries.append(chunk.dictionary)
            start, size = size, size + len(chunk.dictionary)
        positions.append(chunk.indices.cast("int32").fill_null(-1 - start).to_numpy() + start)
    entries = sys.modules["pyarrow"].chunked_array(dictionaries, column.type.value_type)
    runs = tuple(map(len, dictionaries)) if column.type.ordered else ()
    return _from_arrow(entries, metadata, True).take(np.concatenate(positions))._replace(runs=runs)


def _from_polars(series: Any) -> Decoded:
    pl, kind = sys.modules["polars"], type(series.dtype)
    if kind in (pl.String, pl.Categorical, pl.Enum):
        if len(series) <= _FEW_ROWS:
            return Decoded(np.array(series.to_list(), object), None, kind != pl.String)
        texts = series.cast(pl.String)
        entries = texts.drop_nulls().unique()
        positions = texts.cast(pl.Enum(entries)).to_physical().cast(pl.Int32).fill_null(-1)
        return Decoded(entries.to_numpy(), positions.to_numpy(), kind != pl.String)
    if kind.__name__ == "Extension":
        table = series.to_frame().to_arrow()
        return _from_arrow(table[0], table.field(0).metadata)
    if kind.__name__.endswith("Int128"):
        return Decoded(np.array(series.to_list(), object))
    if kind == pl.Decimal:
        series = series.cast(pl.String).cast(pl.Float64)
    elif kind == pl.Boolean and series.null_count():
        series = series.cast(pl.Float64)
    zone = series.dtype.time_zone if kind is pl.Datetime else None
    return Decoded(series.to_numpy(), None, False, zone)
