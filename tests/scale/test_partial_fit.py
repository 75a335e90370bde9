import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import pairwise_kernels
from sklearn.preprocessing import KernelCenterer

import condex


def problem(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3)) * [1.5, 1, 0.5]
    return X[np.argsort(X[:, 0])], rng


def parts(rows):
    return np.split(np.arange(rows), [rows // 10, rows // 10 + 1, rows // 2])


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_regression_equals_the_batch_result(fit_intercept):
    X, rng = problem(900)
    Y = np.column_stack([np.sin(X[:, 0]), 50 * X[:, 1] ** 2]) + rng.normal(size=(900, 2))
    # The batches differ in their mean weight.
    weights, offset = np.linspace(0, 5, 900), rng.normal(size=900)
    estimator = condex.KernelRegressor(
        landmarks=X[::20], length_scale=2.0, penalty=1e-4, standardize=False
    ).set_params(fit_intercept=fit_intercept)
    whole = clone(estimator).fit(X, Y, weights, offset=offset)
    for rows in parts(900):
        estimator.partial_fit(X[rows], Y[rows], weights[rows], offset=offset[rows])
        estimator = pickle.loads(pickle.dumps(estimator))
    assert_allclose(estimator.predict(X, offset=0), whole.predict(X, offset=0), atol=1e-6)
    assert_allclose(estimator.coef_, whole.coef_, atol=1e-4)


def test_with_defaults_more_batches_give_less_error_even_beside_a_large_mean():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (6000, 2))
    mean = 1e9 + np.sin(2 * X[:, 0]) * X[:, 1]
    y, estimator, errors = mean + rng.normal(0, 0.5, 6000), condex.KernelRegressor(), []
    for rows in np.split(np.arange(6000), [300]):
        errors.append(np.std(estimator.partial_fit(X[rows], y[rows]).predict(X) - mean))
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 20_000), ("poly", 500), ("cosine", 500)])
def test_kernel_pca_equals_the_batch_result_signs_included(kernel, rows):
    X, _ = problem(rows)
    estimator = condex.KernelPCA(3, kernel=kernel, landmarks=X[:: rows // 40])
    whole = clone(estimator).fit(X)
    for batch in parts(rows):
        estimator = pickle.loads(pickle.dumps(estimator.partial_fit(X[batch])))
    assert_allclose(estimator.transform(X), whole.transform(X), atol=1e-6)
    assert_allclose(estimator.eigenvalues_, whole.eigenvalues_)
    assert_allclose(estimator.explained_variance_ratio_, whole.explained_variance_ratio_)


@pytest.mark.parametrize("estimator", [condex.KernelRegressor(), condex.KernelPCA()], ids=repr)
def test_a_bad_batch_changes_nothing_and_fit_starts_afresh(estimator):
    X, _ = problem(60)
    y = X[:, 1]
    before = estimator.partial_fit(X, y).model_.to_bytes()
    with pytest.raises(ValueError, match="expecting 3 features"):
        estimator.partial_fit(X[:, :2], y)
    with pytest.raises(ValueError, match="inf"):
        estimator.partial_fit(np.where(X > 1, np.inf, X), y)
    assert estimator.model_.to_bytes() == before
    assert estimator.fit(X, y).model_.to_bytes() == clone(estimator).fit(X, y).model_.to_bytes()
    with pytest.raises(AttributeError) as refusal:
        estimator.partial_fit(X, y)
    assert "cannot go on from fit" in str(refusal.value.__cause__)


def test_only_squared_error_takes_batches_and_offsets_must_agree():
    assert not hasattr(condex.KernelRegressor(loss="huber"), "partial_fit")
    X, _ = problem(60)
    estimator = condex.KernelRegressor().partial_fit(X, X[:, 1], offset=1.0)
    with pytest.raises(ValueError, match="every batch has an offset"):
        estimator.partial_fit(X, X[:, 1])


@pytest.mark.parametrize("kernel", ["linear", np.dot])
def test_kernel_pca_ignores_columns_that_the_first_batch_lacked(kernel):
    X = pd.DataFrame(problem(40)[0], columns=list("abc"))
    estimator = condex.KernelPCA(1, kernel=kernel, landmarks=X[::8])
    whole = clone(estimator).fit(X)
    estimator.partial_fit(X[:20]).partial_fit(X[20:].assign(d=100.0).iloc[:, ::-1])
    assert_allclose(estimator.explained_variance_ratio_, whole.explained_variance_ratio_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_kernel_pca_reads_later_batches_by_the_first_ones_levels(kernel):
    X = pd.DataFrame({"x": problem(40)[0][:, 1], "code": ["a", "b", "1.5", "2.5"] * 10})
    estimator = condex.KernelPCA(2, kernel=kernel, landmarks=X)
    # On its own, the second batch would be refused as numbers that were left as text.
    estimator.partial_fit(X[:22]).partial_fit(X[22:24]).partial_fit(X[24:])
    encoded = pd.get_dummies(X, dtype=float)
    exact = pairwise_kernels(encoded, metric=kernel, filter_params=True, gamma=1 / 2)
    spectrum = np.linalg.eigvalsh(KernelCenterer().fit_transform(exact))[::-1]
    assert_allclose(estimator.explained_variance_ratio_, spectrum[:2] / spectrum.sum(), rtol=1e-6)
    with pytest.raises(ValueError, match="0 rows"):
        estimator.partial_fit(X[:0])


def test_a_batch_may_bring_its_own_targets():
    X, _ = problem(60)
    paired = condex.KernelRegressor().partial_fit(condex.Batches([(X, X[:, 1])]))
    assert_allclose(paired.predict(X), condex.KernelRegressor().partial_fit(X, X[:, 1]).predict(X))


def test_kernel_pca_shares_add_up_when_gaps_first_appear_in_a_later_batch():
    X = np.random.default_rng(0).random((600, 2))
    X[300::2, 0] = np.nan
    estimator = condex.KernelPCA(2, kernel="linear").partial_fit(X[:300]).partial_fit(X[300:])
    assert_allclose(estimator.explained_variance_ratio_.sum(), 1, rtol=1e-6)


@pytest.mark.parametrize("make", [condex.KernelRegressor, condex.KernelPCA])
@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([0, 0], [0, 1]),
        ([False, False], [True, True]),
        ([2.5, 2.5], [2.5, np.nan]),
        ([np.nan, np.nan], [1.0, 1.0]),
        ([1.0, np.nan], [1.0, 2.0]),
        ([0.3, 0.1 + 0.2], [0.3, 0.4]),
        (["a", "a"], ["a", "b"]),
        (["a", "a"], ["a", None]),
        (["a", "b"], ["a", "c"]),
        (["a", None], ["a", "b"]),
        (pd.Categorical([1, 1], [1, 2]), pd.Categorical([1, 2])),
    ],
    ids=str,
)
def test_a_column_that_first_varies_later_is_refused_by_name(make, first, later):
    x = problem(40)[0][:, 1]
    X, changed = (
        pd.DataFrame({"x": x, "flag": pd.Series(pair).array[np.arange(40) % 2]})
        for pair in (first, later)
    )
    estimator, untroubled = make().partial_fit(X, x), make().partial_fit(X, x)
    with pytest.raises(ValueError, match=r"column 'flag' .* first batch"):
        estimator.partial_fit(changed, x)
    for each in (estimator, untroubled):
        pickle.loads(pickle.dumps(each.partial_fit(X[:1], x[:1])))
    assert estimator.model_.to_bytes() == untroubled.model_.to_bytes()


def test_a_later_flag_is_learnt_on_given_landmarks_and_scales():
    X = np.column_stack([problem(200)[0][:, 1], np.arange(200) >= 100])
    y = X[:, 0] + 5 * X[:, 1]
    estimator = condex.KernelRegressor(
        landmarks=X[::5], length_scale=3.0, penalty=1e-4, standardize=False
    )
    with pytest.raises(ValueError, match="column 1 was constant"):
        clone(estimator).set_params(standardize=True).partial_fit(X[:100], y[:100]).partial_fit(
            X, y
        )
    estimator.partial_fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    assert estimator.score(X, y) > 0.99
    assert_allclose(estimator.predict(X), clone(estimator).fit(X, y).predict(X), atol=1e-4)


def test_new_identifiers_warn_and_the_batch_still_counts():
    x = problem(200)[0][:, 1]
    X = pd.DataFrame({"x": x, "id": [f"shop {i // 2}" for i in range(200)]})
    estimator = condex.KernelRegressor(n_landmarks=20).partial_fit(X[:100], x[:100])
    before = estimator.predict(X).mean()
    with pytest.warns(UserWarning, match="column 'id' has labels that the first batch lacked"):
        estimator.partial_fit(X[100:], x[100:] + 2)
    assert estimator.predict(X).mean() == pytest.approx(before + 1, abs=0.1)
