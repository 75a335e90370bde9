"""The shape of trees, against the reference, scikit-learn and closed forms."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from boosting_helpers import classifier, coarse_problem, covers_of, leaves_of, regressor, trees_of
from condex.reference.boosting import fit_boosting

TARGETS = {
    "squared_error": lambda score: score,
    "quantile": lambda score: score,
    "poisson": lambda score: np.exp(score / 2),
    "log_loss": lambda score: (score > 0).astype(int),
}


@pytest.mark.parametrize("loss", TARGETS)
@pytest.mark.parametrize(("missing", "l2"), [(0, 0.0), (0.15, 2.0)])
def test_matches_the_reference_split_for_split(loss, missing, l2):
    X, score = coarse_problem(missing=missing)
    y = TARGETS[loss](score)
    # Gradients with only two values tie often, unless weights tell the rows apart.
    weighted = missing > 0 or loss in ("quantile", "log_loss")
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y)) if weighted else None
    settings = {
        "loss": loss,
        "n_estimators": 8,
        "learning_rate": 0.2,
        "max_leaf_nodes": 8,
        "min_samples_leaf": 7,
        "l2_regularization": l2,
    } | ({"quantile": 0.7} if loss == "quantile" else {})
    ours = (classifier if loss == "log_loss" else regressor)(**settings).fit(X, y, weights)
    reference = fit_boosting(X, y, weights, **settings)

    def shape(tree):
        return [(node.feature, node.left, node.threshold, node.missing_left) for node in tree]

    assert list(map(shape, trees_of(ours))) == list(map(shape, reference.trees))
    np.testing.assert_allclose(ours.model_.decision_function(X), reference.scores(X), atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
def test_columns_of_few_values_which_share_bytes_match_the_reference(weighted):
    rng = np.random.default_rng(0)
    X = rng.integers(rng.choice([2, 3, 5, 9, 40], 45), size=(800, 45)).astype(float)
    y = X @ (rng.normal(size=45) / X.std(axis=0)) + rng.normal(size=800)
    X[rng.random(X.shape) < 0.05] = np.nan
    weights = rng.uniform(0.5, 2, 800) if weighted else None
    settings = {
        "n_estimators": 6,
        "learning_rate": 0.5,
        "min_samples_leaf": 20,
        "max_leaf_nodes": 8,
    }
    ours, reference = (
        regressor(**settings).fit(X, y, weights),
        fit_boosting(X, y, weights, **settings),
    )
    np.testing.assert_allclose(ours.predict(X), reference.scores(X), atol=1e-3)


def test_the_reference_takes_many_bins_and_ignores_rows_without_weight():
    X = np.arange(600.0)[:, None]
    y, weights = 1.0 * (X[:, 0] > 449), np.arange(600) % 2
    stump = {"n_estimators": 1, "learning_rate": 1, "max_leaf_nodes": 2, "max_bins": 600}
    np.testing.assert_allclose(fit_boosting(X, y, **stump).scores(X), y, atol=1e-12)
    # The rows with weight on either side of the step are 449 and 451.
    assert fit_boosting(X, y, weights, **stump).trees[0][0].threshold == 450


def test_three_classes_match_scikit_learn():
    X, score = coarse_problem()
    y = np.digitize(score, [-0.5, 0.5])
    weights = np.random.default_rng(1).uniform(0.5, 1.5, len(y))
    peer = HistGradientBoostingClassifier(
        max_iter=5, learning_rate=0.2, max_leaf_nodes=6, min_samples_leaf=7
    ).fit(X, y, weights)
    # scikit-learn leaves out Friedman's factor of (classes - 1) / classes.
    ours = classifier(n_estimators=5, max_leaf_nodes=6, learning_rate=0.2 * 3 / 2).fit(
        X, y, weights
    )
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)


def test_limits_on_leaves_depth_and_rows_hold():
    X, y = coarse_problem()
    stumps = regressor(max_depth=1).fit(X, y)
    assert {len(tree) for tree in trees_of(stumps)} == {3}
    shallow = regressor(max_depth=3, max_leaf_nodes=None).fit(X, y)
    assert max(len(leaves_of(tree)) for tree in trees_of(shallow)) == 8
    model = classifier(max_leaf_nodes=None, min_samples_leaf=40).fit(X, y > 0).model_
    assert min(map(min, covers_of(model))) == 40


def test_one_unlimited_tree_fits_every_row():
    rng = np.random.default_rng(0)
    X, y = np.indices((30, 30)).reshape(2, -1).T, rng.permutation(900).astype(float)
    model = regressor(n_estimators=1, learning_rate=1, max_leaf_nodes=None, min_samples_leaf=1)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=1e-3)


def test_a_pure_leaf_is_not_split_on_rounding_noise():
    X = np.random.default_rng(0).random((5000, 3)).round(2)
    model = regressor(max_leaf_nodes=50).fit(X, np.where(X[:, 0] > 0.3, 0.7, 0.1))
    assert {len(tree) for tree in trees_of(model)} == {3}


def test_max_bins_cuts_at_quantiles():
    x = np.random.default_rng(0).lognormal(size=4000)
    model = regressor(max_bins=4).fit(x[:, None], np.log(x))
    cuts = sorted({node.threshold for tree in trees_of(model) for node in tree if node.left})
    assert [(x <= cut).sum() for cut in cuts] == [1000, 2000, 3000]


def test_close_values_far_from_zero_are_told_apart():
    x = np.r_[1e9 + np.random.default_rng(0).random(2000), -1.0]
    y = (x > np.median(x)).astype(float)
    model = regressor(n_estimators=1, learning_rate=1, max_depth=1).fit(x[:, None], y)
    assert np.mean(model.predict(x[:, None]).round() == y) > 0.995


def test_missing_values_alone_can_make_a_split():
    x = np.tile([1.0, np.nan], 50)[:, None]
    model = regressor(n_estimators=1, learning_rate=1).fit(x, np.isnan(x[:, 0]) * 1.0)
    np.testing.assert_allclose(model.predict([[np.nan], [1], [np.inf]]), [1, 0, 0], atol=1e-6)


@pytest.mark.parametrize(("step", "expected"), [(30, 1), (70, 0)])
def test_a_missing_value_first_met_at_predict_follows_most_rows(step, expected):
    x = np.arange(100.0)[:, None]
    model = regressor(n_estimators=1, learning_rate=1).fit(x, (x[:, 0] >= step) * 1.0)
    assert model.predict([[np.nan]]) == pytest.approx(expected, abs=1e-6)


def test_one_split_sorts_levels_into_two_groups():
    codes = np.arange(4000) % 255
    y = np.random.default_rng(0).integers(2, size=255)[codes] * 1.0
    model = regressor(n_estimators=1, learning_rate=1, max_depth=1, categorical_features=[0])
    np.testing.assert_allclose(model.fit(codes[:, None], y).predict(codes[:, None]), y, atol=1e-5)


def test_subsampling_grows_on_a_share_of_the_rows_and_moves_all():
    X, y = coarse_problem(4000)
    model = regressor(subsample=0.25).fit(X, y)
    roots = [covers[0] for covers in covers_of(model.model_)]
    assert np.mean(roots) == pytest.approx(1000, rel=0.03)
    loss = np.mean((model.predict(X) - y) ** 2) / 2
    assert model.history_["training_loss"][-1] == pytest.approx(loss)


def test_sampling_features_varies_the_first_split():
    X, y = coarse_problem()

    def first_features(share):
        model = regressor(max_features=share, learning_rate=1e-4).fit(X, y)
        return {tree[0].feature for tree in trees_of(model)}

    assert len(first_features(1.0)) == 1
    assert len(first_features(0.3)) >= 3


@pytest.mark.parametrize(
    "loss", ["squared_error", "poisson", "quantile", "absolute_error", "huber"]
)
def test_monotone_constraints_hold_everywhere(loss):
    X, score = coarse_problem(missing=0.05)
    y = np.exp(np.nan_to_num(X[:, 0] - X[:, 1]) / 2 + score)
    model = regressor(loss=loss, quantile=0.8, max_leaf_nodes=24, monotonic_cst={0: 1, 1: -1})
    model.fit(X, y)
    for column, sign in ((0, 1), (1, -1)):
        grid = np.repeat(X[:200, None], 45, axis=1)
        grid[:, :, column] = np.linspace(-2.2, 2.2, 45)
        changes = sign * np.diff(model.predict(grid.reshape(-1, 4)).reshape(200, 45))
        assert changes.min() >= 0
        assert changes.max() > 0
