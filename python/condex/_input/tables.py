"""Turns a table of any supported library into the core's view of it, without copying floats."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from condex import _core
from condex._input import columns
from condex._input.columns import Text, Values
from condex._team import ALONE, Team
from condex._typing import Array, TableLike

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# What the schema and a learner keep for a column, even one that is empty.
_BYTES_PER_COLUMN = 400
_DECIMAL_AS_TEXT = re.compile(r"\s*[-+]?(\d{1,3}([.,]\d{3})+|\d*)[.,]\d+([eE][-+]?\d+)?\s*")
_WHOLE_AS_TEXT = re.compile(r"\s*[-+]?\d+\s*")
_DATE_AS_TEXT = re.compile(r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ].*)?")
_MISSING_AS_TEXT = re.compile(r"\s*(|-|\?|na|n/a|nan|none|null)\s*", re.IGNORECASE)


class Source(NamedTuple):
    """A user's table, with a way to read each column and perhaps all of them at once."""

    rows: int
    width: int
    names: list[str] | None
    # From a column's position and description to its values and whether it is declared categorical.
    column: Callable[[int, str], tuple[Values, bool]]
    # The whole table, where it is one matrix of numbers.
    matrix: _core.Table | None = None
    # If it is in pieces: those, what makes one table of their tables, and who holds the other rows.
    pieces: tuple["Source", ...] = ()
    join: Callable[[list[_core.Table]], _core.Table] = _core.joined_table
    team: Team = ALONE

    def describe(self, position: int) -> str:
        return f"column {self.names[position]!r}" if self.names else f"column {position}"


class Contents(NamedTuple):
    source: Source
    # The first row as the user gave it.
    heading: TableLike
    float32: bool
    # If the pieces came with them.
    targets: Array | None = None


class InPieces(ABC):
    """A table that is not one object of the user's."""

    @property
    @abstractmethod
    def _contents(self) -> Contents: ...


def is_arrow_dataset(X: TableLike) -> bool:
    datasets = sys.modules.get("pyarrow.dataset")
    return datasets is not None and isinstance(X, datasets.Dataset)


def in_batches_if_on_disk(X: TableLike) -> TableLike:
    """Call it first wherever X is opened more than once, so that a dataset is read only once."""
    if not is_arrow_dataset(X):
        return X
    from condex._input.batches import Batches

    return Batches(X)


def open_table(X: TableLike) -> Source:
    if not isinstance(X, np.ndarray):
        pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
        if pandas and isinstance(X, pandas.DataFrame):
            return _open_pandas(X)
        polars = sys.modules.get("polars")
        if polars and isinstance(X, polars.DataFrame):
            return _open_polars(X)
        if sparse and sparse.issparse(X):
            return _open_sparse(X)
        if _is_records(X):
            return _open_records(X)
        if isinstance(X, Mapping):
            raise TypeError("X is a dict; pass a frame, or a list with one dict for each row")
        if isinstance(X, str | os.PathLike | Iterator):
            raise TypeError(
                f"X is a {type(X).__name__}, not a table; pass files as "
                "pyarrow.dataset.dataset(path), and a stream of tables as condex.Batches(tables)"
            )
        if isinstance(X, Source):
            return X
        if isinstance(pieces := in_batches_if_on_disk(X), InPieces):
            return pieces._contents.source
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


def to_array(values: Any, what: str) -> Array:
    """Like np.asarray, but masked entries are missing and numbers beside text stay numbers."""
    if type(values) is np.ndarray:
        return values
    masked = sys.modules.get("numpy.ma")
    if masked and masked.is_masked(values):
        filler: Any = np.nan if values.dtype.kind in "biuf" else None
        return np.asarray(np.where(values.mask, filler, values.data))
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"the rows of {what} differ in length") from None
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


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


def _is_records(X: TableLike) -> bool:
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


def require_names(names: list[str] | None) -> list[str]:
    """A dict's order says nothing, so only a model with names reads one."""
    if names is None:
        raise ValueError(
            "the model was fitted without column names, so it cannot read a dict; "
            "pass the values in order"
        )
    return names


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
    if width and getattr(frame, "_is_homogeneous_type", False) and array_of(0).dtype in _FLOATS:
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


