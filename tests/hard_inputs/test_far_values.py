"""Values far from the rest of their column, in training or first met at predict."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condex
from onnx_outputs import run

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 3))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + RNG.normal(0, 0.3, len(X))
TRAIN, TEST = slice(600), slice(600, None)


def fit(estimator, table, y=Y):
    return estimator(n_landmarks=60, n_jobs=1).fit(table[TRAIN], y[TRAIN]).model_


def rmse(model, table):
    return np.sqrt(np.mean((model.predict(table[TEST]) - Y[TEST]) ** 2))


@pytest.mark.parametrize("estimator", [condex.KernelRegressor, condex.Regressor])
def test_a_row_number_that_runs_on_costs_little(estimator):
    numbered = np.c_[X, np.r_[0:600, 50_000:50_600]]
    assert rmse(fit(estimator, numbered), numbered) < 1.1 * rmse(fit(estimator, X), X)


def test_a_row_number_that_runs_on_costs_a_classifier_little():
    """One fit's error moves by a tenth with any idle column, so those of several are summed."""
    errors = np.zeros(2)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        table = np.c_[rng.normal(size=(5600, 3)), np.r_[0:600, 50_000:55_000]]
        y = np.sin(2 * table[:, 0]) + table[:, 1] > rng.normal(0, 0.15, len(table))
        for k, columns in enumerate([table[:, :3], table]):
            model = condex.Classifier(n_landmarks=60, n_jobs=1).fit(columns[TRAIN], y[TRAIN])
            errors[k] += np.mean(model.predict(columns[TEST]) != y[TEST])
    assert errors[1] < 1.1 * errors[0]


@pytest.mark.parametrize("estimator", [condex.KernelRegressor, condex.Regressor])
def test_a_far_code_in_an_idle_column_leaves_the_others_counting(estimator):
    model = fit(estimator, X)
    assert rmse(model, np.where([0, 0, 1], -999, X)) < 1.2 * rmse(model, X)


@pytest.mark.parametrize("code", [-999, 99_999])
def test_a_far_code_for_missing_does_as_well_as_nan(code):
    gaps = np.outer(np.random.default_rng(1).random(len(X)) < 0.6, [1, 0, 0])
    coded, missing = np.where(gaps, code, X), np.where(gaps, np.nan, X)
    model = fit(condex.KernelRegressor, coded)
    assert rmse(model, coded) < 1.03 * rmse(fit(condex.KernelRegressor, missing), missing)
    loaded = condex.Model.from_bytes(model.to_bytes())
    assert_allclose(run(loaded, coded)["prediction"], model.predict(coded), atol=1e-4)


@pytest.mark.parametrize(
    "estimator", [condex.KernelRegressor, condex.Regressor, lambda **_: condex.BoostingRegressor()]
)
def test_infinity_is_a_number_beyond_all_of_training(estimator):
    model, signs = fit(estimator, X[:150], Y[:150]), np.array([[1, 0, 0], [0, -1, 0], [-1, 1, 1]])
    infinite = np.where(signs, np.copysign(np.inf, signs), 0)
    assert_array_equal(model.predict(infinite), model.predict(100.0 * signs))
    assert_allclose(run(model, infinite)["prediction"], model.predict(infinite), atol=1e-4)


def test_the_standard_error_at_infinity_is_that_of_any_far_row():
    model = condex.KernelRegressor(n_landmarks=60, n_jobs=1).fit(X[:150], Y[:150])
    rows = [[far, 0, 0] for far in (np.inf, -np.inf, 1e9, 0)]
    *infinite, far, near = model.predict(rows, return_std=True)[1]
    assert_allclose(infinite, far, rtol=1e-9)
    assert far > 3 * near


def test_diagnose_still_sees_that_clamped_rows_are_far():
    steps = np.sin(6 * X[:, :1])[:, 0]
    (kernel,) = condex.diagnose(
        fit(condex.KernelRegressor, X[:, :1], steps), X[:, :1] + 50, Y
    ).kernels
    assert kernel.uncovered.rows == len(X)


def test_a_smooth_function_runs_on_a_little_past_the_data():
    model = fit(condex.KernelRegressor, X, X[:, 0])
    edge, beyond = model.predict([[X[TRAIN, 0].max() + step, 0, 0] for step in (0, 0.2)])
    assert 0.1 < beyond - edge < 0.25
