"""Reads a table of any kind for a fit, or as a fitted schema expects it."""

import re
from typing import Any

import numpy as np

from condex import _core
from condex._config import warn
from condex._input import columns
from condex._input.batches import Batches, is_arrow_dataset
from condex._input.columns import Column, Text, Values
from condex._input.containers import is_records, open_in_memory
from condex._input.kinds import infer_schema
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
_WHOLE_END = re.compile(r"\.0(?=[,\])])")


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
    values, dtype = column.values, column.dtype
    if isinstance(values, Text):
        labels: Array = np.array([*values.dictionary, None], dtype=object)[values.positions]
        return labels
    is_whole = dtype.kind in "biu" and np.array_equal(values, np.rint(values))
    is_exact = is_whole and np.abs(values).max(initial=0) < columns.LARGEST_EXACT_INTEGER
    return values.astype(bool if dtype.kind == "b" else np.int64) if is_exact else values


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
    return infer_schema(source, categorical)


class TableReader:
    """Reads later tables as a fitted schema expects them."""

    def __init__(self, schema: _core.Schema) -> None:
        self._width = schema.width
        self._names = schema.names
        self._text = {j for j, levels in schema.levels.items() if levels.is_text}
        self._schema = schema
        self._has_labels = bool(schema.levels)
        self._checked_columns = frozenset(_core.checked_columns(schema))
        self._strict = schema.strict
        self._accepted: set[tuple[int, frozenset[_core.Form]]] = set()
        self._intervals: dict[int, dict[str, str]] = {}

    def read(self, X: TableLike, owner: str = "the model") -> _core.Table:
        """Warns of each column whose labels are mostly unseen."""
        table = self._read_table(X, owner)
        if self._has_labels:
            for j, _, example in _core.mostly_unseen(table, self._schema):
                warn(
                    f"most rows of {self._schema.describe(j)} have a label that training never "
                    f"had, such as {example}, and count as missing. Check their spelling, or drop "
                    "the column if it is an identifier",
                )
        return table

    def mostly_unseen(self, X: TableLike) -> list[tuple[int, float, str]]:
        """For each column that `read` warns of: its position, the unseen share and an example."""
        return _core.mostly_unseen(self._read_table(X, "the model"), self._schema)

    def _read_table(self, X: TableLike, owner: str) -> _core.Table:
        # The commonest input, which needs no description.
        floats = type(X) is np.ndarray and X.dtype in FLOATS and X.flags.aligned
        if floats and X.shape[1:] == (self._width,) and not self._text:
            return self._checked(_core.Table.dense(X), [])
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
            return self._checked(source.matrix, [])
        read = source.quick_column or (lambda j: source.column(j, source.describe(j)))
        values, converted = [], []
        for j, position in enumerate(order or range(self._width)):
            column = read(position)
            own = column.values if isinstance(column, Column) else column
            if isinstance(column, Column) and column.forms:
                self._check_forms(j, column)
                converted += [] if _core.Form.number in column.forms else [j]
            values.append(self._as_labels(j, own, source, position) if j in self._text else own)
        return self._checked(_core.Table.frame(values, source.rows), converted)

    def _checked(self, table: _core.Table, converted: list[int]) -> _core.Table:
        """The columns in `converted` held dates or durations, not plain numbers."""
        if self._strict or not self._checked_columns.issubset(converted):
            _core.check_table(table, self._schema, converted)
        return table

    def _check_forms(self, j: int, column: Column) -> None:
        # A column of nulls says nothing, whatever its type.
        if (j, column.forms) not in self._accepted and not column.is_all_null():
            for form in sorted(column.forms, key=int):
                _core.check_form(self._schema, j, form)
            self._accepted.add((j, column.forms))

    def _as_labels(self, j: int, column: Values, source: Source, position: int) -> Values:
        if not isinstance(column, Text):
            if not np.isnan(column).all():
                raise ValueError(
                    f"{source.describe(position)} held text at fit, but now holds numbers; "
                    "pass it as text, for example with dtype=str in read_csv"
                )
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
