import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from condex import KernelClassifier, KernelRegressor, Regressor, _core
from platforms import needs_memory_cap
from samples import run_python, smooth

# scikit-learn expects the same failures of KMeans and of its estimators with built-in validation.
# With given landmarks and penalty the equivalence holds, which test_solver.py checks.
REPEATED_ROWS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    "sample_weight is not equivalent to removing or repeating samples, which are drawn at random",
)


@parametrize_with_checks(
    [KernelRegressor(n_landmarks=50), KernelClassifier(n_landmarks=50)],
    expected_failed_checks=lambda estimator: REPEATED_ROWS,
    xfail_strict=False,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_finds_the_sensible_penalty():
    X, y, _ = smooth()
    pipeline = make_pipeline(MinMaxScaler(), KernelRegressor(n_landmarks=30, length_scale="median"))
    search = GridSearchCV(pipeline, {"kernelregressor__penalty": [10.0, 1e-4]}, cv=3).fit(X, y)
    assert search.best_params_ == {"kernelregressor__penalty": 1e-4}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    "parameters",
    [
        {"kernel": "cubic"},
        {"n_landmarks": 0},
        {"n_landmarks": 2.5},
        {"landmarks": "random"},
        {"landmarks": np.ones((4, 7))},
        {"landmarks": np.ones((0, 3))},
        {"length_scale": -1},
        {"length_scale": [1, 2]},
        {"length_scale": "mean"},
        {"penalty": -1},
        {"penalty": np.nan},
        {"loss": "mse"},
        {"quantile": 1},
        {"huber_delta": 0},
        {"tweedie_power": 3},
        {"damping": None},
        {"max_iter": 0},
        {"precision": "half"},
        {"n_jobs": 0},
        {"categorical_features": [9]},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    X, y, _ = smooth(30)
    with pytest.raises(ValueError, match=next(iter(parameters))):
        KernelRegressor(**parameters).fit(X, y)


def test_only_a_verbose_fit_shows_progress(capsys):
    X, y, _ = smooth()
    KernelRegressor(n_landmarks=20).fit(X, y)
    assert capsys.readouterr() == ("", "")
    KernelRegressor(n_landmarks=20, verbose=True).fit(X, y)
    assert "Newton steps: 100%" in capsys.readouterr().err


def test_infinity_is_refused_by_column_unless_it_is_clamped():
    X, y, _ = smooth(30)
    bad = X.copy()
    bad[3, 1] = np.inf
    with pytest.raises(ValueError, match="column 1 contains infinity"):
        KernelRegressor(length_scale=1.0).fit(bad, y)
    with pytest.raises(ValueError, match="column 1 contains infinity"):
        KernelRegressor().partial_fit(bad, y)
    with pytest.raises(ValueError, match="column 1 contains infinity"):
        KernelRegressor(length_scale=1.0).fit(X, y).predict(bad)
    clamped = KernelRegressor().fit(X, y)
    np.testing.assert_allclose(clamped.predict(bad), clamped.predict(np.minimum(bad, 1e9)))


@pytest.mark.parametrize("make", [KernelRegressor, Regressor])
def test_infinity_in_training_is_a_value_beyond_the_others(make):
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[:20, 1], X[20:40, 1], X[:, 2] = np.inf, -np.inf, np.inf
    y = X[:, 0] + np.tanh(X[:, 1])
    np.testing.assert_allclose(make().fit(X, y).predict(X[:40]), y[:40], atol=0.2)


def test_a_missing_number_first_met_at_predict_is_the_training_mean():
    X, y, _ = smooth()
    model = KernelRegressor(n_landmarks=30).fit(X + 5, y)
    filled = model.predict([[X[:, 0].mean() + 5, 5, 5]])
    np.testing.assert_allclose(model.predict([[np.nan, 5, 5]]), filled)


@needs_memory_cap
def test_too_many_landmarks_are_refused_at_once_under_a_memory_cap():
    code = """
        import resource, numpy as np, condex
        model, X = condex.KernelRegressor(n_landmarks=200_000), np.arange(300_000.0)[:, None]
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))
        try:
            model.fit(X, X[:, 0])
        except MemoryError as error:
            print(error)
    """
    assert "GB, and this process may use 4.0 GB; lower n_landmarks" in run_python(code, timeout=30)


def test_every_instruction_set_gives_the_same_predictions():
    code = """
        import os; os.environ["CONDEX_ISA"] = {!r}
        import condex, condex.bench
        X, y = condex.bench.friedman(12_000, 7)
        model = condex.KernelRegressor(landmarks=X[:701], length_scale="median", penalty=1e-5)
        print(*model.set_params(tol=1e-6).fit(X, y).predict(X[:9]))
    """
    sets = _core.supported_instruction_sets()
    results = np.array([run_python(code.format(name)).split() for name in sets], float)
    np.testing.assert_allclose(results, results[[0] * len(sets)], atol=5e-3)
    assert results.shape == (len(sets), 9)
