import datetime
import decimal
import types
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_array_equal

import condex
from serving_models import (
    ROWS,
    every_model,
    fitted,
    gives_probabilities,
    numeric_forest,
    offset_of,
)

RECORDS = ROWS.to_dict("records")
GOOD = {"price": 0.5, "city": "Oslo", "weight": 0.25, "floor": 10, "shop": "shop 3"}


@every_model
def test_one_row_has_the_bits_and_shape_of_the_batch(name):
    model, offset = fitted(name), offset_of(name)
    one_by_one = [model.predict_one(row, offset=offset) for row in RECORDS]
    assert_array_equal(np.array(one_by_one), model.predict(ROWS, offset=offset), strict=True)
    if gives_probabilities(name):
        one_by_one = [model.predict_proba_one(row) for row in RECORDS]
        assert_array_equal(np.array(one_by_one), model.predict_proba(ROWS), strict=True)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("forest mean", float),
        ("forest binary", bool),
        ("kernel hinge", int),
        ("forest classes", str),
        ("forest outputs", np.ndarray),
    ],
)
def test_results_are_plain_python_values(name, kind):
    assert type(fitted(name).predict_one(GOOD)) is kind


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "polynomial"])
def test_a_transformer_gives_a_row_its_features(kernel):
    X = numeric_forest()[1]
    model = condex.Nystroem(n_components=8, kernel=kernel).fit(X).model_
    assert_array_equal([model.predict_one(row) for row in X], model.predict(X))
    np.testing.assert_allclose(model.predict(X), model.transform(X), atol=1e-9)


def test_every_container_of_a_named_row():
    model = fitted("blend mean")
    backwards = dict(reversed(GOOD.items()))
    rows = [
        list(GOOD.values()),
        tuple(GOOD.values()),
        np.array(list(GOOD.values()), dtype=object),
        backwards | {"unused": object()},
        types.MappingProxyType(backwards),
        pd.Series(backwards),
        pd.Series(list(GOOD.values())),
        namedtuple("Row", backwards)(**backwards),
        next(pd.DataFrame([GOOD]).itertuples()),
        GOOD | {"price": np.float32(0.5), "city": np.str_("Oslo"), "floor": np.int8(10)},
        GOOD | {"weight": decimal.Decimal("0.25")},
    ]
    expected = model.predict(pd.DataFrame([GOOD]))[0]
    assert [model.predict_one(row) for row in rows] == [expected] * len(rows)


def test_every_layout_of_an_array():
    model, _ = numeric_forest()
    row = np.array([1.0, -2.0, 0.0])
    unaligned = np.frombuffer(b"\0" + row.tobytes(), offset=1)
    rows = [row.astype(dtype) for dtype in ("f2", "f4", "f8", ">f8", "i1", "i8", "O")]
    rows += [row.repeat(2)[::2], row[::-1].astype("f4")[::-1], unaligned, pd.Series(row)]
    assert [model.predict_one(row) for row in rows] == [model.predict([row])[0]] * len(rows)


@pytest.mark.parametrize("null", [None, np.nan, pd.NA, pd.NaT])
def test_every_null_and_an_unseen_label_are_missing(null):
    model = fitted("blend mean")
    expected = model.predict_one(GOOD | {"price": np.nan, "city": "Atlantis", "floor": 2.5})
    assert model.predict_one(GOOD | {"price": null, "city": null, "floor": null}) == expected
    assert expected != model.predict_one(GOOD)


def test_a_masked_value_is_missing():
    model, _ = numeric_forest()
    masked = np.ma.array([-2.0, 2.0, -3.0], mask=[0, 0, 1])
    assert model.predict_one(masked) == model.predict_one([-2, 2, None])


def test_dates_durations_and_booleans_equal_the_batch():
    frame = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=60), "open": [True, False] * 30}
    )
    frame["wait"] = pd.to_timedelta(np.arange(60) % 7, "min")
    estimator = condex.KernelRegressor(n_landmarks=20, length_scale=1, penalty=1e-3)
    model = estimator.fit(frame, np.sin(np.arange(60) / 5)).model_
    rows = [
        frame.iloc[2],
        [datetime.date(2024, 1, 3), True, datetime.timedelta(minutes=2)],
        [np.datetime64("2024-01-03"), np.True_, np.timedelta64(2, "m")],
        [pd.Timestamp("2024-01-03 09:00", tz="Asia/Tokyo"), 1, 120],
    ]
    assert [model.predict_one(row) for row in rows] == [model.predict(frame)[2]] * len(rows)


