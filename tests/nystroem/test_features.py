import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn import kernel_approximation
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.metrics import pairwise_kernels

import condex
from condex import Nystroem, reference
from samples import run_python, shop, smooth


def gram(features):
    return features.astype(float) @ features.T.astype(float)


def rbf(x, z, width=1.0):
    return np.exp(-np.sum((x - z) ** 2) / width)


SCIKIT_LEARN_KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 2.0},
    {"kernel": "laplacian"},
    {"kernel": "laplacian", "gamma": 0.7},
    {"kernel": "linear"},
    {"kernel": "poly"},
    {"kernel": "polynomial", "gamma": 0.5, "degree": 2, "coef0": 0},
    {"kernel": "polynomial", "degree": 5.0, "coef0": 2.5},
    {"kernel": "cosine"},
    {"kernel": "chi2", "gamma": 0.5},
    {"kernel": rbf, "kernel_params": {"width": 3.0}},
]


@pytest.mark.parametrize(
    "parameters", SCIKIT_LEARN_KERNELS, ids=lambda p: str(p).partition(" at 0x")[0][:50]
)
def test_inner_products_equal_scikit_learns_on_the_same_landmarks(parameters):
    X, new = smooth(80, 5)[0] + 1, smooth(30, 5, seed=1)[0] + 1
    theirs = kernel_approximation.Nystroem(n_components=23, random_state=0, **parameters).fit(X)
    ours = Nystroem(landmarks=theirs.components_, **parameters).fit(X)
    assert_allclose(gram(ours.transform(new)), gram(theirs.transform(new)), 1e-6, 1e-8)


@pytest.mark.parametrize(
    ("name", "nu"), [("matern12", 0.5), ("matern32", 1.5), ("matern52", 2.5), ("rbf", np.inf)]
)
def test_with_every_row_a_landmark_the_kernel_is_exact(name, nu):
    X, scales = smooth(70)[0], [0.5, 1.0, 3.0]
    features = Nystroem(name, length_scale=scales).fit_transform(X)
    assert features.shape == (70, 70)
    assert_allclose(gram(features), Matern(scales, nu=nu)(X), atol=1e-10)


@pytest.mark.parametrize("count", [1, 2, 7, 16, 49, 257, 530])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_features_equal_the_references(count, dtype, tolerance):
    X = smooth(733, 12)[0].astype(dtype)
    ours = Nystroem(landmarks=X[:count], length_scale=1.5).fit_transform(X)
    expected = reference.fit_nystroem(X[:count].astype(float), length_scale=1.5).transform(X)
    assert ours.dtype == dtype
    assert_allclose(ours, expected, atol=tolerance)


def test_the_median_scale_is_the_median_distance_between_rows():
    X = 40 * smooth(60)[0]
    features = Nystroem(length_scale="median").fit_transform(X)
    assert_allclose(gram(features), RBF(reference.kernel.median_distance(X))(X), atol=1e-9)


@pytest.mark.parametrize("spread", [1, 1e-3])
def test_the_median_scale_is_exact_among_many_clustered_rows(spread):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(900, 1)) + spread * rng.normal(size=(900, 3))
    features = Nystroem(length_scale="median", landmarks=X[:5]).fit(X).transform(X[:5])
    assert_allclose(gram(features), RBF(reference.kernel.median_distance(X))(X[:5]), atol=1e-6)


def test_a_precomputed_kernel_gives_the_features_of_its_function():
    X, new = smooth(90)[0], smooth(20, seed=1)[0]
    given = Nystroem("precomputed", n_components=25).fit(pairwise_kernels(X, metric="rbf"))
    direct = Nystroem(landmarks=X[given.landmark_indices_]).fit(X)
    assert_allclose(
        given.transform(pairwise_kernels(new, X, "rbf")), direct.transform(new), atol=1e-8
    )


def test_a_float32_precomputed_kernel_of_low_rank_is_reproduced():
    X = smooth(200, 4)[0].astype(np.float32)
    features = Nystroem("precomputed").fit_transform(X @ X.T)
    assert_allclose(gram(features), X @ X.T, atol=1e-4)


@pytest.mark.parametrize(
    ("X", "parameters", "rank"),
    [
        (np.tile(np.eye(3), (100, 1)), {}, 3),
        (np.tile(np.eye(3), (100, 1)), {"landmarks": np.tile(np.eye(3), (17, 1))[:50]}, 3),
        (smooth(200, 4)[0], {"kernel": "linear"}, 4),
        (smooth(200, 2)[0], {"kernel": "poly", "degree": 2}, 6),
        (np.ones((60, 2)), {}, 1),
        (np.zeros((60, 2)), {"kernel": "linear"}, 0),
    ],
)
def test_a_rank_deficient_kernel_reports_its_rank_and_stays_exact(X, parameters, rank):
    fitted = Nystroem(n_components=50, **parameters).fit(X)
    features = fitted.transform(X)
    assert (fitted.rank_, features.shape[1]) == (rank, 50)
    assert not features[:, rank:].any()
    exact = pairwise_kernels(X, metric=fitted.kernel, degree=2, filter_params=True)
    assert_allclose(gram(features), exact, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_crowded_landmarks_stay_accurate_in_either_precision(dtype):
    X = np.linspace(0, 1, 100, dtype=dtype)[:, None]
    fitted = Nystroem(gamma=1.0).fit(X)
    assert fitted.rank_ < 15
    assert_allclose(gram(fitted.transform(X)), RBF(0.5**0.5)(X.astype(float)), atol=1e-6)


def test_float32_keeps_variation_that_is_below_its_rounding_of_the_kernel():
    X = (1e-4 * smooth(200)[0]).astype(np.float32)
    narrow, wide = (Nystroem(n_components=20).fit_transform(X.astype(t)) for t in "fd")
    assert_allclose(narrow, wide, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_shifting_the_rows_changes_nothing(dtype, shift):
    far = (smooth(300, 8)[0] + shift).astype(dtype)
    moved, kept = (Nystroem(landmarks=X[:40]).fit_transform(X) for X in (far, far - dtype(shift)))
    assert_allclose(moved, kept, atol=1e-4)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.int8])
