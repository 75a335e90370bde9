"""Tables on which rows held out by position would mislead a fit."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

import condex
from condex._fit.repeats import independent_rows
from condex.bench import friedman, rmse
from derived_samples import sample_of
from samples import CLASSIFIERS, REGRESSORS, every_classifier, every_regressor, smooth


def noisy_line(rows, seed, columns=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


def coin_flips(rows, seed, columns=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, rng.random(rows) < expit(X[:, 0])


@pytest.mark.parametrize("columns", [1, 4])
def test_intervals_cover_when_each_row_is_given_twice(columns):
    (X, y), (X_new, y_new) = noisy_line(500, 0, columns), noisy_line(4000, 1, columns)
    order = np.random.default_rng(0).permutation(1000) % 500
    low, high = condex.ConditionalDistribution().fit(X[order], y[order]).interval(X_new).T
    assert 0.86 < np.mean((low <= y_new) & (y_new <= high)) < 0.94


@every_classifier
@pytest.mark.parametrize("columns", [1, 6])
def test_copies_of_every_row_give_the_model_of_each_row_once(make, columns):
    X, y = coin_flips(500, 0, columns)
    copied = make().fit(np.tile(X, (5, 1)), np.tile(y, 5))
    assert_allclose(copied.predict_proba(X), make().fit(X, y).predict_proba(X), atol=1e-9)


@every_regressor
def test_copies_of_some_rows_are_weights(make):
    X, y = noisy_line(400, 0)
    counts = np.random.default_rng(0).integers(1, 4, 400)
    rows = np.r_[np.arange(400), np.arange(400).repeat(counts - 1)]
    assert_allclose(make().fit(X[rows], y[rows]).predict(X), make().fit(X, y, counts).predict(X))


def cells(form):
    """48 cells, each with a chance of its own, and 20,000 draws from them."""
    rng = np.random.default_rng(0)
    grid = np.array(list(itertools.product(range(4), range(4), range(3))), float)
    table = {
        "grid": pd.DataFrame(grid),
        "one-hot": pd.DataFrame(np.eye(48)),
        "labels": pd.DataFrame(grid).map(lambda level: f"level {level:.0f}"),
    }[form]
    drawn = rng.integers(48, size=20_000)
    y = rng.random(20_000) < expit(rng.normal(size=48))[drawn]
    return table, drawn, y, np.bincount(drawn, y) / np.bincount(drawn)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("form", ["grid", "one-hot", "labels"])
@pytest.mark.parametrize("summed", [False, True], ids=["rows", "summed"])
def test_rows_that_repeat_by_chance_are_learnt_also_from_their_counts(name, form, summed):
    table, drawn, y, shares = cells(form)
    counts = None
    if summed:
        (drawn, y), counts = np.unique([drawn, y], axis=1, return_counts=True)
    model = CLASSIFIERS[name](**{} if name == "boosting" else {"n_landmarks": 100})
    fitted = model.fit(table.iloc[drawn], y, counts).predict_proba(table)[:, 1]
    assert np.abs(fitted - shares).max() < 0.05


def test_weights_are_no_counts_just_because_most_rows_share_one_cell():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3)) * (rng.random((600, 1)) < 0.3)
    y, weights = X[:, 0] + rng.normal(size=600), rng.integers(1, 9, 600)
    sample = replace(sample_of(X, y), weights=weights / weights.mean())
    assert len(independent_rows(sample, weights.astype(float), None, 1)) == len(X)


@every_regressor
def test_a_function_of_few_cells_is_learnt_exactly(make):
    table, drawn, _, shares = cells("grid")
    fitted = make().fit(table.iloc[drawn[:600]], shares[drawn[:600]]).predict(table)
    assert rmse(shares, fitted) < 0.5 * shares.std()


@pytest.mark.parametrize("name", ["Classifier", "BoostingClassifier", "KernelClassifier"])
def test_thirty_rows_do_no_worse_than_a_constant(name):
    X_new, y_new = coin_flips(2000, 1000)
    fitted, constant = [], []
    for seed in range(100):
        X, y = coin_flips(30, seed)
        fitted.append(log_loss(y_new, getattr(condex, name)().fit(X, y).predict_proba(X_new)))
        constant.append(log_loss(y_new, np.full(2000, y.mean())))
    assert np.mean(fitted) <= np.mean(constant)


@every_regressor
@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_many_huge_outliers_do_not_stop_a_robust_fit(make, loss):
    (X, y), (X_new, y_new) = friedman(6000), friedman(2000, seed=1)
    spoilt = np.where(np.arange(6000) % 100 == 0, 1e9, y)
    model = make(loss=loss)
    if isinstance(model, condex.KernelRegressor):
        # With 40 landmarks, the luck of their draw moves the error by a fifth.
        model.set_params(n_landmarks=150)
    clean, robust = (rmse(y_new, model.fit(X, v).predict(X_new)) for v in (y, spoilt))
    assert robust < 1.05 * clean


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ["KernelRegressor", "Regressor"])
def test_one_huge_target_makes_no_spike(name, seed):
    (X, y, _), (X_new, _, mean) = smooth(600, seed=seed), smooth(4000, seed=100)
    y[seed] = 1e6
    constant = rmse(mean, np.full(4000, y.mean()))
    assert rmse(mean, getattr(condex, name)().fit(X, y).predict(X_new)) < 1.5 * constant


@every_regressor
@pytest.mark.parametrize("unit", [1e-6, 1e4])
def test_each_output_is_learnt_as_if_alone(make, unit):
    x = np.arange(200.0)[:, None]
    Y = np.column_stack([unit * np.random.default_rng(0).normal(size=200), x / 200])
    noise, line = make().fit(x, Y).predict(x).T
    assert rmse(Y[:, 1], line) < 0.02
    assert noise.std() < 0.3 * unit


def test_a_blend_keeps_the_kernel_for_two_smooth_outputs():
    for seed in range(28):
        X, y, _ = smooth(300, 2, noise=0.01, seed=seed)
        model = condex.Regressor(n_landmarks=60).fit(X, np.column_stack([y, np.cos(3 * X[:, 1])]))
        assert model.components_["trees"].weight < 0.2


@every_classifier
def test_a_rare_class_that_lies_far_away_is_found(make):
    centres, found = np.array([[0, 0], [3, 0], [0, 7], [7, 7]]), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        y = np.arange(4).repeat([500, 500, 8, 1])
        model = make().fit(centres[y] + rng.normal(size=(1009, 2)), y)
        found.append(np.mean(model.predict(centres[2] + rng.normal(size=(500, 2))) == 2))
    assert np.median(found) > 0.8
    assert min(found) > 0.6


@pytest.mark.parametrize("name", [*REGRESSORS, "distribution"])
@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_predictions_add_up_to_the_total_under_a_log_link(name, loss):
    X, _, mean = smooth(3000)
    rng = np.random.default_rng(0)
    weights, offset = rng.uniform(1, 3, 3000), np.log(rng.uniform(0.1, 1, 3000))
    claims = np.exp(mean + offset + rng.normal(0, 1.5, 3000))
    claims *= (rng.random(3000) < 0.1) | (loss == "gamma")
    model = REGRESSORS.get(name, REGRESSORS["boosting"])(loss=loss)
    model = condex.ConditionalDistribution(model) if name == "distribution" else model
    predicted = model.fit(X, claims, weights, offset=offset).predict(X, offset=offset)
    assert weights @ predicted == pytest.approx(weights @ claims, rel=1e-5)


@every_regressor
@pytest.mark.parametrize("count", [25, 100, 400])
def test_an_id_among_the_columns_does_no_harm_when_groups_are_given(make, count):
    rng = np.random.default_rng(0)
    groups = np.arange(count + 400).repeat(8)
    frame = pd.DataFrame({"x": rng.normal(size=len(groups)), "id": [f"g{g}" for g in groups]})
    y = frame.x + 2 * rng.normal(size=count + 400)[groups] + rng.normal(0, 0.2, len(groups))
    old = groups < count
    with_id, without = (
        rmse(y[~old], make().fit(X[old], y[old], groups=groups[old]).predict(X[~old]))
        for X in (frame, frame[["x"]])
    )
    assert with_id < 1.02 * without


@pytest.mark.parametrize("name", ["KernelRegressor", "Regressor"])
def test_a_narrow_peak_in_a_sorted_table_is_learnt(name):
    x = np.linspace(0, 1, 400)[:, None]
    peak = np.exp(-(((x[:, 0] - 0.5) / 0.01) ** 2))
    y = peak + np.random.default_rng(0).normal(0, 0.01, 400)
    assert rmse(peak, getattr(condex, name)().fit(x, y).predict(x)) < 0.02


def test_one_zero_among_counts_leaves_rows_to_hold_out():
    X, _, mean = smooth()
    y = np.r_[0, 1 + np.random.default_rng(0).poisson(np.exp(2 + mean[1:]))]
    assert "held_out_loss" in condex.BoostingRegressor("poisson").fit(X, y).history_


@pytest.mark.parametrize("unit", [1, 0.1])
def test_few_cells_with_large_counts_are_learnt(unit):
    rng = np.random.default_rng(0)
    X, y = np.arange(12.0).repeat(2)[:, None], np.tile([0, 1], 12)
    counts = rng.integers(500, 9000, 24)
    fitted = condex.BoostingClassifier().fit(X, y, unit * counts).predict_proba(X[::2])[:, 1]
    assert_allclose(fitted, counts[1::2] / (counts[::2] + counts[1::2]), atol=0.02)


def test_a_warm_start_on_old_and_new_rows_learns_the_new():
    X, y, _ = smooth()
    X[100:, 1], y[100:] = X[100:, 1] + 3, y[100:] + 5
    model = condex.BoostingRegressor(warm_start=True).fit(X[:100], y[:100]).fit(X, y)
    assert rmse(y[100:], model.predict(X[100:])) < 0.3


def test_a_warm_start_is_not_stopped_on_rows_that_it_has_trained_on():
    (X, y), (X_new, y_new) = noisy_line(600, 0), noisy_line(4000, 1)
    model = condex.BoostingRegressor(warm_start=True).fit(X, y)
    rounds, error = model.n_estimators_, rmse(y_new, model.predict(X_new))
    for seed in range(1, 5):
        model.set_params(random_state=seed).fit(X[::-1], y[::-1])
    assert model.n_estimators_ < 2 * rounds
    assert rmse(y_new, model.predict(X_new)) < 1.03 * error
    assert rmse(-y_new, model.fit(X_new[:600], -y_new[:600]).predict(X_new)) < 1.3 * error
