import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import rbf_kernel

import condex
from condex import Nystroem
from condex.bench.nystroem import kernel_error
from samples import smooth

ROW_METHODS = ["uniform", "kmeans++", "kernel_kmeans++", "leverage", "rpcholesky"]
METHODS = [*ROW_METHODS, "kmeans"]


def crowd_and_outposts(rows=20_000):
    """A tight crowd, and last five rows that are far from it and from each other."""
    X = np.random.default_rng(0).normal(scale=0.01, size=(rows, 5))
    X[-5:] += 20 * np.eye(5)
    return X


@pytest.mark.parametrize("method", ROW_METHODS)
def test_landmarks_are_the_rows_at_their_indices(method):
    X = smooth(9000, 6)[0]
    fitted = Nystroem(n_components=60, landmarks=method).fit(X)
    assert len(set(fitted.landmark_indices_)) == 60
    assert_array_equal(fitted.landmarks_, X[fitted.landmark_indices_])


def test_centres_are_not_rows_and_beat_uniform_landmarks():
    X = np.random.default_rng(0).normal(size=(1500, 8))
    centres, uniform = (Nystroem(landmarks=name).fit(X) for name in ("kmeans", "uniform"))
    assert centres.landmark_indices_ is None
    errors = [kernel_error(fitted.transform(X), rbf_kernel(X)) for fitted in (centres, uniform)]
    assert errors[0] < 0.75 * errors[1]


@pytest.mark.parametrize("method", ["kmeans++", "kernel_kmeans++", "leverage", "rpcholesky"])
def test_adaptive_samplers_find_the_outposts(method):
    fitted = Nystroem(n_components=40, landmarks=method).fit(crowd_and_outposts(3000))
    assert set(fitted.landmark_indices_) >= set(range(2995, 3000))


def test_leverage_scores_every_row():
    fitted = Nystroem(n_components=20, landmarks="leverage").fit(crowd_and_outposts(100_000))
    assert set(fitted.landmark_indices_) >= set(range(99_995, 100_000))


@pytest.mark.parametrize("method", ["kernel_kmeans++", "rpcholesky"])
def test_three_picks_follow_the_methods_distribution(method):
    K = rbf_kernel(np.array([[0.0], [0.3], [1.0], [2.5]]))

    def weights(chosen):
        if method == "kernel_kmeans++":
            return (2 - 2 * K[chosen]).min(axis=0)
        return 1 - np.einsum(
            "ij,ij->j", K[chosen], np.linalg.solve(K[chosen][:, chosen], K[chosen])
        )

    expected = np.zeros(4)
    for first in range(4):
        for second in set(range(4)) - {first}:
            chance = weights([first])[second] / weights([first]).sum() / 4
            expected += chance * weights([first, second]) / weights([first, second]).sum()
    space = Nystroem()._space(np.array([[0.0], [0.3], [1.0], [2.5]]))
    thirds = [space.kernel.choose_rows(method, 3, seed, 1)[2] for seed in range(8000)]
    assert_allclose(np.bincount(thirds) / len(thirds), expected, atol=0.02)


def test_random_pivots_stop_at_the_kernels_rank():
    fitted = Nystroem("linear", landmarks="rpcholesky").fit(smooth(500, 4)[0])
    assert (len(fitted.landmark_indices_), fitted.rank_) == (4, 4)


@pytest.mark.parametrize("method", ["uniform", "kernel_kmeans++", "leverage", "rpcholesky"])
def test_a_sampler_picks_the_same_rows_whoever_computes_the_kernel(method):
    X = smooth(300, 4)[0]
    built_in = Nystroem(n_components=30, length_scale=1, landmarks=method).fit(X)
    for kernel, table in (RBF(1), X), ("precomputed", RBF(1)(X)):
        fitted = Nystroem(kernel, n_components=30, landmarks=method).fit(table)
        assert_array_equal(fitted.landmark_indices_, built_in.landmark_indices_)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "kernel", ["rbf", "linear", lambda x, z: x @ z], ids=["rbf", "linear", "function"]
)
@pytest.mark.parametrize("X", [np.tile(np.eye(3), (9, 1)), np.zeros((27, 2)), np.ones((1, 2))])
def test_few_distinct_rows_give_finite_features(method, kernel, X):
    fitted = Nystroem(kernel, n_components=20, landmarks=method).fit(X)
    assert np.isfinite(fitted.transform(X)).all()
    assert fitted.rank_ <= 3


@pytest.mark.parametrize("method", METHODS)
def test_the_threads_do_not_change_the_model(method):
    X = smooth(2500, 6)[0]
    fits = [
        Nystroem(n_components=200, landmarks=method, n_jobs=jobs).fit(X) for jobs in (1, 2, 3, 7)
    ]
    assert len({fitted.model_.to_bytes() for fitted in fits}) == 1
    assert_array_equal(fits[0].transform(X), fits[-1].transform(X))


@pytest.mark.parametrize("method", ["kmeans", "uniform"])
def test_landmarks_serve_a_sweep_of_gamma(method):
    X = smooth(500)[0]
    first = Nystroem(n_components=30, gamma=1e-4, landmarks=method).fit(X)
    reused = Nystroem(gamma=2.0, landmarks=first.landmarks_).fit(X)
    chosen_again = Nystroem(n_components=30, gamma=2.0, landmarks=method).fit(X)
    assert first.rank_ < reused.rank_ == 30
    assert reused.model_.to_bytes() == chosen_again.model_.to_bytes()


@pytest.mark.parametrize("length_scale", ["auto", "median", 1.0])
@pytest.mark.parametrize("method", METHODS)
def test_every_sampler_serves_the_regressor(method, length_scale):
    X, y, mean = smooth(400)
    weights = np.arange(400) % 4
    model = condex.KernelRegressor(n_landmarks=60, landmarks=method, length_scale=length_scale)
    assert model.fit(X, y, weights).score(X, mean) > 0.97
    if method == "kmeans":
        assert model.landmark_indices_ is None
    else:
        assert weights[model.landmark_indices_].all()
        assert_allclose(model.landmarks_, X[model.landmark_indices_], atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_every_sampler_serves_the_classifier(method):
    X, _, mean = smooth(400)
    model = condex.KernelClassifier(n_landmarks=60, landmarks=method).fit(X, mean > 0.3)
    assert model.score(X, mean > 0.3) > 0.95
