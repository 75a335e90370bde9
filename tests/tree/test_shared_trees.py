"""One tree a round for all classes, against closed forms and the trees of two classes."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import condex
from boosting_helpers import classifier, coarse_problem, mixed_frame

SHARED = {"multi_strategy": "multi_output_tree"}


def graded(classes=4):
    X, score = coarse_problem(600)
    return X, np.digitize(score, np.quantile(score, np.arange(1, classes) ** 2 / classes**2))


def trees_of(estimator):
    return estimator.model_._core.describe_terms()[0]["trees"]


def widths(estimator):
    return {tree["values"].shape[1] for tree in trees_of(estimator)}


def test_each_leaf_takes_a_newton_step_for_every_class():
    X, y = graded()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    weights /= weights.mean()
    indicators = np.eye(4)[y]
    shares = weights @ indicators / len(y)
    scores = np.tile(np.log(shares), (len(y), 1))
    fitted = classifier(**SHARED, n_estimators=5, l2_regularization=3.0).fit(X, y, weights)
    for tree in trees_of(fitted):
        node = np.zeros(len(y), int)
        while (inner := tree["feature"][node] >= 0).any():
            right = X[np.arange(len(y)), tree["feature"][node]] > tree["threshold"][node]
            node = np.where(inner, tree["left"][node] + right, node)
        p = softmax(scores, axis=1)
        g, h = (weights[:, None] * part for part in (p - indicators, p * (1 - p)))
        l2 = 3 * h.sum() / len(y) / (shares @ (1 - shares))
        for rows in (node == leaf for leaf in np.unique(node)):
            scores[rows] -= 0.2 * 3 / 4 * g[rows].sum(axis=0) / (h[rows].sum(axis=0) + l2)
    assert len(trees_of(fitted)) == 5
    assert_allclose(fitted.predict_proba(X), softmax(scores, axis=1), atol=1e-9)


def test_a_tree_is_one_that_tells_two_halves_of_the_classes_apart():
    X, y = graded()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))

    def splits(labels, **settings):
        fitted = classifier(**settings, n_estimators=1, max_leaf_nodes=4).fit(X, labels, weights)
        return tuple(trees_of(fitted)[0]["threshold"])

    halves = {splits(np.isin(y, half)) for half in itertools.combinations(range(4), 2)}
    assert len(halves) == 3
    assert {splits(y, **SHARED, random_state=seed) for seed in range(12)} == halves


def test_trees_are_shared_only_where_the_rounds_are_left_to_the_fit():
    X, y = graded()
    assert widths(condex.BoostingClassifier().fit(X, y)) == {4}
    assert widths(condex.BoostingClassifier(n_estimators=3).fit(X, y)) == {1}
    apart = condex.BoostingClassifier(multi_strategy="one_output_per_tree").fit(X, y)
    assert widths(apart) == {1}
    assert widths(classifier(**SHARED).fit(X, y > 1)) == {1}
    with pytest.raises(ValueError, match="multi_strategy='multi_output_tree' needs"):
        classifier(**SHARED, loss="squared_hinge").fit(X, y)
    with pytest.raises(ValueError, match="multi_strategy must be"):
        classifier(multi_strategy="vector").fit(X, y)


def test_stages_and_warm_starts_go_round_by_round():
    X, y = graded()
    short = classifier(**SHARED, n_estimators=4, subsample=0.7).fit(X, y)
    long = classifier(**SHARED, n_estimators=9, subsample=0.7).fit(X, y)
    assert_allclose(list(long.staged_predict_proba(X))[3], short.predict_proba(X))
    short.set_params(warm_start=True, n_estimators=9, multi_strategy="auto").fit(X, y)
    assert_allclose(short.predict_proba(X), long.predict_proba(X))


def test_threads_change_no_bit():
    frame, score = mixed_frame(6000)
    y = np.digitize(score, [-1, 0, 1, 2])
    one, three = (classifier(**SHARED, n_jobs=jobs).fit(frame, y).model_ for jobs in (1, 3))
    assert_array_equal(one.predict_proba(frame), three.predict_proba(frame))


def test_ten_classes_lose_nothing_by_sharing():
    X, y = load_digits(return_X_y=True)
    shared = condex.BoostingClassifier().fit(X[::4], y[::4])
    apart = condex.BoostingClassifier(n_estimators=50).fit(X[::4], y[::4])
    best_apart = min(log_loss(y[1::4], p) for p in apart.staged_predict_proba(X[1::4]))
    assert log_loss(y[1::4], shared.predict_proba(X[1::4])) < best_apart
