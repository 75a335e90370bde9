"""The solver finds the minimum that independent methods find."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from condex import KernelClassifier, KernelRegressor, _core, reference
from condex.bench import friedman, rmse
from samples import smooth

KERNELS = {
    "matern12": Matern(1.3, nu=0.5),
    "matern32": Matern(1.3, nu=1.5),
    "matern52": Matern(1.3, nu=2.5),
    "rbf": RBF(1.3),
}
TIGHT = {"tol": 1e-9, "prediction_tol": 1e-7}
CLASSIC = {"length_scale": "median", "penalty": 0, "damping": "classic", "fit_intercept": False}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("features", [1, 5, 1500])
def test_every_row_a_landmark_is_exact_kernel_ridge(kernel, features):
    X, y, _ = smooth(150, features)
    X = X / np.sqrt(features)
    weights = np.random.default_rng(1).uniform(0.5, 2, 100)
    ours = KernelRegressor(
        kernel=kernel, length_scale=1.3, penalty=1e-3, standardize=False, fit_intercept=False
    ).fit(X[:100], y[:100], weights)
    k = KERNELS[kernel]
    exact = KernelRidge(alpha=1e-3 * weights.sum(), kernel="precomputed")
    exact.fit(k(X[:100]), y[:100], weights)
    assert_allclose(ours.predict(X[100:]), exact.predict(k(X[100:], X[:100])), atol=2e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_reference_kernel_is_scikit_learns(kernel):
    X = smooth(30)[0]
    expected = KERNELS[kernel](X[:20], X[20:])
    assert_allclose(reference.kernel_matrix(X[:20] / 1.3, X[20:] / 1.3, kernel), expected)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "log_loss"])
def test_each_loss_agrees_with_the_reference(loss):
    X, y, _ = smooth(500)
    y = {"squared_error": y, "log_loss": (y > 0.3) * 1.0}.get(loss, np.exp(y))
    weights = np.random.default_rng(1).uniform(0.5, 2, 500)
    settings = {"landmarks": X[:60], "length_scale": "median", "penalty": 1e-4, "loss": loss}
    expected = reference.fit_kernel(X, y, weights, **settings, **TIGHT).predict(X)
    if loss == "log_loss":
        actual = KernelClassifier(**settings, tol=1e-7).fit(X, y, weights).predict_proba(X)[:, 1]
    else:
        actual = KernelRegressor(**settings, tol=1e-7).fit(X, y, weights).predict(X)
    assert_allclose(actual, expected, atol=1e-4)


def test_the_reference_recovers_from_a_step_that_overshoots_without_a_penalty():
    X = np.linspace(0, 1, 300)[:, None]
    y = np.where(X[:, 0] > 0.97, 500.0, 1.0)
    model = reference.fit_kernel(X, y, landmarks=X[::60], loss="poisson", max_iter=200, **TIGHT)
    assert not model.history[0]["kept"]
    rows = model.kernel_rows(X)
    peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(rows, y)
    assert_allclose(model.predict(X), peer.predict(rows), rtol=1e-3, atol=1e-3)


def test_the_references_centres_of_whole_numbers_are_their_means():
    centres = reference.kmeans(np.array([[0], [1], [10], [11]]), 2, np.random.default_rng(0))
    assert sorted(centres.ravel()) == [0.5, 10.5]


def test_the_classic_recipe_takes_the_references_steps():
    X, y = friedman(1000)
    ours = KernelRegressor(landmarks=X[:80], **CLASSIC).fit(X, y, X_val=X[:200], y_val=y[:200])
    theirs = reference.fit_kernel(X, y, landmarks=X[:80], X_val=X[:200], **CLASSIC)
    for name in ("damping", "residual"):
        assert_allclose(ours.history_[name], [step[name] for step in theirs.history], rtol=1e-3)
    assert ours.history_["residual"][-1] <= 1e-4
    assert ours.history_["prediction_change"][-1] <= 5e-3
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


def test_the_classic_recipe_places_its_own_landmarks_as_well_as_the_reference():
    (X, y), (X_test, y_test) = friedman(2000), friedman(2000, seed=1)
    ours = KernelRegressor(n_landmarks=200, max_iter=20, **CLASSIC).fit(X, y)
    theirs = reference.fit_kernel(X, y, landmarks=200, max_iter=20, **CLASSIC)
    assert rmse(y_test, ours.predict(X_test)) < 1.05 * rmse(y_test, theirs.predict(X_test))


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_the_sketched_solve_reaches_the_direct_solution_in_few_passes(loss):
    X, y = friedman(30_000, 6)
    settings = {"landmarks": X[:700], "length_scale": "median", "penalty": 1e-6, "loss": loss}
    ours = KernelRegressor(**settings).fit(X, abs(y))
    exact = reference.fit_kernel(X, abs(y), **settings).predict(X[:2000])
    assert ours.solver_ == "sketched"
    assert ours.history_["hessian_products"].mean() <= 6
    assert rmse(exact, ours.predict(X[:2000])) < 4e-3 * y.std()


@pytest.mark.parametrize("tails", ["light", "heavy"])
def test_a_sketched_solve_of_sorted_and_weighted_rows_reaches_the_direct_solution(tails):
    X, y = friedman(16_000, 6)
    rng = np.random.default_rng(0)
    X = X if tails == "light" else X / rng.uniform(0.02, 1, X.shape)
    order, weights = np.argsort(y), rng.exponential(size=len(y))
    settings = {"landmarks": X[:400], "length_scale": "median", "penalty": 1e-6}
    ours = KernelRegressor(**settings).fit(X[order], y[order], weights)
    exact = reference.fit_kernel(X[order], y[order], weights, **settings).predict(X[:2000])
    assert ours.solver_ == "sketched"
    assert rmse(exact, ours.predict(X[:2000])) < 0.02 * rmse(y[:2000], exact)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("apart", [0, 1000])
def test_float32_values_of_a_wide_table_are_off_by_rounding_alone(kernel, apart):
    """Close pairs far from the centre are where an expanded square would lose its digits."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70, 43)) / 6 + apart * rng.choice([-1, 1], (70, 1))
    settings = {"length_scale": 1.3, "standardize": False, "penalty": 0.1, "precision": "float32"}
    model = KernelRegressor(kernel=kernel, landmarks=X[:37], **settings).fit(X, rng.normal(size=70))
    rows = np.vstack([X, np.full(43, 1e30)])
    exact = KERNELS[kernel](rows, X[:37]) @ model.coef_ + model.intercept_
    found = model.predict(rows)
    assert_allclose(found, exact, rtol=0, atol=1e-4 if apart else 1e-6)
    assert [model.model_.predict_one(row) for row in rows] == found.tolist()


