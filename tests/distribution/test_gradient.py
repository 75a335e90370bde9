"""`Model.gradient` against central differences of the predictions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import condex
from condex import _core
from samples import head_of, sample_of, shop, smooth

X, Y, _ = smooth(200)
EXACT = {"n_landmarks": 25, "precision": "float64"}


def differences(predict, rows, step=1e-6):
    moves = step * np.eye(rows.shape[1])
    return np.stack([(predict(rows + m) - predict(rows - m)) / (2 * step) for m in moves], axis=1)


def assert_slopes(model, predict, rows):
    assert_allclose(model.gradient(rows), differences(predict, rows), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kernel", ["matern12", "matern32", "matern52", "rbf"])
def test_kernels_inside_and_beyond_their_clamp(kernel):
    model = condex.KernelRegressor(kernel=kernel, **EXACT).fit(X, Y).model_
    assert_slopes(model, model.predict, X[:20] * np.linspace(0.9, 4, 20)[:, None])


def test_float32_gives_the_slopes_of_float64():
    fixed = {"landmarks": X[:25], "length_scale": 1.0, "penalty": 1e-3}
    narrow, wide = (
        condex.KernelRegressor(precision=precision, **fixed).fit(X, np.c_[Y, 1e30 * Y]).model_
        for precision in ("float32", "float64")
    )
    assert_allclose(narrow.gradient(X) / [1, 1e30], wide.gradient(X) / [1, 1e30], atol=1e-3)


def test_float32_on_many_columns_and_landmarks_follows_the_formula():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 21))
    fixed = {"kernel": "rbf", "length_scale": 4.0, "standardize": False, "penalty": 1e-3}
    fitted = condex.KernelRegressor(landmarks=rows[:300], precision="float32", **fixed)
    fitted.fit(rows, np.sin(rows[:, 0]) + rows[:, -1])
    gaps = (fitted.landmarks_ - rows[:, None]) / 4
    pulls = np.exp(-np.square(gaps).sum(axis=2) / 2) * fitted.coef_
    assert_allclose(
        fitted.model_.gradient(rows), np.einsum("ij,ijk->ik", pulls, gaps) / 4, atol=1e-5
    )


@pytest.mark.parametrize("code", [-999, 999])
def test_a_code_for_missing_has_no_slope(code):
    rows = np.where(np.arange(200)[:, None] % 5 == [0, 9, 9], code, X)
    model = condex.KernelRegressor(**EXACT).fit(rows, Y).model_
    assert_slopes(model, model.predict, np.r_[rows[:10] * 0.99, [[2 * code, 0, 0]]])


def test_a_heavy_tailed_column_several_outputs_a_log_link_and_an_exposure():
    rows = np.c_[np.exp(5 * X[:, :1] ** 3), X[:, 1], 2 + X[:, 2]]
    targets = np.exp(np.c_[Y, -Y]) * rows[:, 2:]
    model = condex.KernelRegressor(loss="gamma", exposure=2, **EXACT).fit(rows, targets).model_
    assert_slopes(model, model.predict, 0.99 * rows[:20])


def test_a_classifier_gives_the_slopes_of_its_probabilities():
    two = condex.KernelClassifier(**EXACT).fit(X, Y > 0.3).model_
    assert_slopes(two, lambda rows: two.predict_proba(rows)[:, 1], X[:20] / 2)
    three = condex.KernelClassifier(**EXACT).fit(X, np.digitize(Y, [0, 0.8])).model_
    assert_slopes(three, three.predict_proba, X[:20] / 2)


def test_derived_features_and_a_linear_term_credit_their_inputs():
    sample, operations = sample_of(X, Y), _core.Operation
    kinds = operations.sum, operations.difference, operations.product
    features = [_core.Feature(kind, 0, 1) for kind in kinds]
    schema = sample.schema.with_features([*features, _core.Feature(operations.ratio, 5, 2)])
    encodings = [_core.Encoding(j, _core.Method.number, [0]) for j in range(7)]
    encoder = _core.Encoder(schema, [*encodings, _core.Encoding(3, _core.Method.circle, [2])])
    coefficients = np.arange(1.0, 10)[:, None]
    linear = _core.Model.linear(schema, head_of(sample), [0], encoder, np.zeros(9), coefficients)
    model = condex.Model(linear)
    assert_slopes(model, model.predict, X[:20] + 2)


def test_forests_labels_and_missing_values_have_no_slope():
    frame, y = shop()
    assert not condex.BoostingRegressor(n_estimators=5).fit(frame, y).model_.gradient(frame).any()
    model = condex.KernelRegressor(**EXACT).fit(frame, y).model_
    assert_allclose(model.gradient([[0.1, "b"], [None, "a"]]), [[1, 0], [0, 0]], rtol=0.1)
    assert model.gradient(frame[:0]).shape == (0, 2)
