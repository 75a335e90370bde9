import numpy as np
import pytest
from numpy.testing import assert_allclose

import condex
from condex.bench import rmse
from onnx_outputs import run


def table(codes):
    """The second column is coded as missing in half of the rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, len(X))
    gaps = rng.random(len(X)) < 0.5
    X[gaps, 1] = rng.choice(codes, gaps.sum())
    return X, y


def fit(codes):
    X, y = table(codes)
    return condex.KernelRegressor(n_landmarks=100, n_jobs=1).fit(X[:600], y[:600]), X[600:], y[600:]


@pytest.mark.parametrize("codes", [(-999, -998), (97, 98, 99)])
def test_several_far_codes_do_as_well_as_nan(codes):
    (model, X, y), (clean, with_nan, _) = fit(codes), fit([np.nan])
    assert rmse(y, model.predict(X)) < 1.03 * rmse(y, clean.predict(with_nan))
    loaded = condex.Model.from_bytes(model.model_.to_bytes())
    assert_allclose(run(loaded, X)["prediction"], model.predict(X), atol=1e-4)
    assert not loaded.gradient(X)[np.isin(X[:, 1], codes), 1].any()


def test_far_levels_that_are_far_from_each_other_stay_apart():
    rng = np.random.default_rng(0)
    dose = rng.choice([0, 1, 2, 3, 100, 200], 300)
    model = condex.KernelRegressor(n_jobs=1).fit(dose[:, None], dose + rng.normal(size=300))
    assert_allclose(model.predict([[100], [200]]), [100, 200], atol=1)