def test_the_solver_widens_to_float64_where_float32_would_show():
    X, _, mean = smooth(30_000, 2)
    model = KernelRegressor(landmarks=X[:700], length_scale=3.0, penalty=1e-13).fit(X, mean)
    assert (model.solver_, model.precision_) == ("sketched", "float64")
    assert rmse(mean, model.predict(X)) < 1e-3


def whitened_features(X, landmarks):
    k = KERNELS["matern32"]
    return np.linalg.solve(np.linalg.cholesky(k(landmarks)), k(landmarks, X)).T


FIXED = {"length_scale": 1.3, "penalty": 1e-3, "standardize": False, "tol": 1e-7}


def test_softmax_is_logistic_regression_on_nystroem_features():
    X, y, _ = smooth(400, noise=0.4)
    labels = np.digitize(y, [-0.2, 0.5, 1])
    ours = KernelClassifier(landmarks=X[:30], **FIXED).fit(X, labels)
    features = whitened_features(X, X[:30])
    peer = LogisticRegression(C=1 / (1e-3 * 400), tol=1e-10, max_iter=1000).fit(features, labels)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(features), atol=2e-4)


@pytest.mark.parametrize("name", ["huber", "tweedie", "squared_hinge"])
def test_other_losses_reach_the_minimum_that_bfgs_finds(name):
    X, y, _ = smooth(300, noise=0.4)
    if name == "squared_hinge":
        y, loss = (y > 0.3) * 1.0, _core.Objective.classification(name, 2)
        ours = KernelClassifier(loss=name, landmarks=X[:20], **FIXED).fit(X, y)
    else:
        y, loss = y.clip(0), _core.Objective.regression(name, huber_delta=0.3)
        ours = KernelRegressor(loss=name, huber_delta=0.3, landmarks=X[:20], **FIXED).fit(X, y)
    features = np.column_stack([whitened_features(X, X[:20]), np.ones(300)])
    penalties = np.append(np.full(20, 1e-3), 0)

    def objective(w):
        value = loss.values(y, features @ w).mean() + penalties @ w**2 / 2
        return value, loss.derivatives(y, features @ w)[0][:, 0] @ features / 300 + penalties * w

    best = minimize(objective, np.zeros(21), jac=True, tol=1e-10).x
    assert_allclose(ours.model_.decision_function(X), features @ best, atol=1e-3)


