"""One small fit down each path of the core, in sizes that fill no tile or vector exactly.

sanitize.py runs these under each instruction set, where everything is many times slower.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import condex
from samples import smooth

REGRESSION_LOSSES = ["squared_error", "huber", "absolute_error", "quantile", "poisson", "tweedie"]
SAMPLERS = ["kmeans", "kmeans++", "uniform", "kernel_kmeans++", "leverage", "rpcholesky"]
GIVEN_KERNEL = {"n_landmarks": 19, "length_scale": 3.0, "penalty": 1e-4, "n_jobs": 2}
FEW_TREES = {"n_estimators": 7, "n_jobs": 2}


def table(rows, levels=3):
    """A frame with gaps, a heavy tail and a category, and a positive target."""
    X, y, _ = smooth(rows)
    level = np.arange(rows) % levels
    frame = pd.DataFrame(
        {
            "gaps": np.where(X[:, 1] > 0.8, np.nan, X[:, 0]),
            "tail": 1 / (1.001 + X[:, 2]),
            "level": pd.Categorical(level),
        }
    )
    return frame, 2 + y + level % 2


def assert_learns_and_serves(estimator, X, y, **arguments):
    assert estimator.fit(X, y, **arguments).score(X, y) > 0.5
    model = condex.Model.from_bytes(estimator.model_.to_bytes())
    scores = model.decision_function(X)
    assert_array_equal(model.decision_function(X[:1]), scores[:1])
    assert_allclose(model.explain(X[:3]).sum(axis=1), scores[:3], atol=1e-6)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_regression_losses(loss):
    X, y = table(301)
    weights = np.arange(301) % 3
    assert_learns_and_serves(condex.KernelRegressor(loss=loss, **GIVEN_KERNEL), X, y)
    assert_learns_and_serves(condex.BoostingRegressor(loss, **FEW_TREES), X, y)
    assert_learns_and_serves(
        condex.BoostingRegressor(loss, **FEW_TREES), X, y, sample_weight=weights
    )


@pytest.mark.parametrize("loss", ["log_loss", "squared_hinge"])
@pytest.mark.parametrize("edges", [[2.8], [2.4, 3.2]], ids=["two", "three"])
def test_classes(loss, edges):
    X, y = table(203)
    labels = np.digitize(y, edges)
    assert_learns_and_serves(condex.KernelClassifier(loss=loss, **GIVEN_KERNEL), X, labels)
    assert_learns_and_serves(condex.BoostingClassifier(loss, **FEW_TREES), X, labels)
    if loss == "log_loss":
        shared = condex.BoostingClassifier(multi_strategy="multi_output_tree", **FEW_TREES)
        assert_learns_and_serves(shared, X, labels)


@pytest.mark.parametrize("levels", [41, 263])
def test_many_levels_and_several_outputs(levels):
    X, y = table(1301, levels)
    both = np.column_stack([y, y**2])
    assert_learns_and_serves(condex.KernelRegressor(**GIVEN_KERNEL), X, both)
    assert_learns_and_serves(condex.BoostingRegressor(**FEW_TREES), X, both)


@pytest.mark.parametrize("groups", [None, np.arange(43) // 4], ids=["random", "grouped"])
def test_a_kernels_automatic_choices(groups):
    X, y = table(43, levels=1)
    model = condex.KernelRegressor(kernel="auto", n_landmarks=11, n_jobs=2)
    assert_learns_and_serves(model, X, y, groups=groups)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_sketched_solve(precision):
    X, y, _ = smooth(9001, 2)
    settings = GIVEN_KERNEL | {"n_landmarks": 603, "landmarks": "uniform", "precision": precision}
    model = condex.KernelRegressor(**settings)
    assert_learns_and_serves(model, X, y)
    assert model.solver_ == "sketched"


def test_the_classic_recipe():
    settings = {"length_scale": "median", "penalty": 0, "damping": "classic"}
    assert_learns_and_serves(condex.KernelRegressor(**GIVEN_KERNEL | settings), *table(101))


@pytest.mark.parametrize(
    "settings",
    [
        {"n_estimators": 30, "early_stopping": True},
        {"max_leaf_nodes": None, "min_samples_leaf": 1, "n_estimators": 2, "learning_rate": 0.7},
        {"max_depth": 2, "monotonic_cst": {"gaps": 1}, "max_bins": 7},
        {"loss": lambda y, scores: (scores - y, np.ones_like(y))},
    ],
    ids=["stopping", "deep", "monotone", "custom"],
)
def test_shapes_of_forests(settings):
    assert_learns_and_serves(condex.BoostingRegressor(**FEW_TREES | settings), *table(1001))


@pytest.mark.parametrize("storage", [np.asfortranarray, np.float32, sparse.csr_array])
def test_long_wide_and_mostly_zero_tables(storage):
    X = smooth(70_001, 19)[0]
    X[:, 3:] *= X[:, 3:] > 0.9
    y = X[:, 0] + X[:, 5]
    assert_learns_and_serves(condex.BoostingRegressor(n_estimators=2, n_jobs=3), storage(X), y)
    assert_learns_and_serves(condex.KernelRegressor(**GIVEN_KERNEL), storage(X[:301, :7]), y[:301])


def test_a_distribution():
    X, y = table(47)
    model = condex.ConditionalDistribution(condex.BoostingRegressor(**FEW_TREES)).fit(X, y)
    low, high = condex.Model.from_bytes(model.model_.to_bytes()).interval(X).T
    assert np.mean((low <= y) & (y <= high)) > 0.7
    assert (np.diff(model.cdf(X, [1, 2, 3, 4])) >= 0).all()


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_features_of_each_sampler(sampler, dtype):
    X = smooth(211)[0].astype(dtype)
    model = condex.Nystroem(n_components=37, landmarks=sampler, n_jobs=2).fit(X)
    features = model.transform(X)
    assert_allclose(np.square(features).sum(axis=1), 1, atol=0.05)
    assert_allclose(model.as_operator(X) @ X[:, 0], features @ (features.T @ X[:, 0]), atol=0.01)


@pytest.mark.parametrize("kernel", ["matern12", "matern52", "laplacian", "poly", "cosine"])
def test_components_of_each_kernel(kernel):
    X, y, _ = smooth(157)
    pca = condex.KernelPCA(3, n_landmarks=23, kernel=kernel, n_jobs=2)
    assert_allclose(pca.fit_transform(X).var(axis=0, ddof=1), pca.explained_variance_, rtol=1e-4)
    cca = condex.KernelCCA(1, n_landmarks=23, kernel=(kernel, "rbf"), n_jobs=2).fit(X, y)
    assert cca.correlations_[0] > 0.7


def test_components_by_iteration():
    X = smooth(12_007, 2)[0] * [2, 1]
    pca = condex.KernelPCA(1, n_landmarks=171, landmarks="uniform", gamma=3, n_jobs=2)
    assert_allclose(pca.fit_transform(X).var(axis=0, ddof=1), pca.explained_variance_, rtol=1e-3)
