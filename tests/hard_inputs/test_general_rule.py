"""Drawn tables give the same model however they are stored, named or scaled, by every path."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from estimators import ESTIMATORS, PREDICTORS, answers, each_of, every_estimator, reloaded

ROWS = 44  # Enough for a blend to hold rows out, and for a distribution.
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=12)

VALUES = {
    "float64": st.floats(-1e100, 1e100),
    "Float64": st.floats(-3, 3),
    "Int64": st.integers(-(2**40), 2**40),
    "boolean": st.booleans(),
    "datetime64[ms]": st.integers(0, 2**41).map(lambda ms: np.datetime64(ms, "ms")),
    "string": st.text(st.characters(categories=["L", "Zs"]), max_size=3),
}
STORES = {
    "objects": lambda frame: frame.astype(object),
    "arrow-backed": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "lists": lambda frame: frame.astype(object).to_numpy().tolist(),
    "records": lambda frame: frame.to_dict("records"),
    "strided": lambda frame: frame.iloc[np.arange(2 * len(frame)) // 2].iloc[::2],
}


def names(count):
    return st.lists(st.text(min_size=1, max_size=4), min_size=count, max_size=count, unique=True)


@st.composite
def tables(draw):
    """A frame of mixed columns with ties and gaps, and targets that follow its first column."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    columns, y = [], None
    for dtype in draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4)):
        pool = [draw(VALUES[dtype]), *draw(st.lists(st.none() | VALUES[dtype], max_size=20))]
        picks = rng.permutation(ROWS) % len(pool)
        columns.append(pd.Series([pool[pick] for pick in picks], dtype=dtype))
        y = picks + rng.random(ROWS) if y is None else y
    return pd.DataFrame(dict(zip(draw(names(len(columns))), columns, strict=True))), y


@every_estimator
@seeded
@given(tables(), st.sampled_from(list(STORES)), st.data())
def test_storage_and_names_do_not_matter(fit, table, store, data):
    frame, y = table
    expected = answers(fit(frame, y), frame)
    assert np.isfinite(expected).all()
    other = STORES[store](frame.set_axis(data.draw(names(frame.shape[1])), axis=1))
    assert_array_equal(answers(fit(other, y), other), expected)


@every_estimator
@seeded
@given(tables(), st.data())
def test_every_path_predicts_the_same(fit, table, data):
    frame, y = table
    estimator = fit(frame, y)
    model, expected = reloaded(estimator), answers(estimator, frame)
    rows = data.draw(st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=300))
    some = frame.iloc[rows][data.draw(st.permutations(list(frame)))]
    assert_array_equal(answers(model, some), expected[rows])
    row = frame.astype(object).iloc[rows[0]]
    for form in (row, row.to_dict(), row.tolist()):
        assert_array_equal(model.predict_one(form), model.predict(frame)[rows[0]])


@each_of(PREDICTORS)
@seeded
@given(tables(), st.integers(-60, 60))
def test_a_columns_unit_does_not_matter(fit, table, exponent):
    frame, y = table
    # Kept clear of the ends of the floats' range, where scaling is not exact.
    numbers = frame.select_dtypes("number").astype(float).mask(lambda x: x.abs() < 1e-50, 0)
    frame[list(numbers)] = numbers
    scaled = frame.copy()
    scaled[list(numbers)] = numbers * 2.0**exponent
    expected = answers(fit(frame, y), frame)
    assert_allclose(answers(fit(scaled, y), scaled), expected, rtol=1e-6, atol=1e-6)


@settings(seeded, max_examples=60)
@given(
    st.sampled_from([name for name in ESTIMATORS if "blend" not in name]),
    tables(),
    st.sampled_from([1j, [1], {}, b"bytes", object(), ..., "mismatched"]),
    st.data(),
)
def test_an_unreadable_value_is_refused_by_column(name, table, value, data):
    frame, y = table
    model = ESTIMATORS[name](frame, y)
    j = data.draw(st.integers(0, frame.shape[1] - 1))
    if value == "mismatched" and frame.dtypes.iloc[j] == "string":
        value = 1.5
    spoilt = frame.astype(object)
    spoilt.iat[data.draw(st.integers(0, ROWS - 1)), j] = value
    for attempt in (lambda: answers(model, spoilt), lambda: ESTIMATORS[name](spoilt, y)):
        with pytest.raises((TypeError, ValueError)) as caught:
            attempt()
        assert f"column {frame.columns[j]!r}" in str(caught.value)