def test_several_outputs_equal_separate_fits_whatever_their_units():
    X, y, mean = smooth()
    Y = np.column_stack([1e6 * y, 1e-6 * mean**2])
    model = KernelRegressor(landmarks=X[:40], **FIXED)
    together = model.fit(X, Y).predict(X)
    for output in range(2):
        assert_allclose(together[:, output], model.fit(X, Y[:, output]).predict(X), rtol=1e-5)


def test_a_whole_weight_equals_repeating_the_row():
    X, y, _ = smooth()
    counts = np.arange(300) % 3
    model = KernelRegressor(landmarks=X[:40], length_scale="median", penalty=1e-4)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X)
    assert_allclose(model.fit(X, y, counts).predict(X), repeated, atol=1e-8)


def test_an_offset_is_the_log_of_exposure():
    X, _, mean = smooth(4000)
    rng = np.random.default_rng(1)
    exposure = rng.uniform(1, 50, 4000)
    model = KernelRegressor(loss="poisson", n_landmarks=60)
    model.fit(X, rng.poisson(exposure * np.exp(mean)), offset=np.log(exposure))
    assert rmse(mean, np.log(model.predict(X, offset=0))) < 0.03
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X)


def test_a_fit_that_runs_out_of_steps_warns_and_says_so():
    X, y, _ = smooth()
    with pytest.warns(ConvergenceWarning, match="max_iter=2") as caught:
        model = KernelRegressor(n_landmarks=30, max_iter=2, **CLASSIC).fit(X, y)
    assert (model.stop_reason_, model.n_iter_) == ("max_iter", 2)
    assert caught[0].filename == __file__


def test_a_last_step_that_meets_both_tolerances_does_not_warn():
    X, y, _ = smooth()
    model = KernelRegressor(n_landmarks=30, penalty=1e-4, max_iter=1, prediction_tol=10).fit(X, y)
    assert model.history_["residual"][-1] <= model.tol
    assert (model.stop_reason_, model.n_iter_) == ("converged", 1)


@pytest.mark.parametrize("features", [1, 2, 8])
@pytest.mark.parametrize("penalty", [1e-8, 1e-10])
def test_curvature_that_the_gram_rounds_away_is_still_found(features, penalty):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, features))
    y = np.sin(2 * X[:, 0]) + X[:, -1] + rng.normal(0, 0.3, 400)
    settings = {"length_scale": 100.0, "standardize": False, "fit_intercept": False}
    model = KernelRegressor(kernel="matern52", landmarks=X[:50], penalty=penalty, **settings)
    K = Matern(100.0, nu=2.5)(X, X[:50])
    root = np.linalg.cholesky(K[:50] + 1e-12 * np.eye(50)).T
    stacked = np.vstack([K, np.sqrt(400 * penalty) * root])
    exact = np.linalg.lstsq(stacked, np.r_[y, np.zeros(50)], rcond=1e-16)[0]
    assert rmse(K @ exact, model.fit(X, y).predict(X)) < 0.02


def test_a_singular_system_gets_recorded_jitter_and_still_interpolates():
    X = np.linspace(0, 1, 100)[:, None]
    y = np.sin(6 * X[:, 0])
    model = KernelRegressor(kernel="rbf", length_scale="median", penalty=1e-12).fit(X, y)
    assert model.history_["jitter"].max() > 0
    assert_allclose(model.predict(X), y, atol=1e-3)
