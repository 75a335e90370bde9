"""Dates and durations: how they are read, which zone they keep, and what is refused."""

import datetime
import sys
import warnings
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

import condex
from condex import _core
from condex._input.tables import open_table, read_for_fit

NAIVE = pd.date_range("2024-03-20", periods=120, freq="7h")
ZONED = NAIVE.tz_localize("UTC").tz_convert("Europe/Oslo")
Y = np.sin(np.arange(120) / 9)


def column_of(X, categorical=None):
    return read_for_fit(open_table(X), categorical)[1].column(0)


def frame(values):
    return pd.DataFrame({"at": values})


def fit(X):
    """Unlike a tree, it shows any change in a value."""
    return condex.KernelRegressor(n_landmarks=12, length_scale=1, penalty=1e-3).fit(X, Y).model_


@cache
def model(kind):
    values = {"naive": NAIVE, "zoned": ZONED, "duration": NAIVE - NAIVE[0], "number": Y}
    return fit(frame(values[kind]))


def offsets_at(zone, seconds):
    return np.array(zone.offsets)[np.searchsorted(zone.transitions, seconds, "right")]


minutes = st.integers(-1439, 1439).map(lambda n: datetime.timezone(datetime.timedelta(minutes=n)))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.datetimes(timezones=st.none() | minutes), st.sampled_from("T "))
def test_text_and_objects_give_python_s_seconds(date, separator):
    since = date.replace(tzinfo=date.tzinfo or datetime.UTC) - datetime.datetime.fromtimestamp(
        0, datetime.UTC
    )
    expected = since.days * 86400 + since.seconds + since.microseconds / 1e6
    seconds, offsets = _core.parse_dates([date.isoformat(separator)])
    assert seconds[0] == expected == _core.read_time(date)[0]
    assert_array_equal(offsets, date.utcoffset().total_seconds() if date.tzinfo else np.nan)


@pytest.mark.parametrize(
    "text",
    [
        "2024-02-29",
        "2024-02-29T09",
        "2024-02-29 09:30",
        "20240229T093000Z",
        "2024-02-29T09:30:00,5-0330",
        "2024-02-29T24:00:00+01",
    ],
)
def test_other_forms_of_iso_8601(text):
    date = datetime.datetime.fromisoformat(text)
    expected = date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp()
    assert _core.parse_dates([f" {text}\n"])[0][0] == expected


def test_slashes_serve_where_the_year_comes_first():
    slashed = _core.parse_dates(["2024/02/29", "2024/03/01 09:30:05"])
    assert_array_equal(slashed, _core.parse_dates(["2024-02-29", "2024-03-01 09:30:05"]))
    for text in ["2024/01-05", "2024-01/05", "01/05/2024", "24/01/05"]:
        assert _core.parse_dates([text]) is None, text


def test_what_is_no_iso_date():
    texts = "2023-02-29 2024-13-01 2024-00-10 2024-1-5 2024-01 20240105 2024-0105 2024-01-05T"
    times = "T25:00 T24:01 T09:60 T09:3 T09:30:00. T09:30+24:00 T09:30+1 T09:30Zx x +01:00 \0"
    for text in [*texts.split(), *(f"2024-01-05{time}" for time in times.split())]:
        assert _core.parse_dates(["2024-01-05", text]) is None, text


@pytest.mark.parametrize("unit", [*"YMWDhms", "ms", "us", "ns", "ps", "10ms", "3h"])
def test_numpy_s_scalars_in_every_unit(unit):
    for ticks in (-12345, 0, 678):
        date = np.datetime64(ticks, unit)
        fine = date if unit[-1] == "s" else date.astype("M8[s]")
        expected = (fine - np.datetime64(0, "s").astype(fine.dtype)) / np.timedelta64(1, "ms") / 1e3
        assert _core.read_time(date)[0] == pytest.approx(expected, rel=1e-15, abs=1e-15)


STORAGE = {
    "pandas": frame,
    "objects": lambda dates: frame(dates).astype(object),
    "datetimes": lambda dates: [{"at": date} for date in dates.to_pydatetime()],
    "polars": lambda dates: pl.from_pandas(frame(dates)),
    "arrow": lambda dates: pa.Table.from_pandas(frame(dates)),
    "batches": lambda dates: condex.Batches([frame(dates[:50]), pl.from_pandas(frame(dates[50:]))]),
}


