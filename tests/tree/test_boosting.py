"""Whole fits: stopping, continuing, storage formats, threads and parameters."""

import threading
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from boosting_helpers import classifier, coarse_problem, mixed_frame, regressor
from condex import BoostingClassifier, BoostingRegressor
from condex.bench import friedman, rmse
from platforms import press_ctrl_c


def expected_failures(estimator):
    if isinstance(estimator, BoostingRegressor):
        return {}
    reason = "a weight is no repeat count: leaves, subsamples and held-out rows count rows"
    forms = ("dense", "sparse")
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in forms}


@parametrize_with_checks(
    [BoostingRegressor(), BoostingClassifier()], expected_failed_checks=expected_failures
)
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", ["squared_error", "quantile", "huber", "log_loss"])
def test_threads_never_change_the_model(loss):
    frame, y = mixed_frame(25_000)
    make, y = (classifier, np.digitize(y, [0, 1])) if loss == "log_loss" else (regressor, y)
    settings = {"n_estimators": 4, "subsample": 0.7, "max_features": 0.7, "early_stopping": True}
    fits = [make(loss=loss, n_jobs=jobs, **settings).fit(frame, y) for jobs in (1, 2, 3, 7)]
    assert len({(f.model_.to_bytes(), f.history_["held_out_loss"].tobytes()) for f in fits}) == 1


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_bins_that_outgrow_the_cache_give_the_model_of_those_that_do_not(loss):
    """One thread has them all, and so lays them out in wider panels than four do."""
    X, y = friedman(32_000, 150)
    X[:, 50::3] = X[:, 50::3] > 0.5
    fits = [regressor(loss=loss, n_estimators=2, n_jobs=jobs).fit(X, y**2) for jobs in (1, 4)]
    assert fits[0].model_.to_bytes() == fits[1].model_.to_bytes()


@pytest.mark.parametrize("binary", [True, False])
def test_every_storage_of_a_sparse_matrix_gives_one_model(binary):
    rng = np.random.default_rng(0)
    X = (rng.random((3000, 150)) < np.linspace(0.5, 0.01, 150)).astype(float)
    if not binary:
        X *= np.where(rng.random(X.shape) < 0.05, np.nan, rng.standard_normal(X.shape))
    y = np.nan_to_num(X) @ np.linspace(0, 3, 150)
    with_zeros = scipy.sparse.csr_array(np.ones_like(X))
    with_zeros.data[:] = X.ravel()
    forms = [X, scipy.sparse.csr_array(X), scipy.sparse.csc_matrix(X), with_zeros]
    fits = [regressor(subsample=0.8, n_jobs=j + 1).fit(form, y) for j, form in enumerate(forms)]
    assert len({fit.model_.to_bytes() for fit in fits}) == 1
    # Shifted off zero, no column is stored sparsely. Splits that tie may fall either way.
    shifted = regressor(subsample=0.8).fit(X + 8, y)
    assert rmse(y, shifted.predict(X + 8)) == pytest.approx(rmse(y, fits[0].predict(X)), rel=0.01)
    loss = fits[0].history_["training_loss"][-1]
    assert loss == pytest.approx(rmse(y, fits[0].predict(forms[1])) ** 2 / 2)


def test_a_matrix_too_large_to_densify_is_learnt():
    rows, width = 100_000, 300_000
    rng = np.random.default_rng(0)
    columns = np.where(rng.random(rows) < 0.3, 7, rng.integers(width, size=rows))
    X = scipy.sparse.csr_array((np.ones(rows), columns, np.arange(rows + 1)), (rows, width))
    y = (columns == 7) * 1.0
    assert rmse(y, regressor(n_estimators=2, learning_rate=1).fit(X, y).predict(X)) < 1e-3


def test_thousands_of_levels_are_learnt_and_identifiers_do_not_leak():
    rng = np.random.default_rng(0)
    codes = rng.integers(5000, size=50_000)
    signal_ = rng.standard_normal(5000)[codes]
    y = signal_ + 0.5 * rng.standard_normal(len(codes))
    frame = pd.DataFrame({"level": codes.astype(str), "id": np.arange(len(codes)).astype(str)})
    model = regressor(categorical_features=["id"]).fit(frame[:40_000], y[:40_000])
    assert rmse(signal_[40_000:], model.predict(frame[40_000:])) < 0.25
    assert model.feature_importances_[1] < 0.01
    unseen, missing = model.predict(pd.DataFrame({"level": ["new", None], "id": ["0", "0"]}))
    assert unseen == missing == pytest.approx(y.mean(), abs=0.15)


def test_a_validation_set_picks_the_best_round_and_is_not_trained_on():
    X, y = friedman(400)
    X_val, y_val = friedman(400, seed=1)
    stopped = regressor(n_estimators=1000).fit(X, y, X_val=X_val, y_val=y_val)
    history = stopped.history_["held_out_loss"]
    assert stopped.n_estimators_ == history.argmin() < len(history) < 1000
    assert history.min() == pytest.approx(rmse(y_val, stopped.predict(X_val)) ** 2 / 2)
    fixed = regressor(n_estimators=stopped.n_estimators_).fit(X, y)
    assert stopped.model_.to_bytes() == fixed.model_.to_bytes()


