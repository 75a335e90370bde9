"""Reads the rarer forms of one row. The core reads the common ones without calling Python."""

import sys
from collections.abc import Mapping
from typing import Any

from condex import _core
from condex._input import columns
from condex._input.columns import to_array
from condex._input.source import alignment, by_name
from condex._input.tables import TableReader
from condex._input.vectors import read_offsets
from condex._typing import Floats


class RowReader:
    """What `_core.RowPredictor` asks about a row, a value or an offset that it does not know."""

    def __init__(self, schema: _core.Schema, outputs: int, tables: TableReader) -> None:
        self._names = schema.names
        self._outputs = outputs
        self._tables = tables

    def values(self, row: Any) -> list[Any]:
        """The row's values, in the schema's order if the row names them."""
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(row, pandas.Series):
            names = list(map(str, row.index.tolist()))
            if self._names is not None and row.index.has_duplicates:
                raise ValueError("the row has more than one value under one name")
            order, items = alignment(self._names, names), list(row)
            return items if order is None else [items[j] for j in order]
        if isinstance(row, tuple):
            fields = getattr(row, "_fields", ())
            if self._names is None or not set(fields).issuperset(self._names):
                return list(row)
            row = dict(zip(fields, row, strict=True))
        if isinstance(row, Mapping):
            return by_name(self._names, {str(name): value for name, value in row.items()})
        array = to_array(row, "the row")
        if array.ndim != 1:
            raise ValueError(
                f"expected one row as an array, list, tuple or dict, but got shape {array.shape}; "
                "use predict for a table"
            )
        if array.dtype.kind in "mM":
            return list(array)
        if array.dtype.kind not in "OUST":
            array = columns.as_numbers(array, "the row")
        values: list[Any] = (array.astype(str) if array.dtype.kind == "S" else array).tolist()
        return values

    def value(
        self, value: Any, column: int, is_text: bool, what: str
    ) -> str | tuple[float, _core.Form]:
        """A value of another type as a label or a number. `is_text` is said of the column."""
        if pandas := sys.modules.get("pandas"):
            if isinstance(value, pandas.Interval):
                return self._tables.respell(column, str(value)) if is_text else str(value)
            if is_text and isinstance(value, pandas.Period):
                return str(value)
        return columns.read_scalar(value, what)

    def offsets(self, offset: Any) -> Floats | None:
        return read_offsets([offset], 1, self._outputs, "offset")
