"""Bad input gets an error that names the cause, and degenerate input a sensible model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from condex.bench import rmse
from samples import every_classifier, every_regressor, smooth

X, y, MEAN = smooth(200)


def spoilt(values, bad):
    return np.where(np.arange(len(values)) == 7, bad, values)


@every_regressor
@pytest.mark.parametrize(
    ("loss", "arguments", "message"),
    [
        ("squared_error", {"y": spoilt(y, np.nan)}, "y contains NaN.*row 7"),
        ("squared_error", {"y": spoilt(y, np.inf)}, "y contains infinity"),
        ("squared_error", {"y": spoilt(y, 1e300)}, "too large"),
        ("squared_error", {"y": pd.Series(spoilt(y, np.nan), dtype="Float64")}, "y contains NaN"),
        ("squared_error", {"y": y.astype(str)}, "y must be numbers"),
        ("squared_error", {"y": y[1:]}, "200 rows, and y has 199"),
        ("squared_error", {"sample_weight": spoilt(y * 0, -1)}, "negative weight"),
        ("squared_error", {"sample_weight": spoilt(y * 0, np.nan)}, "sample_weight contains NaN"),
        ("squared_error", {"sample_weight": y * 0}, "zero in every row"),
        ("squared_error", {"offset": spoilt(y, np.inf)}, "offset contains"),
        ("squared_error", {"groups": y[1:]}, "groups has shape"),
        ("squared_error", {"X_val": X}, "X_val and y_val"),
        ("squared_error", {"X_val": X, "y_val": spoilt(y, np.nan)}, "contains NaN"),
        ("squared_error", {"X": X[:0], "y": y[:0]}, "0 sample"),
        ("squared_error", {"X": X[:, 0]}, "Reshape your data"),
        ("squared_error", {"X": [[1, 2], [3]], "y": [1, 2]}, "differ in length"),
        ("poisson", {}, "negative value"),
        ("poisson", {"y": y * 0}, "zero in every"),
        ("gamma", {"y": y.clip(0)}, "not positive"),
    ],
)
def test_bad_input_is_refused(make, loss, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(loss=loss).fit(**{"X": X, "y": y, **arguments})


@every_classifier
@pytest.mark.parametrize(
    ("labels", "message"),
    [(["a"] * 200, "one class"), (["a", "b", None, "a"] * 50, "missing"), (y, "Unknown label")],
)
def test_bad_labels_are_refused(make, labels, message):
    with pytest.raises(ValueError, match=message):
        make().fit(X, labels)


@every_regressor
def test_a_failed_fit_leaves_the_last_model(make):
    model = make().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2], spoilt(y, np.nan))
    assert_array_equal(model.predict(X), before)


@every_regressor
@pytest.mark.parametrize("loss", ["huber", "absolute_error", "quantile"])
def test_a_robust_loss_learns_the_rest_beside_a_huge_outlier(make, loss):
    X, y, mean = smooth(1000)
    assert rmse(mean, make(loss=loss).fit(X, spoilt(y, 1e9)).predict(X)) < 0.12


@every_regressor
def test_three_rows_repeated(make):
    model = make().fit(X[:3].repeat(100, axis=0), y[:3].repeat(100))
    assert_allclose(model.predict(X[:3]), y[:3], atol=0.01)
    assert np.isfinite(model.predict(X)).all()


@every_regressor
@pytest.mark.parametrize("rows", [1, 2, 3, 9])
def test_a_handful_of_rows(make, rows):
    predictions = make().fit(X[:rows], y[:rows]).predict(X)
    assert np.abs(predictions - y[:rows].mean()).max() <= 2 * np.ptp(y[:rows]) + 1e-9


@every_regressor
def test_constant_and_empty_columns_are_ignored(make):
    padded = np.column_stack([X, np.full(200, 0.1), np.full(200, np.nan)])
    model = make().fit(padded, y)
    assert rmse(MEAN, model.predict(padded)) < 0.15
    assert_allclose(model.predict(np.column_stack([X, X[:, :2]])), model.predict(padded), atol=1e-9)
    assert_allclose(make().fit(padded[:, 3:], y).predict(padded[:, 3:]), y.mean(), atol=0.05)


@every_regressor
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "gamma"])
def test_a_constant_target(make, loss):
    assert_allclose(make(loss=loss).fit(X, np.full(200, 0.3)).predict(X), 0.3, atol=1e-6)


@every_regressor
def test_rows_without_weight_have_no_effect(make):
    weights = np.r_[np.ones(150), np.zeros(50)]
    model = make().fit(X, np.where(weights > 0, y, 1e6), weights)
    assert_array_equal(model.predict(X), make().fit(X[:150], y[:150]).predict(X))


@every_regressor
def test_missingness_itself_is_learnt(make):
    holes = np.where(np.arange(200)[:, None] % 4 == [0, 9, 9], np.nan, X)
    target = np.where(np.isnan(holes[:, 0]), 10, y)
    assert rmse(target, make().fit(holes, target).predict(holes)) < 0.3


@every_regressor
def test_zero_rows_and_far_rows_at_predict(make):
    model = make().fit(X, y).model_
    assert model.predict(X[:0]).shape == (0,)
    assert np.isfinite(model.predict(np.array([[1e308, -1e308, 1e39]]))).all()


@every_classifier
def test_a_class_with_one_row(make):
    labels = spoilt((y > 0.3) * 1, 2)
    probabilities = make().fit(X, labels).predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.mean(probabilities.argmax(axis=1) == labels) > 0.85


@every_regressor
def test_rows_that_lie_past_two_to_the_31_elements(make, tmp_path):
    step = 2**31 // 150
    file = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(200, step))
    file[:, :3] = X
    expected = make().fit(X.astype(np.float32), y).predict(X.astype(np.float32))
    assert_array_equal(make().fit(file[:, :3], y).predict(file[:, :3]), expected)
