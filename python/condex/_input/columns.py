"""Turns one column into numbers, or into text with a dictionary."""

import sys
from itertools import accumulate, pairwise
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from condex import _core
from condex._core import Form
from condex._input.libraries import Decoded, decode, open_frame
from condex._input.zones import Clock
from condex._typing import Array

LARGEST_EXACT_INTEGER = 2**53
_TICKS_PER_SECOND = {f"{prefix}s": 1000**k for k, prefix in enumerate(["", *"munpfa"])}
_PLAIN_TYPES = frozenset([float, int, bool, type(None)])


class Text(NamedTuple):
    """Each row's int32 position in `dictionary`, or -1 where it is missing."""

    positions: Array
    dictionary: list[str]


type Values = Array | Text


class Column(NamedTuple):
    values: Values
    # The type that NumPy gives the user's values, and whether theirs is categorical.
    dtype: np.dtype[Any]
    declared: bool = False
    # What its seconds were, if any value is a date or a duration. Only objects have several forms.
    forms: frozenset[Form] = frozenset()
    # Of dates that are aware of their zone.
    clock: Clock | None = None
    # If its type is ordered: the levels of each of its dictionaries, in their order.
    orders: tuple[tuple[str | float, ...], ...] = ()

    def is_all_null(self) -> bool:
        return not isinstance(self.values, Text) and bool(np.isnan(self.values).all())


def to_array(values: Any, what: str) -> Array:
    """Like np.asarray, but nulls are NaN, NaT or None, and no value takes a neighbour's type."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        return _with_nulls(np.ma.getdata(values), np.ma.getmask(values))
    is_sequence = isinstance(values, (list, tuple))
    if not is_sequence and (column := decode(values)):
        return _expand(column)
    if not is_sequence and (frame := open_frame(values)) and frame.labels:
        values = [_expand(frame.decoded(j)) for j in range(len(frame.labels))]
        kinds = {array.dtype.kind for array in values}
        is_alike = len(kinds) == 1 or kinds <= set("biuf")
        return (np.array(values) if is_alike else _as_objects(values)).T
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"the rows of {what} differ in length") from None
    # NumPy makes text of a number beside text, and a duration of one beside a duration.
    return _as_objects(values) if is_sequence and array.dtype.kind in "USmM" else array


def _with_nulls(array: Array, missing: Any) -> Array:
    kind = array.dtype.kind
    null: Any = np.array("NaT", array.dtype) if kind in "mM" else np.nan if kind in "biuf" else None
    return np.where(missing, null, array)


def _expand(column: Decoded) -> Array:
    entries, positions = column.entries, column.positions
    if positions is None:
        return entries
    rows: Array = entries[positions] if len(entries) else np.full(len(positions), np.nan)
    return _with_nulls(rows, positions < 0) if (positions < 0).any() else rows


def _as_objects(rows: Any) -> Array:
    """An array is taken apart first, or its nanoseconds would become plain integers."""
    return np.array([list(row) if isinstance(row, np.ndarray) else row for row in rows], object)


def as_numbers(array: Array, what: str) -> Array:
    """An array of any numeric or temporal type as floats, without a copy if it already is."""
    kind = array.dtype.kind
    if kind in "mM":
        return _seconds(array)
    if kind == "c":
        raise ValueError(f"Complex data not supported, and {what} is complex")
    if kind not in "biuf":
        raise TypeError(f"{what} has the unsupported type {array.dtype}")
    fits_float32 = array.itemsize <= (4 if kind == "f" else 2)
    dtype = np.float32 if fits_float32 else np.float64
    return array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)


def _seconds(array: Array) -> Array:
    unit = np.datetime_data(array.dtype)[0]
    unit = unit if unit in _TICKS_PER_SECOND else "s"
    ticks = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    return _core.seconds_of(ticks, _TICKS_PER_SECOND[unit])


def read_scalar(value: Any, what: str) -> tuple[float, Form]:
    """A number, boolean, date or duration as a float, and any library's null as NaN."""
    if type(value) in (float, int, bool):
        return float(value), Form.number
    if time := _core.read_time(value):
        return time
    pandas = sys.modules.get("pandas")
    if value is None or value is np.ma.masked or (pandas and value is pandas.NA):
        return np.nan, Form.number
    if pandas and isinstance(value, pandas.Period):
        return read_scalar(value.to_timestamp(), what)
    if isinstance(value, Number | np.bool_) and not isinstance(value, complex):
        return float(value), Form.number  # type: ignore[arg-type]
    raise TypeError(
        f"{what} holds a {type(value).__name__}: each argument must be a string, a number, "
        "a date or missing"
    )


def require_exact_labels(numbers: Array, what: str) -> None:
    """Labels are held as doubles, in which neighbouring huge integers would merge."""
    if float(np.fmax.reduce(np.abs(numbers), initial=0)) >= LARGEST_EXACT_INTEGER:
        raise ValueError(f"{what} has labels of 2**53 or more; convert them to text")