def test_storage_does_not_change_the_features(form):
    X = (smooth(200, 12)[0] > 0.4).astype(float)
    features = Nystroem(n_components=30).fit_transform(form(X))
    assert features.dtype == np.float64
    assert_array_equal(features, Nystroem(n_components=30).fit_transform(X))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly"])
def test_wide_sparse_input_stays_sparse(kernel):
    X = sparse.random_array((150, 2_000_000), density=1e-5, format="csr", rng=0)
    fitted = Nystroem(kernel, n_components=150, gamma=0.1).fit(X)
    assert sparse.issparse(fitted.landmarks_)
    exact = pairwise_kernels(X, metric=kernel, gamma=0.1, filter_params=True)
    assert_allclose(gram(fitted.transform(X)), exact, atol=1e-9)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("kernel", ["rbf", "cosine"])
def test_frames_keep_float32_and_are_aligned_by_name(frame, kernel):
    a, b, _ = smooth(50)[0].astype(np.float32).T.copy()
    fitted = Nystroem(kernel, n_components=9).fit(frame({"a": a, "b": b}))
    features = fitted.transform(frame({"b": b, "a": a}))
    assert features.dtype == np.float32
    assert_array_equal(features, fitted.transform(np.column_stack([a, b])))
    with pytest.raises(ValueError, match=r"lacks 1 column.*'b'"):
        fitted.transform(frame({"a": a}))


def test_categories_are_one_hot_and_their_landmarks_can_be_reused():
    frame, _ = shop(100)
    fitted = Nystroem(n_components=12, gamma=0.3).fit(frame)
    encoded = pd.get_dummies(frame, dtype=float)
    for X in (frame, encoded):
        again = Nystroem(landmarks=fitted.landmarks_, gamma=0.3).fit_transform(X)
        assert_allclose(again, fitted.transform(frame), atol=1e-12)


def test_set_output_names_the_features():
    frame, _ = shop(40)
    features = Nystroem(n_components=3).set_output(transform="pandas").fit_transform(frame[5:])
    assert features.columns.tolist() == ["nystroem0", "nystroem1", "nystroem2"]
    assert features.index[0] == 5


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "cosine"])
def test_the_operator_multiplies_by_the_approximate_kernel_matrix(kernel):
    X, new = smooth(200)[0], smooth(130, seed=1)[0]
    fitted = Nystroem(kernel, n_components=40).fit(X)
    operator, matrix = fitted.as_operator(new), gram(fitted.transform(new))
    assert_allclose(operator @ new[:, 0], matrix @ new[:, 0], atol=1e-7)
    assert_allclose(operator.T @ (1j * new), matrix @ (1j * new), atol=1e-7)
    assert_allclose(eigsh(operator, 3)[0], np.linalg.eigvalsh(matrix)[-3:], rtol=1e-8)


@pytest.mark.parametrize("kernel", ["rbf", "matern32", "laplacian", "linear", "poly"])
@pytest.mark.parametrize("make", [Nystroem, condex.KernelPCA])
def test_a_saved_transformer_serves_the_same_bits(make, kernel, tmp_path):
    X = smooth(300, 9)[0]
    fitted = make(kernel=kernel, n_components=37).fit(X)
    fitted.save(tmp_path / "features.cdx")
    served, features = condex.load(tmp_path / "features.cdx"), fitted.transform(X)
    assert_array_equal(served.transform(X), features)
    assert_array_equal(served.predict(X), features)
    assert_array_equal(served.predict_one(X[5]), features[5])
    assert served.transform(X[:0]).shape == (0, 37)


def test_serving_a_transformer_needs_numpy_alone(tmp_path):
    Nystroem(n_components=4).fit(smooth()[0]).save(tmp_path / "features.cdx")
    code = """
        import sys, condex
        shape = condex.load("features.cdx").transform([[0.0, 0.1, 0.2]]).shape
        print(shape, {"sklearn", "scipy", "narwhals"} & set(sys.modules))
    """
    assert run_python(code, cwd=tmp_path) == "(1, 4) set()\n"


def test_a_python_kernel_pickles_but_is_not_saved(tmp_path):
    X = smooth(40)[0]
    fitted = Nystroem(n_components=5).fit(X).set_params(kernel=Matern()).fit(X)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).transform(X), fitted.transform(X))
    with pytest.raises(ValueError, match="cannot hold a callable"):
        fitted.save(tmp_path / "features.cdx")


def test_a_predictor_does_not_transform():
    X, y, _ = smooth(40)
    with pytest.raises(ValueError, match="not a transformer"):
        condex.KernelRegressor().fit(X, y).model_.transform(X)


def test_every_instruction_set_gives_the_same_features():
    code = """
        import os; os.environ["CONDEX_ISA"] = "baseline"
        import condex, condex.bench
        X = condex.bench.friedman(400, 12)[0]
        for kernel, dtype in ("rbf", "f"), ("laplacian", "d"), ("poly", "d"):
            nystroem = condex.Nystroem(kernel, landmarks=X[:301], gamma=1)
            features = nystroem.fit_transform(X.astype(dtype))
            print(*features[-7:] @ features[350])
    """
    here = code.replace('"baseline"', repr(condex._core.instruction_set()))
    baseline, best = (np.array(run_python(text).split(), float) for text in (code, here))
    assert_allclose(baseline, best, rtol=1e-4)