@pytest.mark.parametrize("store", STORAGE.values(), ids=STORAGE)
def test_every_container_gives_the_same_kind_and_zone(store):
    assert fit(store(NAIVE)).to_bytes() == model("naive").to_bytes()
    assert fit(store(ZONED)).to_bytes() == model("zoned").to_bytes()
    assert column_of(store(ZONED)).zone.name == "Europe/Oslo"
    assert column_of(store(NAIVE)).kind == _core.ColumnKind.date


def test_the_kinds_of_arrays_and_lists():
    kinds = _core.ColumnKind
    assert column_of(NAIVE.to_numpy()[:, None]).kind == kinds.date
    assert column_of([[datetime.date(2024, 1, 5)], [None]]).kind == kinds.date
    assert column_of(frame(NAIVE.to_period("D"))).kind == kinds.date
    assert column_of(np.array([["2024-01-05"], [""]])).kind == kinds.date
    assert column_of((NAIVE - NAIVE[0]).to_numpy()[:, None]).kind == kinds.duration
    assert column_of([[datetime.time(9, 30)]]).kind == kinds.duration
    assert column_of(frame(NAIVE), ["at"]).kind == kinds.category
    assert column_of(frame(NAIVE.astype(str)), ["at"]).levels.is_text


@pytest.mark.parametrize("name", ["America/New_York", "Australia/Lord_Howe", "Africa/Casablanca"])
def test_a_zone_s_table_follows_zoneinfo_far_past_the_data(name):
    zone = column_of(frame(ZONED.tz_convert(name))).zone
    seconds = np.random.default_rng(0).integers(-2e9, 7e9, 2000)
    seconds = np.concatenate([seconds, zone.transitions, np.subtract(zone.transitions, 1)])
    in_utc = seconds.astype("datetime64[s]").tolist()
    local = [date.replace(tzinfo=datetime.UTC).astimezone(ZoneInfo(name)) for date in in_utc]
    assert offsets_at(zone, seconds).tolist() == [d.utcoffset().total_seconds() for d in local]


def test_iso_text_is_the_date_that_it_spells():
    text = frame(NAIVE.astype(str))
    for X in text, pl.from_pandas(text), condex.Batches([text[:9], frame(NAIVE[9:])]):
        assert fit(X).to_bytes() == model("naive").to_bytes()
        assert_array_equal(model("naive").predict(X), model("naive").predict(frame(NAIVE)))
    assert model("naive").predict_one([""]) == model("naive").predict_one([None])


def test_offsets_alone_give_the_local_times_of_the_training_rows():
    text = [date.isoformat() for date in ZONED]
    expected = [date.utcoffset().total_seconds() for date in ZONED]
    objects = [[datetime.datetime.fromisoformat(date)] for date in text]
    pieces = condex.Batches([frame(text[70:]), frame(text[:70])])
    for X in frame(text), objects, pieces:
        assert offsets_at(column_of(X).zone, ZONED.as_unit("s").asi8).tolist() == expected
    places = [f"{date:%F %T}+0{i % 3}:00" for i, date in enumerate(NAIVE)]
    assert column_of(frame(places)).zone.offsets == [0]


