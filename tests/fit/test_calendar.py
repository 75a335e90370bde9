"""Every supervised estimator learns from the calendar parts of a bare timestamp."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import condex
from onnx_outputs import run

# Twelve weeks, and two more in which summer time has begun.
HOURS = pd.date_range("2024-01-07", periods=14 * 168, freq="h", tz="Europe/Oslo")
PAST, FUTURE = slice(12 * 168), slice(12 * 168, None)
X = pd.DataFrame({"at": HOURS})
LOAD = np.asarray(10 + 3 * np.exp(-(((HOURS.hour - 18) / 2) ** 2)) - 1.5 * (HOURS.day_of_week > 4))
LOAD = LOAD + np.random.default_rng(0).normal(0, 0.3, len(X))


@pytest.mark.parametrize(
    "estimator",
    [
        condex.Regressor(n_landmarks=150),
        condex.BoostingRegressor(),
        condex.KernelRegressor(n_landmarks=150),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_hourly_load_is_learnt_from_a_timestamp_in_its_own_zone(estimator):
    model = estimator.set_params(n_jobs=1).fit(X[PAST], LOAD[PAST]).model_
    predictions = model.predict(X[FUTURE])
    assert r2_score(LOAD[FUTURE], predictions) > 0.9
    assert model.predict_one([HOURS[-1]]) == predictions[-1]
    assert_allclose(model.explain(X[-5:]).sum(axis=1), predictions[-5:], atol=1e-4)
    seconds = pd.DataFrame({"at": HOURS[FUTURE].as_unit("s").asi8})
    assert_allclose(run(model, seconds)["prediction"], predictions, atol=1e-3)


def test_a_warm_start_keeps_the_parts_that_no_tree_has_used_yet():
    settings = {"loss": "poisson", "max_leaf_nodes": 2, "learning_rate": 0.5, "max_features": 1.0}
    whole = condex.BoostingRegressor(n_estimators=8, **settings).fit(X, LOAD)
    parts = condex.BoostingRegressor(n_estimators=1, warm_start=True, **settings).fit(X, LOAD)
    parts.set_params(n_estimators=8).fit(X, LOAD)
    assert_allclose(parts.predict(X), whole.predict(X))
    assert_array_equal(parts.feature_importances_, [1])


@pytest.mark.parametrize(
    ("cv", "ignored"), [(None, True), (KFold(3, shuffle=True, random_state=0), False)]
)
def test_a_blend_s_kernel_leaves_what_rises_with_a_date_to_the_trees(cv, ignored):
    rng, count = np.random.default_rng(0), np.arange(300.0)
    frame = pd.DataFrame({"at": HOURS[:300], "count": count, "x": rng.uniform(-1, 1, 300)})
    y = np.sin(3 * frame["x"]) + count / 3000 + rng.normal(0, 0.01, 300)
    core = (
        condex.Regressor(n_landmarks=30, max_trees=20, cv=cv, n_jobs=1).fit(frame, y).model_._core
    )
    kernels = [term["scales"] for term in core.describe_terms() if term["kind"] == "kernel"]
    assert kernels
    for scales in kernels:
        assert (scales[:3] == 0).tolist() == [ignored, ignored, False]
