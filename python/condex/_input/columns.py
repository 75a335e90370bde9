"""Turns one column of any supported library into numbers, or into text with a dictionary."""

import datetime
import sys
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from condex._typing import Array

_LARGEST_EXACT_INTEGER = 2**53
# Up to here, Python's dict finds a column's labels sooner than a library can start to.
_FEW_ROWS = 256
# What pandas and Dask call an index with no name when they store it as a column.
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class Text(NamedTuple):
    """Each row's int32 position in `dictionary`, or -1 where it is missing."""

    positions: Array
    dictionary: list[str]


Values = Array | Text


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
    whole = array.astype(f"{array.dtype.kind}8[s]")
    seconds: Array = whole.astype(np.int64) + (array - whole) / np.timedelta64(1, "s")
    return seconds


def scalar_number(value: Any, what: str) -> float:
    """A number, boolean, date or duration as a float, and any library's null as NaN."""
    if type(value) in (float, int, bool):
        return float(value)
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return np.nan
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
        if hasattr(value, "to_timedelta64"):  # pandas keeps nanoseconds.
            return scalar_number(value.to_timedelta64(), what)
        return value.days * 86400 + value.seconds + value.microseconds / 1e6
    raise TypeError(
        f"{what} holds a {type(value).__name__}: each argument must be a string, a number, "
        "a date or missing"
    )


def require_exact_labels(numbers: Array, what: str) -> None:
    """Labels are held as doubles, in which neighbouring huge integers would merge."""
    if numbers.size and np.fmax.reduce(np.abs(numbers)) >= _LARGEST_EXACT_INTEGER:
        raise ValueError(f"{what} has labels of 2**53 or more; convert them to text")


def _look_up(positions: Array, entries: list[Any], what: str) -> Values:
    """The column whose rows are `entries[positions]`, where position -1 is missing."""
    texts = [entry for entry in entries if isinstance(entry, str)]
    if texts and len(texts) == len(entries):
        return Text(np.ascontiguousarray(positions, dtype=np.int32), texts)
    others = [scalar_number(entry, what) for entry in entries if not isinstance(entry, str)]
    numbers = np.array([*others, np.nan])
    if not texts:
        return numbers[positions]
    if not np.isnan(numbers).all():
        raise ValueError(
            f"{what} mixes text such as {texts[0]!r} with numbers such as "
            f"{np.nanmax(numbers):g}; convert it to one or the other"
        )
    is_text = np.array([isinstance(entry, str) for entry in entries] + [False])
    return Text(np.where(is_text, is_text.cumsum() - 1, -1).astype(np.int32)[positions], texts)


def from_numpy(array: Array, what: str) -> Values:
    if array.dtype.kind not in "OUST":
        return as_numbers(array, what)
    return _from_list((array.astype(str) if array.dtype.kind == "S" else array).tolist(), what)


def _from_list(items: list[Any], what: str) -> Values:
    if not any(issubclass(kind, str) for kind in set(map(type, items))):
        return np.array([scalar_number(item, what) for item in items], dtype=np.float64)
    try:
        position_of = {item: position for position, item in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise TypeError(f"{what} holds something that is no label: {error}") from None
    positions = np.fromiter(map(position_of.__getitem__, items), np.int32, len(items))
    return _look_up(positions, list(position_of), what)


def from_pandas(values: Any, what: str) -> tuple[Values, bool]:
    """The values of a column's NumPy or extension array, and whether it is declared categorical."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(np.asarray(values), what), False
    pd = sys.modules["pandas"]
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(values.codes, dtype.categories, what), True
    if isinstance(dtype, pd.StringDtype) and len(values) <= _FEW_ROWS:
        return from_numpy(values.to_numpy(), what), False
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow as pa

        return from_narwhals(as_narwhals(pa.chunked_array(pa.array(values))), what)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return as_numbers(values.tz_convert(None).to_numpy(), what), False
    if isinstance(dtype, pd.PeriodDtype):
        return as_numbers(values.to_timestamp().to_numpy(), what), False
    if dtype.kind in "biuf":
        return values.to_numpy(dtype=np.float64, na_value=np.nan), False
    positions, entries = values.factorize()
    return _look_up(positions, entries.tolist(), what), False


def _from_categorical(codes: Array, entries: Any, what: str) -> Values:
    pd = sys.modules["pandas"]
    if isinstance(entries.dtype, np.dtype) and entries.dtype.kind in "biuf":
        numbers: Array = np.concatenate((entries.to_numpy(), [np.nan]), dtype=np.float64)[codes]
        return numbers
    if len(entries) > max(len(codes), _FEW_ROWS):
        # A few rows of a large dictionary: take only their labels.
        entries, codes = entries.take(codes), np.where(codes < 0, -1, np.arange(len(codes)))
    if isinstance(entries.dtype, pd.IntervalDtype | pd.PeriodDtype):
        entries = entries.map(str)
    return _look_up(codes, entries.tolist(), what)


def from_polars(series: Any, what: str) -> tuple[Values, bool]:
    """Like `from_narwhals`, whose wrapping costs more than reading a short column."""
    pl = sys.modules["polars"]
    kind = type(series.dtype)
    if kind in (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32):
        return as_numbers(series.to_numpy(), what), False
    if kind in (pl.String, pl.Categorical, pl.Enum, pl.Boolean) and len(series) <= _FEW_ROWS:
        return _from_list(series.to_list(), what), kind in (pl.Categorical, pl.Enum)
    return from_narwhals(as_narwhals(series), what)


def as_narwhals(native: Any) -> Any:
    """A polars or Arrow frame or column behind narwhals, or None for anything else."""
    library = type(native).__module__.partition(".")[0]
    if library in ("builtins", "numpy"):
        return None
    import narwhals as nw

    if library == "pyarrow":
        import pyarrow as pa

        if isinstance(native, pa.RecordBatch | pa.Table):
            indexes = [name for name in native.schema.names if name.startswith(_UNNAMED_INDEX)]
            native = pa.table(native) if isinstance(native, pa.RecordBatch) else native
            native = native.drop_columns(indexes) if indexes else native
        elif isinstance(native, pa.Array):
            native = pa.chunked_array([native])
    wrapped = nw.from_native(native, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("a lazy frame has no rows yet; collect it first")
    return None if wrapped is native else wrapped


def from_narwhals(series: Any, what: str) -> tuple[Values, bool]:
    """The column's values, and whether its type declares it categorical."""
    import narwhals as nw

    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum, nw.String):
        return _dictionary_encode(series, what), dtype != nw.String
    if dtype in (nw.Boolean, nw.Decimal):
        series = series.cast(nw.Float64)
    elif dtype == nw.Datetime and dtype.time_zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    elif dtype.is_nested():
        raise TypeError(f"{what} has the unsupported type {dtype}")
    return from_numpy(series.to_numpy(), what), False


def _dictionary_encode(series: Any, what: str) -> Values:
    """narwhals has no call that gives a dictionary's positions, so each library is asked."""
    native = series.to_native()
    if series.implementation.is_polars():
        import polars as pl

        texts = native.cast(pl.String)
        entries = texts.drop_nulls().unique()
        positions = texts.cast(pl.Enum(entries)).to_physical().cast(pl.Int32).fill_null(-1)
        return _look_up(positions.to_numpy(), entries.to_list(), what)
    encoded = series.to_arrow().dictionary_encode()
    positions = encoded.indices.cast("int32").fill_null(-1)
    return _look_up(positions.to_numpy(), encoded.dictionary.to_pylist(), what)