def test_a_dict_may_have_the_labels_that_the_frame_had():
    frame = pd.DataFrame(numeric_forest()[1], columns=[30, 10, 20])
    model = condex.BoostingRegressor(n_estimators=3).fit(frame, frame[10]).model_
    assert model.predict_one({10: 1.0, 20: 0.0, 30: -1.0}) == model.predict([[-1, 1, 0]])[0]


def test_an_offset_for_each_output():
    model = fitted("blend outputs")
    expected = model.predict(pd.DataFrame([GOOD]), offset=[[1, -2]])[0]
    assert_array_equal(model.predict_one(GOOD, offset=[1, -2]), expected)


@pytest.mark.parametrize(
    ("change", "offset"),
    [
        ({"price": "1.5"}, 0),
        ({"floor": "10"}, 0),
        ({"city": 1}, 0),
        ({"price": np.inf}, 0),
        ({"price": b"bytes"}, 0),
        ({"price": {"a": "dict"}}, 0),
        ({"shop": ...}, 0),
        ({}, None),
        ({}, np.nan),
        ({}, ["text"]),
    ],
)
def test_bad_input_gets_the_error_of_the_batch(change, offset):
    model = fitted("blend counts")
    row = {name: value for name, value in (GOOD | change).items() if value is not ...}
    with pytest.raises((ValueError, TypeError)) as batch:
        model.predict(pd.DataFrame([row]), offset=offset)
    with pytest.raises(batch.type) as one:
        model.predict_one(row, offset=offset)
    assert str(one.value) == str(batch.value)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, 2], "has 2 features, but the model is expecting 3"),
        (np.zeros(4), "has 4 features, but the model is expecting 3"),
        (np.zeros((2, 3)), "use predict for a table"),
        (None, "expected one row"),
        ("abc", "expected one row"),
        ({"a": 1, "b": 2, "c": 3}, "without column names"),
        (np.zeros(3, complex), "Complex data"),
    ],
)
def test_what_is_not_a_row_is_refused(row, message):
    with pytest.raises(ValueError, match=message):
        numeric_forest()[0].predict_one(row)


def test_wrong_calls_are_refused():
    model = fitted("kernel hinge")
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_proba_one(GOOD)
    for arguments, keywords in (((), {}), ((GOOD, 0), {}), ((GOOD,), {"ofset": 0})):
        with pytest.raises(TypeError, match="one row by position"):
            model.predict_one(*arguments, **keywords)


def test_a_row_too_wide_for_the_stack():
    X = np.random.default_rng(0).random((20, 7000))
    model = condex.BoostingRegressor(n_estimators=2, min_samples_leaf=2).fit(X, X[:, -1]).model_
    assert_array_equal([model.predict_one(row) for row in X], model.predict(X))


def test_eight_threads_share_a_freshly_loaded_model():
    original = fitted("blend classes")
    model = condex.Model.from_bytes(original.to_bytes())

    def serve(_):
        return model.predict_proba(ROWS), [model.predict_proba_one(row) for row in RECORDS]

    with ThreadPoolExecutor(8) as pool:
        answers = np.array(list(pool.map(serve, range(16))))
    assert (answers == original.predict_proba(ROWS)).all()


def test_memory_stays_flat_over_many_calls_and_loads(tmp_path):
    model = fitted("blend classes")
    model.save(tmp_path / "model.cdx")
    rows = [GOOD, list(GOOD.values()), GOOD | {"price": decimal.Decimal(1)}] * 3
    rows += [GOOD | {"price": "text"}, GOOD | {"price": datetime.date.max}]

    def resident_pages_after(rounds):
        refused = 0
        for _ in range(rounds):
            condex.load(tmp_path / "model.cdx")
            for row in rows * 20:
                try:
                    model.predict_proba_one(row)
                except ValueError:
                    refused += 1
        assert refused == 2 * 20 * rounds
        return psutil.Process().memory_info().rss // 4096

    # A leak grows in every stretch, whereas a heap that earlier tests left settles once.
    pages = [resident_pages_after(rounds) for rounds in (50, 500, 500)]
    assert np.diff(pages).min() < 125