def test_one_row_with_a_date_runs_no_python_code():
    date, local = pd.Timestamp("2024-03-25"), pd.Timestamp("2024-03-25 01:00", tz="Europe/Oslo")
    aware = [local, local.to_pydatetime(), local.isoformat(), date.timestamp()]
    naive = [date, date.to_pydatetime(), date.date(), date.to_datetime64(), "2024-03-25"]
    waits = [pd.Timedelta("2h"), datetime.timedelta(hours=2), np.timedelta64(2, "h"), 7200]
    for kind, values in ("zoned", aware), ("naive", naive + aware), ("duration", waits):
        predict, calls = model(kind).predict_one, []
        sys.setprofile(lambda _, event, __, calls=calls: calls.append(event))
        found = [predict({"at": value}) for value in values]
        sys.setprofile(None)
        assert "call" not in calls
        assert found == [model(kind).predict(frame(values[:1]))[0]] * len(values)


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        ("naive", 1711324800000, "1711324800000, which is no likely date"),
        ("naive", 1.7113248e18, "no likely date"),
        ("naive", 20240105, "20240105, which is no likely date"),
        ("naive", 19727, "no likely date"),
        ("naive", pd.Timedelta("2h"), "held dates at fit, but now holds durations"),
        ("naive", "05/01/2024", "write dates in ISO 8601"),
        ("zoned", pd.Timestamp("2024-03-25"), "Europe/Oslo .* without a zone"),
        ("zoned", "2024-03-25T09:00", "Europe/Oslo .* without a zone"),
        ("number", pd.Timestamp("2024-03-25"), "held numbers at fit, but now holds dates"),
        ("number", pd.Timedelta("2h"), "held numbers at fit, but now holds durations"),
        ("number", "2024-03-25", "held numbers at fit, but now holds text"),
        ("duration", datetime.date(2024, 3, 25), "held durations at fit, but now holds dates"),
    ],
)
def test_a_value_of_another_kind_is_refused(kind, value, words):
    served = model(kind)
    tables = [frame([value]), [[value]], frame([value]).to_numpy(), pl.DataFrame({"at": [value]})]
    for X in tables:
        with pytest.raises(ValueError, match=f"column 'at' .*{words}"):
            served.predict(X)
    for row in [value], {"at": value}, tables[2][0]:
        with pytest.raises(ValueError, match=f"column 'at' .*{words}"):
            served.predict_one(row)


def test_what_is_no_mistake_is_accepted():
    # Real dates are never doubted, and nor are seconds like those of training.
    early = pd.Timestamp("1970-08-23 06:15:05")
    assert model("naive").predict_one([early]) == model("naive").predict(frame([early]))[0]
    from_epoch = fit(frame(pd.to_datetime(np.arange(120) * 1001, unit="s")))
    assert from_epoch.predict_one([20240105]) == from_epoch.predict_one([early])
    # Nulls of any type are missing.
    for kind in "zoned", "number":
        assert model(kind).predict(frame([pd.NaT]))[0] == model(kind).predict_one([pd.NaT])
    in_utc = fit(frame(ZONED.tz_convert("UTC")))
    assert_array_equal(in_utc.predict(frame(NAIVE)), in_utc.predict(frame(ZONED)))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([NAIVE[0], 20240105], "dates without a zone and numbers"),
        ([NAIVE[0], pd.Timedelta("2h")], "dates without a zone and durations"),
        ([NAIVE[0], ZONED[0]], "dates with a zone and dates without a zone"),
        (["2024-01-05T09:00", "2024-01-05T09:00+01:00"], "dates with a zone and dates without"),
    ],
)
def test_two_kinds_in_one_column_are_refused(values, words):
    for X in frame(values), condex.Batches([frame([value]) for value in values]):
        with pytest.raises(ValueError, match=f"column 'at' mixes {words}"):
            column_of(X)


@pytest.mark.parametrize("make", [condex.Nystroem, condex.KernelPCA])
def test_a_transformer_standardizes_columns_that_its_default_scale_cannot_read(make):
    rng = np.random.default_rng(0)
    X = frame(NAIVE).assign(income=rng.lognormal(11, 0.5, 120), age=rng.integers(18, 80, 120))
    numbers = X.assign(at=NAIVE.as_unit("s").asi8).to_numpy(float)
    scaled = StandardScaler().fit(numbers[::2]).transform(numbers)
    with pytest.warns(UserWarning, match="its own standard deviation"):
        found = make().fit(X[::2]).transform(X[1::2])
    with warnings.catch_warnings(action="error"):
        expected = make().fit(scaled[::2]).transform(scaled[1::2])
        # A scale that was given stands, and so does one at which each row has its copies.
        assert np.ptp(make(gamma=1 / 3).fit(X[::2]).transform(X[1::2]), axis=0).max() == 0
        make().fit(100 * rng.integers(5, size=(120, 1)))
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)
