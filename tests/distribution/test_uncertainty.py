"""Intervals and standard errors where there are no data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern
from sklearn.model_selection import TimeSeriesSplit

import condex
from condex import ConditionalDistribution, KernelRegressor
from samples import REGRESSORS, smooth

CURVES = {"wave": np.sin, "bowl": lambda x: x**2 / 20 + 1, "line": lambda x: x - 5}


def covered(model, X, y):
    low, high = model.interval(X).T
    return np.mean((low <= y) & (y <= high))


def width(model, X):
    return np.diff(model.interval(X)).ravel()


@pytest.mark.parametrize("mean", ["kernel", "boosting"])
@pytest.mark.parametrize("curve", CURVES.values(), ids=CURVES)
def test_intervals_widen_in_a_gap_and_beyond_the_data(mean, curve):
    rng = np.random.default_rng(0)
    X = np.c_[rng.uniform(0, 12.5, 2000), rng.normal(size=2000)]
    x, y = X[:, 0], curve(X[:, 0]) + rng.normal(0, 0.1, 2000)
    gap, beyond = (x > 3) & (x < 7), x > 10
    inside = ~gap & ~beyond
    model = ConditionalDistribution(REGRESSORS[mean]()).fit(X[inside][:500], y[inside][:500])
    assert 0.86 < covered(model, X[inside][500:], y[inside][500:]) < 0.95
    for rows in (gap, beyond):
        assert covered(model, X[rows], y[rows]) > 0.75
        assert width(model, X[rows]).mean() > 2 * width(model, X[inside]).mean()
    # A column that does not matter may stray.
    assert width(model, [[2, -999]]) < width(model, [[-999, 0]]) / 4


@pytest.mark.parametrize("mean", ["kernel", "boosting"])
def test_intervals_widen_in_a_hole_that_no_one_column_shows(mean):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 3))
    y = np.cos(3 * X[:, 0]) * np.cos(2 * X[:, 1]) + X[:, 1] + rng.normal(0, 0.05, 3000)
    hole = np.hypot(X[:, 0], X[:, 1]) < 0.55
    model = ConditionalDistribution(REGRESSORS[mean]()).fit(X[~hole][:900], y[~hole][:900])
    assert 0.86 < covered(model, X[~hole][900:], y[~hole][900:]) < 0.95
    assert width(model, X[hole]).mean() > 2 * width(model, X[~hole]).mean()
    assert covered(model, X[hole], y[hole]) > 0.75


def random_walks(series, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"t": np.arange(110).repeat(series), "id": list(range(series)) * 110})
    return frame.astype({"id": "category"}), rng.normal(size=(110, series)).cumsum(axis=0).ravel()


@pytest.mark.parametrize("order", [{"time": "t"}, {"cv": TimeSeriesSplit(5, test_size=300)}])
def test_forecasts_widen_further_ahead(order):
    X, y = random_walks(30)
    past = X.t < 100
    model = ConditionalDistribution(condex.BoostingRegressor(), **order).fit(X[past], y[past])
    widths = width(model, X[~past]).reshape(10, 30).mean(axis=1)
    assert (np.diff(widths) > 0).all()
    assert widths[-1] > 1.2 * widths[0]
    assert 0.8 < covered(model, X[~past], y[~past]) < 0.97


@pytest.mark.parametrize(("name", "kernel"), [("matern32", Matern(0.7, nu=1.5)), ("rbf", RBF(0.7))])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_standard_error_is_a_gaussian_process_when_every_row_is_a_landmark(
    name, kernel, intercept
):
    X, y, _ = smooth(80, 2)
    weights, new = np.linspace(0.5, 1.5, 80), smooth(50, 2, seed=1)[0] * 3
    fixed = {"length_scale": 0.7, "penalty": 1e-3, "standardize": False, "precision": "float64"}
    model = KernelRegressor(kernel=name, landmarks=X, fit_intercept=intercept, **fixed)
    mean, std = model.fit(X, y, weights).predict(new, return_std=True)
    # A flat prior on the intercept is a constant kernel that is very large.
    kernel = kernel + ConstantKernel(1e6) if intercept else kernel
    process = GaussianProcessRegressor(kernel, alpha=80e-3 / weights, optimizer=None).fit(X, y)
    exact_mean, exact_std = process.predict(new, return_std=True)
    most_likely_variance = y @ process.alpha_ / 80
    assert_allclose(mean, exact_mean, atol=1e-4)
    assert_allclose(std, exact_std * np.sqrt(most_likely_variance), rtol=1e-3)


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson"])
def test_the_standard_error_is_the_size_of_the_real_error_and_grows_far_away(loss):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 2))
    truth = np.exp(1 + np.sin(3 * X[:, 0]) * X[:, 1])
    model = KernelRegressor(loss=loss, n_landmarks=100).fit(X, rng.poisson(truth))
    mean, std = model.predict(X, return_std=True)
    assert 0.5 < np.sqrt(np.mean(((mean - truth) / std) ** 2)) < 1.2
    mean, std = model.predict([[0, 0], [0, 1.5], [0, 5]], return_std=True)
    assert (np.diff(std / (mean if loss == "poisson" else 1)) > 0).all()


@pytest.mark.parametrize("penalty", [1e-3, 1e-9])
def test_the_standard_error_loses_nothing_to_float32(penalty):
    X, y, _ = smooth(400)
    fixed = {"landmarks": X[:40], "length_scale": 0.5, "penalty": penalty}
    narrow, wide = (
        KernelRegressor(precision=precision, **fixed).fit(X, y).predict(X, return_std=True)[1]
        for precision in ("float32", "float64")
    )
    assert_allclose(narrow, wide, rtol=0.01)


def test_a_refit_forgets_the_earlier_standard_errors():
    X, y, _ = smooth()
    model = KernelRegressor(n_landmarks=30)
    before, after = (model.fit(X, k * y).predict(X, return_std=True)[1] for k in (1, 10))
    assert_allclose(after, 10 * before, rtol=1e-3)


def test_each_output_has_a_standard_error_in_its_own_units():
    X, y, _ = smooth()
    model = KernelRegressor(n_landmarks=30).fit(X, np.c_[y, 1000 * y])
    mean, std = pickle.loads(pickle.dumps(model)).predict(X, return_std=True)
    assert_array_equal(mean, model.predict(X))
    assert_allclose(std[:, 1], 1000 * std[:, 0], rtol=1e-3)


def test_batches_give_the_standard_error_of_one_fit():
    X, y, _ = smooth(400)
    fixed = {"landmarks": X[:30], "length_scale": 1.0, "penalty": 1e-3, "standardize": False}
    whole, running = KernelRegressor(**fixed).fit(X, y), KernelRegressor(**fixed)
    running.partial_fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    found, expected = (model.predict(X, return_std=True)[1] for model in (running, whole))
    assert_allclose(found, expected, rtol=0.05)