def test_a_bootstrap_split_is_a_set_of_rows_and_then_all_rows_are_used():
    X, y = friedman(400)
    drawn = np.random.default_rng(0).integers(400, size=400)
    seen = np.isin(np.arange(400), drawn)
    model = regressor(n_estimators="auto", cv=[(drawn, np.flatnonzero(~seen))]).fit(X, y)
    by_hand = regressor(n_estimators="auto").fit(X[seen], y[seen], X_val=X[~seen], y_val=y[~seen])
    np.testing.assert_array_equal(
        model.history_["held_out_loss"], by_hand.history_["held_out_loss"]
    )
    refit = regressor(n_estimators=model.n_estimators_).fit(X, y)
    assert model.model_.to_bytes() == refit.model_.to_bytes()


def test_a_splitters_last_split_stops_the_fit_and_then_all_rows_are_used():
    X, y = friedman(400)
    model = regressor(n_estimators="auto", cv=TimeSeriesSplit(3)).fit(X, y)
    by_hand = regressor(n_estimators="auto").fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    np.testing.assert_array_equal(
        model.history_["held_out_loss"], by_hand.history_["held_out_loss"]
    )
    refit = regressor(n_estimators=model.n_estimators_).fit(X, y)
    assert model.model_.to_bytes() == refit.model_.to_bytes()


def test_defaults_learn_a_signal_and_leave_noise_alone():
    X, y = friedman(2000)
    X_test, y_test = friedman(2000, seed=1)
    assert rmse(y_test, BoostingRegressor().fit(X, y).predict(X_test)) < 1.4
    noise = np.random.default_rng(5).standard_normal(2000)
    assert BoostingRegressor().fit(X, noise).predict(X_test).std() < 0.15


def test_a_warm_start_continues_exactly():
    X, y = coarse_problem()
    settings = {"subsample": 0.7, "max_features": 0.7}
    whole = regressor(**settings).fit(X, y)
    parts = regressor(n_estimators=8, warm_start=True, **settings).fit(X, y)
    parts.set_params(n_estimators=20).fit(X, y)
    assert parts.model_.to_bytes() == whole.model_.to_bytes()
    np.testing.assert_array_equal(parts.history_["training_loss"], whole.history_["training_loss"])
    np.testing.assert_allclose(parts.feature_importances_, whole.feature_importances_)


def test_a_warm_start_on_new_rows_keeps_the_earlier_rounds():
    (frame, y), (later, later_y) = mixed_frame(), mixed_frame(seed=1)
    model = regressor(warm_start=True).fit(frame, y)
    before = model.predict(later)
    model.set_params(n_estimators=40).fit(later[later.columns[::-1]], later_y)
    np.testing.assert_array_equal(list(model.staged_predict(later))[19], before)
    assert rmse(later_y, model.predict(later)) < 0.9 * rmse(later_y, before)


def test_a_warm_start_refuses_another_problem():
    X, y = coarse_problem()
    model = classifier(warm_start=True).fit(X, y > 0)
    with pytest.raises(ValueError, match="classes"):
        model.fit(X, np.where(y > 0, "yes", "no"))
    with pytest.raises(ValueError, match="at least the 20 rounds"):
        model.set_params(n_estimators=5).fit(X, y > 0)


def test_stages_are_the_predictions_of_shorter_fits():
    frame, score = mixed_frame()
    y = np.array(["a", "b", "c"])[np.digitize(score, [0, 1])]
    longer, shorter = (classifier(n_estimators=n).fit(frame, y) for n in (6, 4))
    stages = list(longer.staged_predict_proba(frame))
    assert len(stages) == 6
    np.testing.assert_array_equal(stages[3], shorter.predict_proba(frame))
    np.testing.assert_array_equal(list(longer.staged_predict(frame))[3], shorter.predict(frame))


def test_importances_are_shares_of_the_variance_explained():
    X = np.indices((2, 2, 50)).reshape(3, -1).T
    model = regressor(n_estimators=1, learning_rate=1).fit(X, 3.0 * X[:, 0] + X[:, 1])
    np.testing.assert_allclose(model.feature_importances_, [0.9, 0.1, 0], atol=1e-5)


def test_the_progress_bar_counts_rounds(capsys):
    regressor(verbose=True).fit(*coarse_problem())
    assert "20/20" in capsys.readouterr().err


def test_an_interrupt_ends_a_long_fit_and_the_estimator_fits_again():
    X, y = friedman(50_000)
    model = regressor(n_estimators=10**6)
    threading.Timer(0.2, press_ctrl_c).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert time.monotonic() - start < 1.2
    assert model.set_params(n_estimators=2).fit(X, y).n_estimators_ == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("learning_rate", -1),
        ("max_leaf_nodes", 1),
        ("max_depth", 0),
        ("min_samples_leaf", 0.5),
        ("max_bins", 256),
        ("l2_regularization", np.nan),
        ("subsample", 0),
        ("max_features", 2),
        ("early_stopping", "yes"),
        ("monotonic_cst", [1, 0]),
        ("monotonic_cst", {"x0": 2}),
        ("monotonic_cst", {"absent": 1}),
        ("monotonic_cst", {"c6": 1}),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        regressor(**{name: value}).fit(*mixed_frame(200))
