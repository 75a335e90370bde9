import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import condex
from condex import KernelCCA


def views(rows, seed=0):
    """Two views of one angle, whose linear correlation is nil."""
    rng = np.random.default_rng(seed)
    angle = rng.uniform(-np.pi, np.pi, rows)
    X = np.column_stack([angle, rng.normal(size=rows)])
    return X, np.column_stack([np.cos(angle), np.cos(2 * angle)]) + 0.1 * rng.normal(size=(rows, 2))


def exact_kernel_cca(K_x, K_y, penalty, count):
    """In the dual, the squared values are the eigenvalues of the product of two ridge smoothers."""
    n = len(K_x)
    centring = np.eye(n) - 1 / n
    centred = [centring @ K @ centring for K in (K_x, K_y)]
    S_x, S_y = (np.linalg.solve(K + n * penalty * np.eye(n), K) for K in centred)
    values, vectors = np.linalg.eig(S_x @ S_y)
    order = values.real.argsort()[::-1][:count]
    f = vectors[:, order].real
    g = S_y @ f
    return np.sqrt(values[order].real), f / f.std(axis=0), g / g.std(axis=0)


@pytest.mark.parametrize("penalty", [1e-5, 1e-2])
def test_with_every_row_a_landmark_it_equals_the_exact_solution(penalty):
    X, Y = views(120)
    cca = KernelCCA(3, penalty=penalty, kernel=("rbf", "laplacian"), gamma=(0.5, 1.0)).fit(X, Y)
    values, f, g = exact_kernel_cca(
        rbf_kernel(X, gamma=0.5), laplacian_kernel(Y, gamma=1), penalty, 3
    )
    x_scores, y_scores = cca.transform(X, Y)
    signs = np.sign((x_scores * f).sum(axis=0))
    assert_allclose(cca.regularized_correlations_, values, rtol=1e-7)
    assert_allclose(x_scores, f * signs, atol=1e-5)
    assert_allclose(y_scores, g * signs, atol=1e-5)
    assert_allclose(cca.correlations_, (f * g).mean(axis=0), rtol=1e-6)


def test_linear_kernels_give_the_cosines_of_the_principal_angles():
    X, Y = views(2500)
    cca = KernelCCA(3, kernel="linear", penalty=1e-12, n_landmarks=10).fit(X, Y)
    angles = subspace_angles(X - X.mean(axis=0), Y - Y.mean(axis=0))
    assert_allclose(cca.correlations_, [*np.cos(angles[::-1]), 0], atol=1e-8)


def test_it_finds_a_nonlinear_link_that_holds_on_new_rows():
    cca = KernelCCA(n_landmarks=60).fit(*views(3000))
    f, g = cca.transform(*views(1000, seed=1))
    assert np.corrcoef(f[:, 0], g[:, 0])[0, 1] > 0.97


def test_independent_views_correlate_little():
    assert KernelCCA(1).fit(views(1500)[0], views(1500, seed=1)[1]).correlations_[0] < 0.35


def test_the_second_view_may_be_a_text_column():
    X, _ = views(300)
    side = pd.Series(np.where(np.abs(X[:, 0]) < 1.5, "near", "far"), name="side")
    cca = KernelCCA(n_landmarks=40).fit(X, side)
    assert cca.y_rank_ == 2
    assert cca.correlations_[0] > 0.85
    assert cca.correlations_[1] == 0


def test_each_view_has_a_model_that_does_not_depend_on_the_threads():
    X, Y = views(1500)
    cca, other = (KernelCCA(n_landmarks=150, n_jobs=jobs).fit(X, Y) for jobs in (1, 3))
    assert cca.model_.to_bytes() == other.model_.to_bytes()
    served = condex.Model.from_bytes(other.y_model_.to_bytes())
    assert_array_equal(served.transform(Y), cca.transform(X, Y)[1])


def test_views_of_different_lengths_are_refused():
    X, Y = views(30)
    with pytest.raises(ValueError, match="X has 30 rows, and y has 29"):
        KernelCCA().fit(X, Y[1:])