def _look_up(positions: Array, entries: list[Any], what: str) -> Values:
    """The column whose rows are `entries[positions]`, where position -1 is missing."""
    texts = [entry for entry in entries if isinstance(entry, str)]
    if len(texts) == len(entries):
        return Text(positions, texts)
    numbers = [read_scalar(entry, what)[0] for entry in entries if not isinstance(entry, str)]
    if not np.isnan(numbers).all():
        raise ValueError(
            f"{what} mixes text such as {texts[0]!r} with numbers such as "
            f"{np.nanmax(numbers):g}; convert it to one or the other"
        )
    is_text = np.array([isinstance(entry, str) for entry in entries])
    return Text(np.where(is_text, is_text.cumsum() - 1, -1).astype(np.int32)[positions], texts)


def _from_scalars(items: list[Any], dtype: np.dtype[Any], what: str) -> Column:
    scalars = [read_scalar(item, what) for item in items]
    values = np.array([number for number, _ in scalars], np.float64)
    forms = frozenset(form for number, form in scalars if number == number)
    if forms <= {Form.number}:
        return Column(values, dtype)
    zones = [getattr(item, "tzinfo", None) for item in items]
    distinct = {str(zone): zone for zone in zones if zone is not None}
    if len(distinct) <= 1:
        return Column(values, dtype, False, forms, next(iter(distinct.values()), None))
    offsets = [zone and item.utcoffset() for item, zone in zip(items, zones, strict=True)]
    return Column(values, dtype, False, forms, _seconds(np.array(offsets, "m8[s]")))


def _from_array(array: Array, what: str, zone: Clock | None = None) -> Column:
    dtype = array.dtype
    if dtype.kind in "mM":
        date = Form.naive_date if zone is None else Form.aware_date
        form = Form.duration if dtype.kind == "m" else date
        return Column(_seconds(array), dtype, False, frozenset([form]), zone)
    if dtype.kind not in "OUST":
        return Column(as_numbers(array, what), dtype)
    items = (array.astype(str) if dtype.kind == "S" else array).tolist()
    kinds = set(map(type, items))
    if kinds <= _PLAIN_TYPES:
        return Column(np.array(items, np.float64), dtype)
    is_text = kinds == {str}
    if (pandas := sys.modules.get("pandas")) and pandas.Interval in kinds:
        items = [str(item) if type(item) is pandas.Interval else item for item in items]
    elif not is_text and not any(issubclass(kind, str) for kind in kinds):
        return _from_scalars(items, dtype, what)
    try:
        position_of = {item: position for position, item in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise TypeError(f"{what} holds something that is no label: {error}") from None
    positions = np.fromiter(map(position_of.__getitem__, items), np.int32, len(items))
    entries = list(position_of)
    return Column(
        Text(positions, entries) if is_text else _look_up(positions, entries, what), dtype
    )


def from_numpy(array: Array, what: str) -> Values:
    return _from_array(array, what).values


def _orders(entries: Values, runs: tuple[int, ...]) -> tuple[tuple[str | float, ...], ...]:
    levels: list[Any]
    if isinstance(entries, Text):
        levels = [entries.dictionary[k] if k >= 0 else np.nan for k in entries.positions.tolist()]
    else:
        levels = entries.tolist()
    ends = pairwise(accumulate(runs, initial=0))
    return tuple(tuple(level for level in levels[a:b] if level == level) for a, b in ends)


def read_column(column: Decoded, what: str) -> Column:
    entries, positions, declared, zone, runs = column
    dtype = entries.dtype
    if entries.ndim > 1:
        raise TypeError(f"{what} holds several values in each row")
    texts = entries.tolist() if positions is not None and not runs and dtype.kind == "O" else []
    if set(map(type, texts)) == {str}:
        return Column(Text(np.ascontiguousarray(positions, np.int32), texts), dtype, declared)
    read = _from_array(entries, what, zone)
    if positions is None and not declared and (dtype.kind != "O" or type(read.values) is Text):
        return read
    values = read.values
    orders = _orders(values, runs) if runs else ()
    if positions is not None:
        if isinstance(values, Text):
            values = Text(np.append(values.positions, np.int32(-1))[positions], values.dictionary)
        else:
            values = np.append(values, np.nan)[positions]
    if dtype.kind == "O" and len(entries) and isinstance(entries[0], int | np.integer | np.bool_):
        dtype = np.dtype(type(entries[0]))
    return Column(values, dtype, declared, read.forms, read.clock, orders)


def as_dates(column: Column) -> Column | None:
    """A column of ISO 8601 text as the dates that it spells, or None if it holds anything else."""
    text = column.values
    if not isinstance(text, Text) or (parsed := _core.parse_dates(text.dictionary)) is None:
        return None
    seconds, offsets = (np.append(entries, np.nan)[text.positions] for entries in parsed)
    is_naive = np.isnan(offsets[~np.isnan(seconds)])
    forms = {Form.naive_date: is_naive.any(), Form.aware_date: not is_naive.all()}
    clock = offsets if forms[Form.aware_date] else None
    return Column(seconds, np.dtype("M8[s]"), False, frozenset(filter(forms.get, forms)), clock)
