"""Rare classes, many classes, wide tables and exact functions: what is learnt, how soon."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss, roc_auc_score

from condex import KernelClassifier, KernelRegressor
from condex.bench import rmse


def rare_class(positives, rows=3000):
    """The first half of the rows has this many positives, which a smooth boundary separates."""
    X = np.random.default_rng(0).normal(size=(2 * rows, 6))
    score = X[:, 0] + np.sin(2 * X[:, 1])
    y = score >= np.sort(score[:rows])[-positives]
    return X[:rows], y[:rows], X[rows:], y[rows:]


def test_a_rare_class_is_learnt_by_a_small_model_in_few_steps():
    X, y, X_new, y_new = rare_class(30)
    model = KernelClassifier().fit(X, y)
    assert roc_auc_score(y_new, model.decision_function(X_new)) > 0.99
    assert len(model.landmarks_) <= 300
    from_the_start = KernelClassifier(penalty=model.penalty_).fit(X, y)
    assert from_the_start.n_iter_ <= 12


def test_one_positive_row_gives_no_confidence():
    X, y, X_new, _ = rare_class(1)
    chances = KernelClassifier().fit(X, y).predict_proba(X_new)[:, 1]
    np.testing.assert_allclose(chances, y.mean(), rtol=0.2)


def test_many_small_classes_come_within_a_quarter_of_the_true_family():
    y = np.tile(np.arange(40), 25)

    def loss(model, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(40, 6))[y] + rng.normal(0, 0.5, (1000, 6))
        return log_loss(y[200:], model.fit(X[:200], y[:200]).predict_proba(X[200:]))

    ratios = [loss(KernelClassifier(), s) / loss(LinearDiscriminantAnalysis(), s) for s in range(3)]
    assert np.mean(ratios) < 1.25


@pytest.mark.parametrize("classes", [2, 4])
def test_the_penalty_of_a_classifier_is_near_the_best_on_a_grid(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4600, 3))
    chances = softmax(3 * np.sin(X @ rng.normal(size=(3, classes))), axis=1)
    y = rng.multinomial(1, chances).argmax(axis=1)

    def loss(penalty):
        model = KernelClassifier(landmarks=X[:150], length_scale="median", penalty=penalty)
        return log_loss(y[600:], model.fit(X[:600], y[:600]).predict_proba(X[600:]))

    assert loss("auto") < 1.03 * min(map(loss, np.logspace(-6, -2, 9)))


def test_one_column_is_found_among_thousands():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(250, 5000))
    mean = 3 * X[:, 7]
    model = KernelRegressor().fit(X[:50], mean[:50] + rng.normal(size=50))
    assert model.length_scale_.argmin() == 7
    assert rmse(mean[50:], model.predict(X[50:])) < 0.25 * mean.std()


def test_a_few_categories_are_found_among_many():
    rng = np.random.default_rng(0)
    codes = rng.integers(10, size=(900, 100))
    mean = sum(rng.normal(size=10)[codes[:, j]] for j in range(3))
    X = pd.DataFrame(codes).astype("category")
    model = KernelRegressor().fit(X[:300], mean[:300] + rng.normal(0, 0.5, 300))
    assert rmse(mean[300:], model.predict(X[300:])) < 0.25 * mean.std()


@pytest.mark.parametrize("spread", [0, 0.3, 1])
def test_one_category_of_many_levels_does_about_as_well_as_its_means(spread):
    def errors(seed):
        rng = np.random.default_rng(seed)
        codes = rng.integers(40, size=2000)
        effects = rng.normal(0, spread, 40)
        y = effects[codes] + rng.normal(size=2000)
        model = KernelRegressor().fit(pd.DataFrame({"level": pd.Categorical(codes)}), y)
        predicted = model.predict(pd.DataFrame({"level": pd.Categorical(range(40))}))
        return rmse(effects, predicted), rmse(effects, np.bincount(codes, y) / np.bincount(codes))

    ours, of_means = np.mean([errors(seed) for seed in range(3)], axis=0)
    assert ours < 1.2 * of_means


def borehole(u):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    rw, r, Tu, Hu, Tl, Hl, L, Kw = (low + u * (high - low)).T
    log = np.log(r / rw)
    return 2 * np.pi * Tu * (Hu - Hl) / (log * (1 + 2 * L * Tu / (log * rw**2 * Kw) + Tu / Tl))


def piston(u):
    low = np.array([30, 0.005, 0.002, 1000, 90000, 290, 340])
    high = np.array([60, 0.02, 0.01, 5000, 110000, 296, 360])
    M, S, V0, k, P0, Ta, T0 = (low + u * (high - low)).T
    force, gas = P0 * S + 19.62 * M - k * V0 / S, P0 * V0 * Ta / T0
    volume = S / (2 * k) * (np.sqrt(force**2 + 4 * k * gas) - force)
    return 2 * np.pi * np.sqrt(M / (k + S**2 * gas / volume**2))


@pytest.mark.parametrize(("function", "columns"), [(borehole, 8), (piston, 7)])
def test_an_exact_function_gets_about_the_best_kernel(function, columns):
    def error(kernel):
        # Without noise the penalty is so small that rounding moves a single fit's error by a fifth.
        return stats.gmean([error_on(kernel, seed) for seed in range(4)])

    def error_on(kernel, seed):
        X = np.random.default_rng(seed).random((2300, columns))
        y, model = function(X), KernelRegressor(kernel=kernel, n_jobs=1)
        return rmse(y[300:], model.fit(X[:300], y[:300]).predict(X[300:]))

    assert error("auto") < 1.2 * min(map(error, ["matern32", "matern52", "rbf"]))
