"""Bad input gets an error that names the cause, and degenerate input a sensible model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import condex
from condex.bench import rmse
from estimators import answers, distribution, every_estimator, every_transformer, reloaded
from platforms import sparse_file
from samples import REGRESSORS, every_classifier, every_regressor, smooth

X, y, MEAN = smooth(200)


def spoilt(values, bad):
    return np.where(np.arange(len(values)) == 7, bad, values)


@pytest.mark.parametrize(
    "make", [*REGRESSORS.values(), distribution], ids=[*REGRESSORS, "distribution"]
)
@pytest.mark.parametrize(
    ("loss", "arguments", "message"),
    [
        ("squared_error", {"y": spoilt(y, np.nan)}, "y contains NaN.*row 7"),
        ("squared_error", {"y": spoilt(y, np.inf)}, "y contains infinity"),
        ("squared_error", {"y": spoilt(y, 1e300)}, "too large"),
        ("squared_error", {"y": pd.Series(spoilt(y, np.nan), dtype="Float64")}, "y contains NaN"),
        ("squared_error", {"y": y.astype(str)}, "y must be numbers"),
        ("squared_error", {"y": np.append(y[1:].astype(str), "trace")}, "such as 'trace'"),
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


@every_classifier
@pytest.mark.parametrize(
    ("weights", "message"),
    [(spoilt(y * 0, -1), "negative"), (spoilt(y * 0, np.nan), "NaN"), (y * 0, "zero in every row")],
)
def test_a_classifier_refuses_bad_weights(make, weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        make().fit(X, y > 0.3, weights)


@every_transformer
def test_a_transformer_refuses_infinity_by_column(fit):
    bad = np.column_stack([X[:, :2], spoilt(y, np.inf)])
    with pytest.raises(ValueError, match="column 2 contains infinity"):
        fit(bad, y)
    with pytest.raises(ValueError, match="column 2 contains infinity"):
        fit(X, y).transform(bad)


@every_estimator
def test_a_failed_fit_leaves_the_last_model(fit):
    model = fit(X[:50], y[:50])
    before = answers(model, X)
    with pytest.raises(ValueError, match="mixes text"):
        model.fit([[1.0], ["one"]], [0, 1])
    assert_array_equal(answers(model, X), before)


@every_regressor
@pytest.mark.parametrize("loss", ["huber", "absolute_error", "quantile"])
def test_a_robust_loss_learns_the_rest_beside_a_huge_outlier(make, loss):
    X, y, mean = smooth(1000)
    assert rmse(mean, make(loss=loss).fit(X, spoilt(y, 1e9)).predict(X)) < 0.12


def test_a_robust_distribution_learns_the_rest_beside_a_huge_outlier():
    model = distribution(loss="huber").fit(X[:75], spoilt(y[:75], 1e9))
    low, high = model.interval(X[75:]).T
    assert np.median(high - low) < 2
    assert np.mean((low <= y[75:]) & (y[75:] <= high)) > 0.75


@pytest.mark.parametrize("make", [REGRESSORS["blend"], distribution], ids=["blend", "distribution"])
@pytest.mark.parametrize("loss", ["quantile", "absolute_error"])
def test_a_monotone_constraint_holds_under_a_robust_loss(make, loss):
    model = make(loss=loss, monotonic_cst=[0, 0, 1]).fit(X[:75], y[:75])
    grid = np.repeat(X[:20, None], 101, axis=1)
    grid[:, :, 2] = np.linspace(-2, 2, 101)
    steps = np.diff(model.predict(grid.reshape(-1, 3)).reshape(20, 101))
    assert steps.min() >= 0
    assert steps.max() > 0


@every_estimator
@pytest.mark.parametrize(
    "rows",
    [X[:3].repeat(20, axis=0), np.ones((60, 3)), np.c_[X[:60, :2], np.ones(60)]],
    ids=["three distinct rows", "one distinct row", "a constant column"],
)
def test_degenerate_rows_give_finite_answers(fit, rows):
    model = fit(rows, rows[:, 0] + np.arange(60) % 2 / 100)
    assert np.isfinite(answers(model, X)).all()


@every_transformer
@pytest.mark.parametrize("rows", [1, 2, 9])
def test_a_transformer_with_fewer_rows_than_landmarks(fit, rows):
    model = fit(X[:rows], y[:rows])
    assert model.rank_ == rows
    assert np.isfinite(model.transform(X)).all()


def test_evenly_spaced_points_under_a_smooth_kernel():
    line = np.linspace(0, 1, 100)[:, None]
    features = condex.Nystroem(gamma=1).fit_transform(line)
    assert_allclose(features @ features.T, np.exp(-((line - line.T) ** 2)), atol=1e-8)
    assert np.isfinite(condex.KernelPCA(50, gamma=1).fit_transform(line)).all()
    cca = condex.KernelCCA(gamma=1, penalty=1e-12).fit(line, line**2)
    assert_allclose(cca.correlations_, 1, atol=1e-4)


@every_estimator
def test_a_gap_first_met_at_predict_is_not_zero(fit):
    rows = np.add(X[:60], [10, 0, 0])
    model = fit(rows, y[:60])
    gap, zero, mean = answers(model, [[value, 0, 0] for value in (np.nan, 0, rows[:, 0].mean())])
    assert np.isfinite(gap).all()
    if isinstance(model, condex.KernelRegressor | condex.KernelClassifier) or hasattr(
        model, "rank_"
    ):
        assert_allclose(gap, mean, atol=1e-9)
        assert not np.allclose(gap, zero)
    else:  # Trees follow most of their rows, which does not depend on where zero lies.
        assert_allclose(
            answers(fit(rows - [20, 0, 0], y[:60]), [[np.nan, 0, 0]])[0], gap, atol=0.05
        )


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


@every_estimator
def test_zero_rows_and_far_rows_at_predict(fit):
    model = reloaded(fit(X[:60], y[:60]))
    for nothing in (X[:0], pd.DataFrame(X[:0]), sparse.csr_array(X[:0])):
        assert answers(model, nothing).shape == (0, answers(model, X).shape[1])
    assert np.isfinite(answers(model, np.array([[1e308, -1e308, 1e39]]))).all()


@every_classifier
def test_a_class_with_one_row(make):
    labels = spoilt((y > 0.3) * 1, 2)
    probabilities = make().fit(X, labels).predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.mean(probabilities.argmax(axis=1) == labels) > 0.85


@every_estimator
@pytest.mark.parametrize("order", ["rows", "columns"])
def test_values_that_lie_past_two_to_the_31_elements(fit, order, tmp_path):
    values = X[:50].astype(np.float32)
    # The last row or column starts at about element 2**32. Wine maps no more than the memory holds.
    file = np.memmap(sparse_file(tmp_path / "sparse", 2**34 + 200), np.float32)
    strides = (2**32 // 49 * 4, 4) if order == "rows" else (4, 2**33)
    spread_out = np.ndarray(values.shape, np.float32, file, strides=strides)
    spread_out[...] = values
    expected = answers(fit(values, y[:50]), values)
    assert_array_equal(answers(fit(spread_out, y[:50]), spread_out), expected)
