"""Products, factorizations and eigenpairs against NumPy, in sizes on both sides of a tile's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_triangular

from internals import internals

SIZES = [1, 2, 7, 48, 193, 401]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def with_spectrum(values):
    vectors = np.linalg.qr(normal(len(values), len(values))).Q
    matrix = (vectors * values) @ vectors.T
    return (matrix + matrix.T) / 2


def lower_only(matrix):
    """What lies above the diagonal must not be read."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix, 1e30)


@pytest.mark.parametrize("transposed", [0, 1, 2], ids=["neither", "left", "right"])
@pytest.mark.parametrize(
    ("rows", "depth", "cols"),
    [(1, 1, 1), (5, 3, 7), (401, 301, 1), (1, 301, 401), (3, 5003, 2), (67, 1, 9), (333, 517, 259)],
)
def test_products(transposed, rows, depth, cols):
    a, b = normal(rows, depth), normal(depth, cols)
    operands = (a.T if transposed == 1 else a, b.T if transposed == 2 else b)
    product = internals().multiply(*operands, transposed, 1)
    assert_allclose(product, a @ b, rtol=0, atol=1e-14 * depth)
    assert_array_equal(internals().multiply(*operands, transposed, 3), product)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("depth", [1, 601])
def test_gram_updates(size, depth):
    start, factor = with_spectrum(np.arange(size) / size), normal(size, depth)
    gram = internals().add_gram(lower_only(start), -0.5, factor, 1)
    assert_allclose(gram, start - factor @ factor.T / 2, rtol=0, atol=1e-14 * depth)
    assert_array_equal(internals().add_gram(start, -0.5, factor, 3), gram)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("cols", [1, 5, 251])
def test_cholesky(size, cols):
    a, b = with_spectrum(np.geomspace(1, 100, size)), normal(size, cols)
    solution, whitened, inverse, log_determinant, jitter = internals().cholesky(lower_only(a), b, 3)
    assert jitter == 0
    assert_allclose(solution, np.linalg.solve(a, b), rtol=0, atol=1e-12)
    assert_allclose(whitened, solve_triangular(np.linalg.cholesky(a), b, lower=True), 0, 1e-12)
    assert_allclose(inverse, np.linalg.inv(a), rtol=0, atol=1e-13)
    assert log_determinant == pytest.approx(np.linalg.slogdet(a).logabsdet, rel=1e-12)
    assert_array_equal(internals().cholesky(a, b, 1)[0], solution)


def test_cholesky_takes_jitter_for_a_singular_matrix_and_refuses_an_indefinite_one():
    a = with_spectrum(np.r_[np.ones(20), np.zeros(30)])
    b = a @ normal(50, 2)
    solution, *_, jitter = internals().cholesky(a, b, 1)
    assert 0 < jitter < 1e-13
    assert_allclose(a @ solution, b, rtol=0, atol=1e-12)
    with pytest.raises(ValueError, match="cannot be factored"):
        internals().cholesky(a - 1e-3 * np.eye(50), b, 1)


@pytest.mark.parametrize(("size", "rank"), [(1, 1), (7, 3), (193, 193), (401, 150)])
def test_pivoted_cholesky_reveals_the_rank(size, rank):
    a = with_spectrum(np.r_[np.geomspace(1, 100, rank), np.zeros(size - rank)])
    pivots, lower, inverse_transposed = internals().pivoted_cholesky(lower_only(a), 1e-10)
    assert len(set(pivots)) == len(pivots) == rank
    assert pivots[0] == a.diagonal().argmax()
    assert (np.diff(lower.diagonal()) <= 0).all()
    expected = np.linalg.cholesky(a[np.ix_(pivots, pivots)])
    assert_allclose(np.tril(lower), expected, rtol=0, atol=1e-12)
    assert_allclose(inverse_transposed, np.linalg.inv(expected).T, rtol=0, atol=1e-11)


def assert_leading_eigenpairs(a, values, vectors, tolerance):
    scale = np.linalg.norm(a, 2)
    assert_allclose(values, np.linalg.eigvalsh(a)[::-1][: len(values)], 0, tolerance * scale)
    assert_allclose(a @ vectors, vectors * values, rtol=0, atol=tolerance * scale)
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), rtol=0, atol=1e-13)


SYMMETRIC = {
    "one": np.array([[3.0]]),
    "zero": np.zeros((5, 5)),
    "diagonal": np.diag([2.0, 7, -1, 7]),
    "swap": np.array([[0.0, 1], [1, 0]]),
    "indefinite": with_spectrum(normal(193)),
    "repeated": with_spectrum(np.repeat([0.0, 1, 5], 16)),
    "graded": with_spectrum(np.geomspace(1e-18, 1, 67)),
    "tiny": with_spectrum(1e-200 * np.arange(9)),
    "huge": with_spectrum(1e200 * np.arange(9)),
    # Wilkinson's matrix, whose largest eigenvalues come in pairs that agree to 14 digits.
    "close pairs": np.diag(np.abs(np.arange(-10.0, 11))) + np.eye(21, k=1) + np.eye(21, k=-1),
}


@pytest.mark.parametrize("a", SYMMETRIC.values(), ids=SYMMETRIC)
def test_the_symmetric_qr_algorithm(a):
    for count in (1, len(a)):
        values, vectors = internals().dense_eigenpairs(lower_only(a), count)
        assert vectors.shape == (len(a), count)
        assert_leading_eigenpairs(a, values, vectors, 1e-13)


@pytest.mark.parametrize(
    "spectrum",
    [1 / np.arange(1, 302), np.linspace(1, 2, 150), np.r_[3, 3, 3, 1, np.zeros(97)]],
    ids=["decaying", "flat", "low rank"],
)
def test_krylov_eigenpairs(spectrum):
    a = with_spectrum(spectrum)
    values, vectors, converged = internals().krylov_eigenpairs(a, 5, 13)
    assert converged
    assert_leading_eigenpairs(a, values[:5], vectors[:, :5], 1e-11)
