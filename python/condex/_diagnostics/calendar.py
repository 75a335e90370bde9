"""The calendar parts of a column of dates, as the core derives them for a model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from condex import _core
from condex._input.pieces import select
from condex._input.source import Source
from condex._input.tables import read_for_fit
from condex._model.plain_rows import without_targets
from condex._typing import Floats


class Part(NamedTuple):
    name: str
    operation: _core.Operation
    # The length of its cycle. In a shorter span, the date itself shows the same pattern.
    days: int
    levels: list[str] | None = None
    # What people count it from, where the core counts from zero.
    first: int = 0


_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_PARTS = (
    Part("hour", _core.Operation.time_of_day, 1),
    Part("weekday", _core.Operation.weekday, 7, ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]),
    Part("day", _core.Operation.day_of_month, 31, first=1),
    Part("month", _core.Operation.month, 365, _MONTHS),
)


def calendar_parts(source: Source, column: int) -> Iterator[tuple[Part, Floats]]:
    """Those that repeat and vary, in the column's own zone."""
    table, schema = read_for_fit(select(source, [column]), None)
    schema = schema.with_features([_core.Feature(part.operation, 0) for part in _PARTS])
    dates, *columns = _core.coded_rows(without_targets(table, schema), derived=True).T
    for part, values in zip(_PARTS, columns, strict=True):
        if _span(dates) > part.days * 86400 and _span(values) > 0:
            yield part, values + part.first


def _span(values: Floats) -> float:
    return float(np.fmax.reduce(values) - np.fmin.reduce(values))
