"""Robust losses on targets with ties, where the start fits many rows exactly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import condex
from condex import reference

X = np.arange(100.0)[:, None]
LOSSES = [
    {"loss": "absolute_error"},
    {"loss": "huber"},
    {"loss": "quantile", "quantile": 0.1},
    {"loss": "quantile", "quantile": 0.9},
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: str([*loss.values()][-1]))


@every_loss
@pytest.mark.parametrize("jump", [100, -1e-3])
@pytest.mark.parametrize(
    "make", [condex.BoostingRegressor, condex.KernelRegressor, condex.Regressor]
)
def test_a_step_is_learnt_from_either_side(make, loss, jump):
    model = make(**loss).fit(X, jump * (X[:, 0] >= 60))
    assert_allclose(model.predict([[10], [90]]) / jump, [0, 1], atol=0.01)


@every_loss
@pytest.mark.parametrize("leaves", [2, 31])
def test_trees_go_on_past_a_level_that_they_only_approach(loss, leaves):
    x = np.arange(250.0)[:, None]
    y = np.array([0, 100, 200, 300.0])[np.digitize(x[:, 0], [135, 200, 228])]
    model = condex.BoostingRegressor(
        **loss,
        n_estimators=300,
        learning_rate=0.1,
        max_leaf_nodes=leaves,
        subsample=1,
        early_stopping=False,
    )
    assert_allclose(model.fit(x, y).predict(x), y, atol=1)


def test_each_output_ties_in_its_own_units():
    y = np.digitize(X, [50, 80]) * [1e-6, 1e6]
    model = condex.BoostingRegressor(
        "absolute_error", n_estimators=150, learning_rate=0.1, subsample=1, early_stopping=False
    )
    assert_allclose(model.fit(X, y).predict(X) / [1e-6, 1e6], y / [1e-6, 1e6], atol=0.01)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_the_reference_learns_every_level(level):
    y = 100.0 * np.digitize(X[:, 0], [55, 80])
    model = reference.fit_boosting(X, y, loss="quantile", quantile=level)
    assert_allclose(model.scores(X), y, atol=1)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize("columns", [1, 3])
def test_the_kernel_learns_a_minority_beside_exact_ties_and_converges(loss, columns):
    x = np.random.default_rng(0).random((200, columns))
    y = 5.0 * (x[:, 0] > 0.8)
    model = condex.KernelRegressor(loss=loss).fit(x, y)
    clear = np.abs(x[:, 0] - 0.8) > 0.05
    assert_allclose(model.predict(x[clear]), y[clear], atol=0.1)
    assert model.stop_reason_ == "converged"