def _require_distinct(names: Sequence[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"X has more than one column named {repeated[0]!r}")


def require_columns(names: Sequence[str], present: Container[str]) -> None:
    missing = [name for name in names if name not in present]
    if missing:
        raise ValueError(f"X lacks {len(missing)} column(s) seen at fit: {missing[:10]}")


def column_positions(selection: Any, source: Source, parameter: str) -> list[int]:
    """The positions of columns that are given by name, by position or as a boolean mask."""
    items = [selection] if isinstance(selection, str) else list(selection)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != source.width:
            raise ValueError(f"{parameter} has {len(items)} flags for {source.width} columns")
        return [j for j, chosen in enumerate(items) if chosen]
    positions = []
    for item in items:
        if isinstance(item, str) and item in (source.names or ()):
            positions.append((source.names or []).index(item))
        elif isinstance(item, int | np.integer) and -source.width <= item < source.width:
            positions.append(int(item) % source.width)
        else:
            raise ValueError(f"{parameter} names {item!r}, which is not a column of X")
    return positions


def _refuse_unconverted_text(labels: Sequence[Any], what: str) -> None:
    """Whole numbers as text are commonly codes. Decimals and dates commonly await conversion."""
    example, others = None, []
    for label in labels:
        if _DECIMAL_AS_TEXT.fullmatch(label) or _DATE_AS_TEXT.fullmatch(label):
            example = label
        elif not (_WHOLE_AS_TEXT.fullmatch(label) or _MISSING_AS_TEXT.fullmatch(label)):
            others.append(label)
            if len(others) > len(labels) // 10:
                return
    if example is not None:
        beside = f" beside {others[0]!r}" if others else ""
        is_date = _DATE_AS_TEXT.fullmatch(example)
        kind, tool = ("dates", "to_datetime") if is_date else ("numbers", "to_numeric")
        raise ValueError(
            f"{what} holds {kind} as text, such as {example!r}{beside}; convert it, for example "
            f"with pandas.{tool}. If they are labels, give it a categorical type or list it in "
            "categorical_features"
        )


def read_for_fit(source: Source, categorical_features: Any) -> tuple[_core.Table, _core.Schema]:
    """The table, and the schema that it defines."""
    shape = (source.rows, source.width)
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
    _core.require_memory(
        _BYTES_PER_COLUMN * source.width, f"a fit on {source.width} columns", "use fewer columns"
    )
    _require_distinct(source.names or ())
    categorical = set()
    if categorical_features is not None:
        categorical = set(column_positions(categorical_features, source, "categorical_features"))

    def read(piece: Source) -> _core.Table:
        if piece.matrix is not None:
            return piece.matrix
        values, declared = zip(
            *(piece.column(j, piece.describe(j)) for j in range(piece.width)), strict=True
        )
        categorical.update(j for j in range(piece.width) if declared[j])
        return _core.Table.frame(list(values), piece.rows)

    table = source.join(list(map(read, source.pieces))) if source.pieces else read(source)
    categorical.update(*source.team.share(categorical))
    schema = _core.Schema(table, source.names or [], sorted(categorical))
    for j, levels in schema.levels.items():
        if not levels.is_text:
            columns.require_exact_labels(np.array(levels.tolist()), source.describe(j))
        elif j not in categorical:
            _refuse_unconverted_text(levels.tolist(), source.describe(j))
    return table, schema


class TableReader:
    """Reads later tables as a fitted schema expects them."""

    def __init__(self, schema: _core.Schema) -> None:
        self._width = schema.width
        self._names = schema.names
        self._text = {j for j, levels in schema.levels.items() if levels.is_text}

    def read(self, X: TableLike, owner: str = "the model") -> _core.Table:
        # The commonest input, which needs no description.
        floats = type(X) is np.ndarray and X.dtype in _FLOATS and X.flags.aligned
        if floats and X.shape[1:] == (self._width,) and not self._text:
            return _core.Table.dense(X)
        if _is_records(X):
            require_names(self._names)
        return self._read(open_table(X), owner)

    def _read(self, source: Source, owner: str) -> _core.Table:
        if source.pieces:
            return source.join([self._read(piece, owner) for piece in source.pieces])
        order = self._align(source, owner)
        if order is None and source.matrix is not None and not self._text:
            return source.matrix
        values = []
        for j, position in enumerate(order or range(self._width)):
            what = source.describe(position)
            column, _ = source.column(position, what)
            if j in self._text and not isinstance(column, Text) and not np.isnan(column).all():
                raise ValueError(f"{what} held text at fit, but now holds numbers")
            values.append(column)
        return _core.Table.frame(values, source.rows)

    def _align(self, source: Source, owner: str) -> list[int] | None:
        """Where each of the schema's columns is in the source, or None if they are in place."""
        if self._names is None or source.names is None or source.names == self._names:
            if source.width != self._width:
                raise ValueError(
                    f"X has {source.width} features, but {owner} is expecting {self._width} "
                    "features as input"
                )
            return None
        position_of = {name: j for j, name in enumerate(source.names)}
        require_columns(self._names, position_of)
        wanted = set(self._names)
        _require_distinct([name for name in source.names if name in wanted])
        return [position_of[name] for name in self._names]
