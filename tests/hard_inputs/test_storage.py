"""The same data gives the same model however it is stored, ordered or named."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import condex
from condex.bench import rmse
from estimators import answers, every_estimator, every_transformer, reloaded
from samples import every_classifier, every_regressor, shop, smooth


def misaligned(X):
    array = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    array[...] = X
    return array


@every_estimator
def test_every_layout_of_one_matrix(fit, tmp_path):
    X, y, _ = smooth(48)
    X = (X * 4).round().clip(0)
    np.save(tmp_path / "X.npy", X)
    stored_zeros = sparse.csr_array(X + 1)
    stored_zeros.data -= 1
    names = ["a", "b", "c"]
    forms = [
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        X.astype(np.float32),
        X.astype(np.uint8),
        X.astype(">f8"),
        X.astype(object),
        misaligned(X),
        X.tolist(),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        sparse.csr_array(X),
        sparse.csc_matrix(X),
        stored_zeros,
        pd.DataFrame(X, columns=names),
        pd.DataFrame(X).astype("Int32"),
        pd.DataFrame(X).astype("float64[pyarrow]"),
        pd.DataFrame(X).map(Decimal),
        pl.DataFrame(X, names),
        pl.DataFrame(X, names).cast({"a": pl.Int64, "b": pl.Float32}),
        pa.table(list(X.T), names),
    ]
    model = fit(X, y)
    expected = answers(model, X)
    for form in forms:
        # A transformer gives float32 for float32, and may compute in it.
        found = answers(model, form)
        tolerance = 1e-3 if found.dtype == np.float32 else 0
        assert_allclose(found, expected, rtol=0, atol=tolerance)
        assert_allclose(answers(fit(form, y), X), expected, rtol=0, atol=tolerance)


@every_estimator
def test_booleans_dates_and_nulls_equal_their_numbers(fit):
    rng = np.random.default_rng(0)
    days = np.datetime64("2020-01-01") + rng.integers(0, 900, 48).astype("m8[D]")
    flags, counts = rng.random(48) < 0.5, rng.integers(0, 9, 48)
    X = np.column_stack([days.astype("M8[s]").astype(float), flags, counts])
    y = X[:, 0] / 1e7 + flags + counts
    X[np.eye(48, 3, dtype=bool)] = np.nan
    frame = pd.DataFrame(
        {"day": days, "flag": pd.array(flags, "boolean"), "count": pd.array(counts, "Int64")}
    ).mask(np.isnan(X))
    in_utc = frame.assign(day=frame.day.dt.tz_localize("UTC"))
    in_tokyo = frame.assign(day=in_utc.day.dt.tz_convert("Asia/Tokyo"))
    forms = [
        frame,
        frame.astype({"day": "M8[ns]"}),
        frame.astype(object),
        frame.assign(
            day=[None if pd.isna(d) else datetime.date(d.year, d.month, d.day) for d in frame.day]
        ),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.assign(day=frame.day.dt.strftime("%Y-%m-%d")),
        in_utc,
        pl.from_pandas(frame.astype({"day": "M8[ms]"})).cast({"day": pl.Date}),
    ]
    model = fit(frame, y)
    expected = answers(model, X)
    for form in forms:
        assert_array_equal(answers(fit(form, y), form), expected)
    # A fit on these would have another calendar, or none.
    for form in [
        in_tokyo,
        pl.from_pandas(in_tokyo.astype({"day": "datetime64[ms, Asia/Tokyo]"})),
        pa.Table.from_pandas(in_tokyo),
        np.ma.masked_array(np.nan_to_num(X), np.isnan(X)),
    ]:
        assert_array_equal(answers(model, form), expected)


@every_estimator
def test_categories_are_matched_by_label(fit):
    frame, y = shop(50)
    frame.loc[:3, "city"] = None
    model = fit(frame, y)
    expected = answers(model, frame)
    forms = [
        frame.astype({"city": pd.CategoricalDtype(["z", "c", "b", "a"])}),
        frame.astype({"city": object}),
        frame.astype({"city": pd.ArrowDtype(pa.string())}),
        frame.to_numpy(),
        frame.to_numpy().tolist(),
        pl.from_pandas(frame),
        pl.from_pandas(frame).cast({"city": pl.Categorical}),
        pl.from_pandas(frame).cast({"city": pl.Enum(["c", "a", "b"])}),
        pa.Table.from_pandas(frame.astype({"city": "category"})),
        pa.concat_tables([pa.Table.from_pandas(part) for part in (frame[:19], frame[19:])]),
    ]
    for form in forms:
        assert_array_equal(answers(model, form), expected)
        assert_array_equal(answers(fit(form, y), frame), expected)
    only_c = (frame.city == "c").to_numpy()
    for copy in (model, reloaded(model), pickle.loads(pickle.dumps(model))):
        assert_array_equal(
            answers(copy, frame[only_c].astype({"city": "category"})), expected[only_c]
        )
        assert_array_equal(answers(copy, forms[0]), expected)


@every_regressor
def test_thousands_of_levels_are_learnt_and_unseen_ones_are_missing(make):
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 5000, 30_000), rng.normal(size=5000)
    frame = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    model = make().fit(frame[:25_000], effects[codes[:25_000]] + rng.normal(0, 0.3, 25_000))
    assert rmse(effects[codes[25_000:]], model.predict(frame[25_000:])) < 0.35
    unseen, missing = model.predict(pd.DataFrame({"shop": ["new", None]}))
    assert unseen == missing


@every_transformer
def test_an_unseen_label_is_missing_among_thousands_of_levels(fit):
    frame = pd.DataFrame({"shop": [f"s{i}" for i in range(5000)], "x": np.arange(5000) % 7})
    model = fit(frame.astype({"shop": "category"}), frame.x)
    found = answers(reloaded(model), pd.DataFrame({"shop": ["new", None, "s1"], "x": [1, 1, 5]}))
    assert_array_equal(found[0], found[1])
    assert np.isfinite(found).all()
    assert (found[0] != found[2]).any()


@every_regressor
def test_an_identifier_does_not_leak_the_target(make):
    X, y, mean = smooth(2000, 1, noise=0.5)
    frame = pd.DataFrame({"x": X[:, 0], "id": [f"r{i // 2}" for i in range(2000)]})
    assert rmse(mean, make().fit(frame, y).predict(frame)) < 0.2


@every_estimator
def test_impossible_category_codes_are_all_missing(fit):
    codes = np.arange(60.0) % 4
    model = reloaded(fit(pd.DataFrame({"code": pd.Categorical(codes)}), codes**2))
    impossible = answers(model, [[np.nan], [-1], [2.5], [256], [1e10], [np.inf]])
    assert_array_equal(impossible, impossible[[0] * 6])
    assert np.isfinite(impossible).all()
    assert not np.allclose(answers(model, [[0]]), answers(model, [[3]]))


@every_regressor
def test_numbers_can_be_declared_categories(make):
    codes = (np.arange(300.0) % 4)[:, None]
    model = make(categorical_features=[0]).fit(codes, codes[:, 0] ** 2)
    assert model.predict([[2.5]]) == model.predict([[np.nan]])
    assert_allclose(model.predict([[3]]), 9, atol=0.3)


@every_estimator
def test_columns_are_aligned_by_name(fit):
    frame, y = shop(50)
    model = fit(frame, y)
    shuffled = frame[["city", "size"]].assign(note="unused")
    assert_array_equal(answers(model, shuffled), answers(model, frame))
    with pytest.raises(ValueError, match=r"lacks.*'size'"):
        answers(model, frame[["city"]])
    with pytest.raises(ValueError, match="more than one column named 'size'"):
        fit(frame[["size", "size"]], y)


@every_estimator
def test_dicts_are_read_by_name_and_never_by_order(fit):
    frame, y = shop(50)
    model, records = reloaded(fit(frame, y)), frame[["city", "size"]].to_dict("records")
    assert_array_equal(answers(model, records), answers(model, frame))
    with pytest.raises(ValueError, match="row 1 lacks column 'size'"):
        answers(model, [records[0], {"city": "a"}])
    with pytest.raises(TypeError, match="one dict for each row"):
        answers(model, records[0])
    with pytest.raises(ValueError, match="fitted without column names"):
        answers(fit(frame.to_numpy(), y), records)


@every_estimator
@pytest.mark.parametrize("text", ["1.5", "1,5", " 2"])
def test_numbers_as_text_are_refused_by_column(fit, text):
    frame, y = shop(60)
    with pytest.raises(ValueError, match="column 'size' held numbers at fit"):
        answers(fit(frame, y), frame.assign(size=text))
    with pytest.raises(ValueError, match="column 'size' mixes text"):
        fit(frame.assign(size=[text, *frame["size"][1:]]), y)
    with pytest.raises(ValueError, match="column 'size' holds numbers as text"):
        fit(frame.astype({"size": str}), y)


@every_estimator
def test_dates_as_text_are_refused_by_column_unless_in_iso_8601(fit):
    frame, y = shop(50)
    dated = frame.assign(day=pd.date_range("2024-03-01", periods=50))
    model = fit(dated, y)
    for style in ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ"):
        text = dated.assign(day=dated.day.dt.strftime(style))
        assert_array_equal(answers(model, text), answers(model, dated))
    text = dated.assign(day=dated.day.dt.strftime("%d/%m/%Y"))
    with pytest.raises(ValueError, match=r"'day' held dates.*'01/03/2024'.*ISO 8601"):
        answers(model, text)
    with pytest.raises(ValueError, match="column 'day' holds dates as text"):
        fit(text, y)
    assert fit(text.astype({"day": "category"}), y).n_features_in_ == 3


@every_estimator
@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_data_far_from_the_origin(fit, dtype, shift):
    X, y, _ = smooth(70)
    far = (X + shift).astype(dtype)
    near = (far.astype(float) - shift).astype(dtype)
    model = fit(far, y)
    difference = answers(model, far) - answers(fit(near, y), near)
    if "kernel+trees" in getattr(model, "components_", ()):
        # A tree is a step function of its targets, so the last bit of a kernel model's residuals
        # can pick another of two equally good splits. A change of seed does the same.
        reseeded = answers(fit(far, y, random_state=1), far)
        assert difference.std() <= (answers(model, far) - reseeded).std()
    else:
        assert_allclose(difference, 0, atol=1e-3)


@every_regressor
@pytest.mark.parametrize("unit", [2.0**-100, 2.0**100])
def test_units_do_not_matter(make, unit):
    X, y, _ = smooth()
    scaled = make().fit(X * unit, y * unit, np.full(300, unit)).predict(X * unit)
    assert_allclose(scaled / unit, make().fit(X, y).predict(X), atol=1e-3)


@every_classifier
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-5, 7], [1.0, 3.0]], ids=str)
def test_labels_come_back_as_they_were_given(make, labels):
    X, y, _ = smooth(100)
    targets = np.array(labels)[(y > 0.3).astype(int)]
    for column in (
        targets,
        targets.tolist(),
        pd.Series(targets, dtype="category"),
        pl.Series(targets),
    ):
        model = make().fit(X, column)
        predicted = pickle.loads(pickle.dumps(model.model_)).predict(X)
        assert predicted.dtype.kind == targets.dtype.kind
        assert_array_equal(predicted, model.predict(X))
        assert np.mean(predicted == targets) > 0.85


def test_sparse_columns_that_were_merged_in_place_are_summed():
    dense = smooth(600, 4)[0]
    X = sparse.csr_array(np.pad(dense, [(0, 0), (0, 200)]))
    model = condex.BoostingRegressor(n_estimators=50).fit(X, dense.sum(axis=1))
    assert X.has_canonical_format
    X.indices //= 4
    assert_array_equal(model.predict(X), model.predict(X.toarray()))
