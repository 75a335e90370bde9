"""What boosting estimates under each loss, custom ones included."""

import numpy as np
import pytest
from scipy.optimize import brentq

from boosting_helpers import classifier, coarse_problem, regressor
from condex import BoostingRegressor

GROUPS = np.arange(900)[:, None] % 3


def skewed_targets():
    rng = np.random.default_rng(0)
    return rng.gamma(2, size=900) * 4.0 ** GROUPS[:, 0], rng.uniform(0.1, 3, 900)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "tweedie"])
def test_deviances_converge_to_weighted_means(loss):
    y, weights = skewed_targets()
    model = regressor(loss=loss, n_estimators=60, learning_rate=0.5).fit(GROUPS, y, weights)
    means = [np.average(y[g::3], weights=weights[g::3]) for g in range(3)]
    np.testing.assert_allclose(model.predict(GROUPS[:3]), means, rtol=1e-4)


@pytest.mark.parametrize(("loss", "level"), [("absolute_error", 0.5), ("quantile", 0.3)])
def test_one_tree_finds_exact_weighted_quantiles(loss, level):
    y, weights = skewed_targets()
    model = regressor(loss=loss, quantile=level, n_estimators=1, learning_rate=1)
    expected = [
        np.quantile(y[g::3], level, weights=weights[g::3], method="inverted_cdf") for g in range(3)
    ]
    np.testing.assert_allclose(model.fit(GROUPS, y, weights).predict(GROUPS[:3]), expected, 1e-12)


def test_one_tree_finds_hubers_centres():
    y, weights = skewed_targets()
    model = regressor(loss="huber", huber_delta=1.5, n_estimators=1, learning_rate=1)
    expected = [
        brentq(lambda v, g=g: weights[g::3] @ np.clip(v - y[g::3], -1.5, 1.5), 0, 1000)
        for g in range(3)
    ]
    np.testing.assert_allclose(model.fit(GROUPS, y, weights).predict(GROUPS[:3]), expected, 1e-6)


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "huber"])
def test_a_huge_outlier_leaves_the_other_rows_learnt(loss):
    (X, y), (X_new, y_new) = coarse_problem(), coarse_problem(seed=1)
    spoilt = np.r_[1e9, y[1:]]
    clean, robust = (
        np.abs(BoostingRegressor(loss).fit(X, target).predict(X_new) - y_new).mean()
        for target in (y, spoilt)
    )
    assert robust < 1.1 * clean < 0.5 * np.abs(y).mean()


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie", "huber"])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_units_of_y_do_not_matter(loss, unit):
    X, score = coarse_problem()
    y = np.exp(score / 2)
    model = regressor(loss=loss, l2_regularization=1, n_estimators=8)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X, y * unit).predict(X) / unit, expected, rtol=1e-4)


def test_an_offset_turns_counts_into_rates():
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.1, 10, 900)
    counts = rng.poisson(exposure * (1 + GROUPS[:, 0]))
    model = regressor(loss="poisson", n_estimators=60).fit(GROUPS, counts, offset=np.log(exposure))
    rates = [counts[g::3].sum() / exposure[g::3].sum() for g in range(3)]
    np.testing.assert_allclose(model.predict(GROUPS[:3], offset=0), rates, rtol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_a_lone_positive_count_is_never_all_held_out(seed):
    counts = np.r_[np.zeros(899), 1]
    model = regressor(loss="poisson", n_estimators="auto", random_state=seed).fit(GROUPS, counts)
    assert 0 < model.predict(GROUPS).mean() < 0.01


def test_each_output_is_fitted_as_if_alone():
    X, y = coarse_problem()
    Y = np.c_[y, 1e6 * X[:, 3] - y]
    together = regressor(n_estimators=8).fit(X, Y).predict(X)
    for column, target in zip(together.T, Y.T, strict=True):
        alone = regressor(n_estimators=8).fit(X, target).predict(X)
        np.testing.assert_allclose(column, alone, atol=1e-4 * target.std())


@pytest.mark.parametrize("weight", [1, 7])
def test_balanced_classes_have_equal_total_weights(weight):
    y = (np.arange(900) % 4 == 0).astype(int)
    model = classifier(class_weight="balanced").fit(GROUPS, y, np.where(y, weight, 1))
    np.testing.assert_allclose(model.predict_proba(GROUPS[:3]), 0.5, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_keep_finite_probabilities(classes):
    y = np.minimum(GROUPS[:, 0], classes - 1)
    model = classifier(n_estimators=500, learning_rate=50).fit(GROUPS, y)
    np.testing.assert_allclose(model.predict_proba(GROUPS), np.eye(classes)[y], atol=1e-4)


def test_the_squared_hinge_classifies():
    X, score = coarse_problem()
    assert (
        classifier(loss="squared_hinge", n_estimators=60).fit(X, score > 0).score(X, score > 0)
        > 0.85
    )


def test_the_history_of_log_loss_is_that_of_the_probabilities():
    X, score = coarse_problem()
    model = classifier().fit(X, score > 0)
    right = [p[np.arange(len(X)), (score > 0) * 1] for p in model.staged_predict_proba(X)]
    np.testing.assert_allclose(model.history_["training_loss"][1:], -np.log(right).mean(1), 1e-12)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        regressor(learning_rate=1e30).fit(*coarse_problem())


def test_a_custom_loss_is_called_once_a_round_and_matches_the_built_in():
    X, y = coarse_problem()
    y -= y.mean()
    calls = []

    def squared(targets, scores):
        calls.append(scores.shape)
        return scores - targets, np.ones_like(scores)

    custom = regressor(loss=squared).fit(X, y)
    assert calls == [y.shape] * 20
    np.testing.assert_allclose(custom.predict(X), regressor().fit(X, y).predict(X), atol=1e-4)


def test_an_exception_in_a_custom_loss_leaves_the_estimator_usable():
    X, y = coarse_problem()
    model = regressor().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ZeroDivisionError):
        model.set_params(loss=lambda y, scores: 1 / 0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), before)
    np.testing.assert_array_equal(
        model.set_params(loss="squared_error").fit(X, y).predict(X), before
    )


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, f: f - y, "a pair"),
        (lambda y, f: (f[1:], f[1:]), "shape"),
        (lambda y, f: (f + np.nan, f + 1), "NaN"),
        (lambda y, f: (f - y, f - 1), "negative"),
        (lambda y, f: (f - y, 0 * f), "all zero"),
    ],
)
def test_a_faulty_custom_loss_is_explained(loss, message):
    with pytest.raises(ValueError, match=message):
        regressor(loss=loss).fit(*coarse_problem())
