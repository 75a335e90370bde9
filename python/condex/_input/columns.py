"""Turns one column into numbers, or into text with a dictionary."""

import datetime
import sys
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from condex._input.libraries import Decoded, decode, open_frame
from condex._typing import Array

LARGEST_EXACT_INTEGER = 2**53
_TICKS_PER_SECOND = {f"{prefix}s": 1000**k for k, prefix in enumerate(["", *"munpfa"])}
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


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
        values = [_expand(frame.column(j)) for j in range(len(frame.labels))]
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
    entries, positions, _ = column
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
    """Whole and fractional seconds are converted apart, so that the unit changes no bit."""
    unit = np.datetime_data(array.dtype)[0]
    unit = unit if unit in _TICKS_PER_SECOND else "s"
    ticks = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    # NumPy's own conversion to seconds overflows within a second of the earliest time.
    per_second = _TICKS_PER_SECOND[unit]
    whole, fraction = np.divmod(ticks, per_second)
    return _with_nulls(whole + fraction / per_second, np.isnat(array))


def scalar_number(value: Any, what: str) -> float:
    """A number, boolean, date or duration as a float, and any library's null as NaN."""
    if type(value) in (float, int, bool):
        return float(value)
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return np.nan
    if pandas and isinstance(value, pandas.Period):
        value = value.to_timestamp()
    if pandas and isinstance(value, pandas.Timestamp | pandas.Timedelta):
        value = value.to_numpy()  # It keeps nanoseconds.
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_seconds(np.array([value]))[0])
    if isinstance(value, Number | np.bool_) and not isinstance(value, complex):
        return float(value)  # type: ignore[arg-type]
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value)
    elif isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    if isinstance(value, datetime.datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=datetime.UTC)) - _EPOCH
    if isinstance(value, datetime.timedelta):
        return value.days * 86400 + value.seconds + value.microseconds / 1e6
    if value is np.ma.masked:
        return np.nan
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
    numbers = [scalar_number(entry, what) for entry in entries if not isinstance(entry, str)]
    if not np.isnan(numbers).all():
        raise ValueError(
            f"{what} mixes text such as {texts[0]!r} with numbers such as "
            f"{np.nanmax(numbers):g}; convert it to one or the other"
        )
    is_text = np.array([isinstance(entry, str) for entry in entries])
    return Text(np.where(is_text, is_text.cumsum() - 1, -1).astype(np.int32)[positions], texts)


def from_numpy(array: Array, what: str) -> Values:
    if array.dtype.kind not in "OUST":
        return as_numbers(array, what)
    items = (array.astype(str) if array.dtype.kind == "S" else array).tolist()
    kinds = set(map(type, items))
    if (pandas := sys.modules.get("pandas")) and pandas.Interval in kinds:
        items = [str(item) if type(item) is pandas.Interval else item for item in items]
    elif not any(issubclass(kind, str) for kind in kinds):
        return np.array([scalar_number(item, what) for item in items], dtype=np.float64)
    try:
        position_of = {item: position for position, item in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise TypeError(f"{what} holds something that is no label: {error}") from None
    positions = np.fromiter(map(position_of.__getitem__, items), np.int32, len(items))
    return _look_up(positions, list(position_of), what)


def read_column(column: Decoded, what: str) -> Column:
    entries, positions, declared = column
    if entries.ndim > 1:
        raise TypeError(f"{what} holds several values in each row")
    dtype = entries.dtype
    texts = entries.tolist() if positions is not None and dtype.kind == "O" else []
    if set(map(type, texts)) == {str}:
        return Column(Text(np.ascontiguousarray(positions, np.int32), texts), dtype, declared)
    values = from_numpy(entries, what)
    if positions is not None:
        if isinstance(values, Text):
            values = Text(np.append(values.positions, np.int32(-1))[positions], values.dictionary)
        else:
            values = np.append(values, np.nan)[positions]
    if dtype.kind == "O" and len(entries) and isinstance(entries[0], int | np.integer | np.bool_):
        dtype = np.dtype(type(entries[0]))
    return Column(values, dtype, declared)
