import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import rbf_kernel

from condex import KernelPCA, reference
from platforms import linux_only
from samples import run_python, smooth


def aligned(scores, target):
    return scores * np.sign((scores * target).sum(axis=0))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly", "cosine"])
def test_with_every_row_a_landmark_it_equals_the_exact_method_signs_included(kernel):
    X = load_iris().data
    new = X[::7] + 0.1
    exact = decomposition.KernelPCA(4, kernel=kernel if kernel != "laplacian" else "precomputed")
    if kernel == "laplacian":
        train, test = (np.exp(-np.abs(rows[:, None] - X).sum(axis=2) / 4) for rows in (X, new))
    else:
        train, test = X, new
    ours = KernelPCA(4, kernel=kernel)
    assert_allclose(ours.fit_transform(X), exact.fit_transform(train), atol=1e-6)
    assert_allclose(ours.transform(new), exact.transform(test), atol=1e-6)
    assert_allclose(ours.eigenvalues_, exact.eigenvalues_, rtol=1e-7)


@pytest.mark.parametrize("count", [3, 120])
def test_eigenvalues_equal_lapacks_by_either_dense_solver(count):
    X = smooth(400, 6)[0]
    centring = np.eye(400) - 1 / 400
    expected = np.linalg.eigvalsh(centring @ rbf_kernel(X, gamma=2) @ centring)[::-1]
    pca = KernelPCA(count, gamma=2).fit(X)
    scores = pca.transform(X)
    assert_allclose(pca.eigenvalues_, expected[:count], rtol=1e-10)
    assert_allclose(scores.T @ scores, np.diag(expected[:count]), atol=1e-8)
    assert_allclose(pca.explained_variance_ratio_, expected[:count] / expected.sum())


def test_the_linear_kernel_is_ordinary_pca():
    X = smooth(3000, 5)[0] * [5, 4, 3, 2, 1] + 10
    ours, plain = KernelPCA(3, kernel="linear", n_landmarks=20).fit(X), decomposition.PCA(3).fit(X)
    assert_allclose(ours.explained_variance_, plain.explained_variance_)
    assert_allclose(ours.explained_variance_ratio_, plain.explained_variance_ratio_)
    assert_allclose(aligned(ours.transform(X), plain.transform(X)), plain.transform(X), atol=1e-8)


@pytest.mark.parametrize(
    ("rows", "features", "dtype", "tolerance"),
    [
        (3000, 6, np.float64, 1e-7),
        (3000, 12, np.float32, 2e-3),
        (14_000, 6, np.float64, 2e-3),
        (14_000, 12, np.float32, 2e-3),
    ],
    ids=["covariance", "covariance32", "iterated", "iterated32"],
)
def test_components_equal_the_references(rows, features, dtype, tolerance):
    X = (smooth(rows, features)[0] * np.linspace(1, 2, features)).astype(dtype)
    landmarks = X[:500].astype(float)
    X = X[X[:, 0].argsort()]
    ours = KernelPCA(4, landmarks=landmarks, length_scale=3).fit(X)
    expected = reference.fit_kernel_pca(X, 4, landmarks=landmarks, length_scale=3)
    scores, target = ours.transform(X), expected.transform(X)
    assert scores.dtype == dtype
    assert_allclose(ours.eigenvalues_, expected.eigenvalues, rtol=tolerance / 100)
    assert_allclose(aligned(scores, target), target, atol=tolerance * target.std())


def test_a_spectrum_without_gaps_is_still_resolved():
    X = np.random.default_rng(0).normal(size=(12_500, 60))
    ours = KernelPCA(2, landmarks=X[:800], length_scale=8).fit(X)
    expected = reference.fit_kernel_pca(X, 2, landmarks=X[:800], length_scale=8)
    assert_allclose(ours.eigenvalues_, expected.eigenvalues, rtol=1e-6)


def test_signs_do_not_depend_on_the_landmarks():
    X = np.random.default_rng(0).gamma(2, size=(900, 3)) * [3, 2, 1]
    first, *others = (
        KernelPCA(3, gamma=0.01, n_landmarks=150, landmarks=name, random_state=seed).fit_transform(
            X
        )
        for seed, name in enumerate(["kmeans", "uniform", "rpcholesky"])
    )
    for scores in others:
        assert_allclose(scores, first, atol=0.01)


@pytest.mark.parametrize("rows", [300, 9000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fit_transform_gives_the_bits_of_transform(rows, dtype):
    X, pca = smooth(rows, 8)[0].astype(dtype), KernelPCA(5, n_landmarks=30)
    assert_array_equal(pca.fit_transform(X), pca.transform(X), strict=True)


def test_components_past_the_rank_are_zero_or_left_out():
    X = smooth(100, 2)[0]
    padded = KernelPCA(5, kernel="poly", degree=1).fit(X)
    assert_array_equal(padded.eigenvalues_ > 0, [True, True, False, False, False])
    assert not padded.transform(X)[:, 2:].any()
    assert KernelPCA(None, kernel="poly", degree=1).fit_transform(X).shape == (100, 2)


@pytest.mark.parametrize("rows", [1, 30])
def test_identical_rows_have_no_variance(rows):
    pca = KernelPCA().fit(np.full((rows, 2), 0.1))
    assert not pca.explained_variance_ratio_.any()
    assert not pca.transform([[0.0, 1.0]]).any()


def test_a_precomputed_kernel_gives_the_components_of_its_function():
    X = smooth(1500)[0] * [1, 2, 3]
    given = KernelPCA(3, kernel="precomputed", n_landmarks=40).fit(rbf_kernel(X))
    direct = KernelPCA(3, landmarks=X[given.landmark_indices_]).fit(X)
    assert_allclose(given.transform(rbf_kernel(X[:9], X)), direct.transform(X[:9]), atol=1e-8)
    assert_allclose(given.explained_variance_ratio_, direct.explained_variance_ratio_)


@pytest.mark.parametrize("rows", [2000, 13_000])
def test_the_threads_do_not_change_the_model(rows):
    X = smooth(rows, 6)[0]
    fits = [KernelPCA(landmarks=X[:450], n_jobs=jobs).fit(X) for jobs in (1, 2, 3)]
    assert len({fitted.model_.to_bytes() for fitted in fits}) == 1


@linux_only("/proc, which gives the peak of memory")
def test_memory_does_not_grow_with_the_rows():
    code = """
        import re, numpy as np, condex
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
        pca, X = condex.KernelPCA(n_landmarks=200), np.random.default_rng(0).random((200_000, 8))
        before = peak()
        pca.fit_transform(X)
        print(peak() - before)
    """
    assert float(run_python(code)) < 40  # The features would take 320 MB.
