"""Columns whose values span orders of magnitude need no transform."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import condex
from condex.bench import rmse
from samples import every_regressor

NORMAL = np.random.default_rng(0).normal(size=(1200, 2))
MEAN = np.sin(NORMAL[:, 0]) + np.tanh(NORMAL[:, 1])
Y = MEAN + np.random.default_rng(1).normal(0, 0.1, 1200)
TAILS = {
    "one-sided": np.exp(2 * NORMAL),
    "two-sided": np.sinh(3 * NORMAL),
    "far from zero": 1e9 - np.exp(2 * NORMAL),
}


@every_regressor
@pytest.mark.parametrize("X", TAILS.values(), ids=TAILS)
def test_the_error_stays_near_the_noise(make, X):
    assert rmse(MEAN[800:], make().fit(X[:800], Y[:800]).predict(X[800:])) < 0.12


def test_landmarks_are_in_the_columns_units():
    X = TAILS["one-sided"]
    model = condex.KernelRegressor(n_landmarks=30, landmarks="uniform").fit(X, Y)
    assert_allclose(model.landmarks_, X[model.landmark_indices_], atol=1e-9, rtol=1e-9)


def test_a_missing_value_first_met_at_predict_is_the_median():
    X = TAILS["one-sided"][:301]
    model = condex.KernelRegressor(n_landmarks=30).fit(X, Y[:301]).model_
    assert model.predict_one([np.nan, 1.0]) == model.predict_one([np.median(X[:, 0]), 1.0])
