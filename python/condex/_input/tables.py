"""Reads a table of any kind for a fit, or as a fitted schema expects it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from condex import _core
from condex._input import columns
from condex._input.batches import Batches, is_arrow_dataset
from condex._input.columns import Column, Text, Values
from condex._input.containers import is_records, open_in_memory
from condex._input.libraries import FLOATS
from condex._input.pieces import names_columns, select
from condex._input.source import (
    InPieces,
    Source,
    alignment,
    by_name,
    column_positions,
    require_distinct,
)
from condex._typing import Array, TableLike

# What the schema and a learner keep for a column, even one that is empty.
_BYTES_PER_COLUMN = 400
_DECIMAL_AS_TEXT = re.compile(r"\s*[-+]?(\d{1,3}([.,]\d{3})+|\d*)[.,]\d+([eE][-+]?\d+)?\s*")
_WHOLE_AS_TEXT = re.compile(r"\s*[-+]?\d+\s*")
_DATE_AS_TEXT = re.compile(r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ].*)?")
_WHOLE_END = re.compile(r"\.0(?=[,\])])")
_MISSING_AS_TEXT = re.compile(r"\s*(|-|\?|na|n/a|nan|none|null)\s*", re.IGNORECASE)


def in_batches_if_on_disk(X: TableLike) -> TableLike:
    """Call it first wherever X is opened more than once, so that a dataset is read only once."""
    return Batches(X) if is_arrow_dataset(X) else X


def open_table(X: TableLike) -> Source:
    X = in_batches_if_on_disk(X)
    if isinstance(X, InPieces):
        return X._source
    return X if isinstance(X, Source) else open_in_memory(X)


def take_columns(X: TableLike, given: dict[str, Any]) -> tuple[TableLike, list[Any]]:
    """X without the columns that `given` names, and the values of `given` with those filled in.

    Only a table in pieces has its columns named like this, or brings its own `y` or `y_val`.
    """
    X = in_batches_if_on_disk(X)
    if not isinstance(X, InPieces):
        if named := [parameter for parameter, value in given.items() if isinstance(value, str)]:
            open_table(X)  # If X is no table at all, that is the error to give.
            raise ValueError(
                f"{named[0]} is the text {given[named[0]]!r}, but only the columns of a dataset or "
                "Batches can be given by name; pass its values"
            )
        return X, list(given.values())
    source = X._source
    taken, values = set(), []
    for parameter, value in given.items():
        if names_columns(value, source.names or ()):
            positions = column_positions(value, source, parameter)
            taken.update(positions)
            arrays = [_as_array(source.column(j, source.describe(j))) for j in positions]
            value = arrays[0] if isinstance(value, str) else np.column_stack(arrays)
        values.append(source.targets if value is None and parameter in ("y", "y_val") else value)
    if not taken:
        return X, values
    kept = [j for j in range(source.width) if j not in taken]
    return InPieces(select(source, kept)._replace(targets=None)), values


def _as_array(column: Column) -> Array:
    """Labels get their own type back, which reading them as features has lost."""
    values, dtype, _ = column
    if isinstance(values, Text):
        labels: Array = np.array([*values.dictionary, None], dtype=object)[values.positions]
        return labels
    is_whole = dtype.kind in "biu" and np.array_equal(values, np.rint(values))
    is_exact = is_whole and np.abs(values).max(initial=0) < columns.LARGEST_EXACT_INTEGER
    return values.astype(bool if dtype.kind == "b" else np.int64) if is_exact else values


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
    require_distinct(source.names or ())
    categorical = set()
    if categorical_features is not None:
        categorical = set(column_positions(categorical_features, source, "categorical_features"))

    def read(piece: Source) -> _core.Table:
        if piece.matrix is not None:
            return piece.matrix
        values, _, declared = zip(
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
        self._schema = schema
        self._intervals: dict[int, dict[str, str]] = {}

    def read(self, X: TableLike, owner: str = "the model") -> _core.Table:
        # The commonest input, which needs no description.
        floats = type(X) is np.ndarray and X.dtype in FLOATS and X.flags.aligned
        if floats and X.shape[1:] == (self._width,) and not self._text:
            return _core.Table.dense(X)
        if is_records(X):
            by_name(self._names, dict.fromkeys(map(str, X[0])))
        return self._read(open_table(X), owner)

    def _read(self, source: Source, owner: str) -> _core.Table:
        if source.pieces:
            return source.join([self._read(piece, owner) for piece in source.pieces])
        order = alignment(self._names, source.names)
        if order is None and source.width != self._width:
            raise ValueError(
                f"X has {source.width} features, but {owner} is expecting {self._width} "
                "features as input"
            )
        if order is None and source.matrix is not None and not self._text:
            return source.matrix
        values = []
        for j, position in enumerate(order or range(self._width)):
            what = source.describe(position)
            column = source.column(position, what).values
            values.append(self._as_labels(j, column, what) if j in self._text else column)
        return _core.Table.frame(values, source.rows)

    def _as_labels(self, j: int, column: Values, what: str) -> Values:
        if not isinstance(column, Text):
            if not np.isnan(column).all():
                raise ValueError(f"{what} held text at fit, but now holds numbers")
        elif column.dictionary[0].startswith(("(", "[")):
            return Text(column.positions, [self.respell(j, label) for label in column.dictionary])
        return column

    def respell(self, j: int, label: str) -> str:
        """As the levels spell it, for pandas makes (0.0, 5.0] of (0, 5] beside a missing value."""
        if j not in self._intervals:
            own = {str(level): str(level) for level in self._schema.levels[j].tolist()}
            self._intervals[j] = {_WHOLE_END.sub("", level): level for level in own} | own
        spellings = self._intervals[j]
        return spellings.get(label) or spellings.get(_WHOLE_END.sub("", label), label)
