import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import condex
from condex import Classifier, Regressor
from condex._fit.learner import Problem
from condex._fit.resampling import Resampling
from condex._fit.steps import Steps
from condex.bench import friedman, rmse
from samples import head_of, sample_of, shop, smooth

REPEATED_ROWS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    "sample_weight is not equivalent to removing or repeating samples, which are drawn at random",
)


@parametrize_with_checks(
    [Regressor(n_landmarks=20, max_trees=60), Classifier(n_landmarks=20, max_trees=60)],
    expected_failed_checks=lambda estimator: REPEATED_ROWS,
    xfail_strict=False,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def jump(wave, seed=0):
    rng = np.random.default_rng(seed)
    x, grid = rng.uniform(60, 110, 20_000), np.linspace(60, 110, 5001)
    mean, truth = (np.where(v < 85, 0.02, 0.87) + wave * np.sin(v / 3) for v in (x, grid))
    return x[:, None], mean + rng.normal(0, 0.05, 20_000), grid[:, None], truth


def test_a_jump_is_sharp():
    X, y, grid, truth = jump(wave=0)
    errors = np.abs(Regressor().fit(X, y).predict(grid) - truth)
    assert errors[np.abs(grid[:, 0] - 85) >= 0.5].max() <= 0.04


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_on_a_wave_beats_either_learner_alone(seed):
    X, y, grid, truth = jump(wave=0.3, seed=seed)
    blend, *alone = (
        rmse(truth, model.fit(X, y).predict(grid))
        for model in (Regressor(), condex.KernelRegressor(), condex.BoostingRegressor())
    )
    assert blend < min(alone)


def steps_of(X, y):
    sample = sample_of(X, y)
    steps = Steps().fit(sample, Problem(head_of(sample), Resampling(0), jobs=1)).model
    return condex.Model(steps) if steps.describe_terms() else None


def test_steps_are_placed_between_neighbouring_rows():
    rng = np.random.default_rng(0)
    X = rng.random((5000, 2))
    jumps = 2.0 * (X[:, 1] > 0.3) - 1.0 * (X[:, 1] > 0.8)
    y = jumps + 0.1 * np.sin(5 * X).sum(axis=1) + rng.normal(0, 0.05, 5000)
    X[::50, 0] = np.nan
    assert np.ptp(steps_of(X, y).predict(X) - jumps) < 0.06


def test_slopes_outliers_ties_and_other_causes_are_not_steps():
    rng = np.random.default_rng(0)
    x, noise = np.linspace(0, 1, 4000)[:, None], rng.normal(0, 0.01, 4000)
    on = x[:, 0] > 0.5
    assert steps_of(x, np.sin(200 * x[:, 0])) is None
    assert steps_of(x, rng.standard_cauchy(4000)) is None
    assert steps_of(x, np.zeros(4000)) is None
    assert steps_of(x.round(1), on + noise) is None
    assert steps_of(np.column_stack([x, on]), on + noise) is None
    assert steps_of(x, on + noise) is not None


@pytest.mark.parametrize("holding_out", ["at random", "cv", "X_val"])
def test_steps_combine_with_offsets_and_any_way_of_holding_out(holding_out):
    rng = np.random.default_rng(0)
    X, offset = rng.random((3000, 1)), rng.normal(size=3000)
    mean = np.sin(4 * X[:, 0]) + (X[:, 0] > 0.6)
    y = mean + offset + rng.normal(0, 0.05, 3000)
    given = {"X_val": X[2000:], "y_val": y[2000:], "offset_val": offset[2000:]}
    model = Regressor(n_landmarks=40, cv=3 if holding_out == "cv" else None)
    model.fit(X[:2000], y[:2000], offset=offset[:2000], **given if holding_out == "X_val" else {})
    errors = (model.predict(X, offset=0) - mean)[np.abs(X[:, 0] - 0.6) > 0.002]
    assert np.abs(errors).max() < 0.1


def test_smooth_data_goes_to_the_kernel_and_the_blend_serves_like_any_model(tmp_path):
    (X, y), (X_test, y_test) = friedman(1500), friedman(2000, seed=1)
    model = Regressor(n_landmarks=200).fit(X, y)
    assert model.components_["trees"].weight < 0.3
    assert_allclose(sum(component.weight for component in model.components_.values()), 1)
    assert rmse(y_test, model.predict(X_test)) < 1.1
    model.save(tmp_path / "blend.cdx")
    served = condex.load(tmp_path / "blend.cdx")
    assert_array_equal([served.predict_one(row) for row in X_test[:20]], model.predict(X_test[:20]))


def test_a_kernel_that_is_clearly_losing_is_dropped():
    X = np.random.default_rng(0).integers(0, 30, (6000, 8)).astype(float)
    model = Regressor().fit(X, (X % 2).sum(axis=1))
    assert not any("kernel" in name for name in model.components_)


def test_monotone_constraints_hold():
    X, y, _ = smooth(600, 2, noise=0.3)
    model = Regressor(monotonic_cst=[1, 0]).fit(X, y)
    line = np.column_stack([np.linspace(-2, 2, 500), np.zeros(500)])
    assert np.diff(model.predict(line)).min() >= 0
    assert not any("kernel" in name for name in model.components_)


def test_caps_bound_the_size_of_the_model():
    X, y = friedman(1000)
    small = Regressor(max_trees=10, n_landmarks=10).fit(X, y)
    assert len(small.model_.to_bytes()) < 30_000
    assert set(Regressor(max_trees=0, n_landmarks=50).fit(X, y).components_) <= {
        "kernel",
        "constant",
    }
    with pytest.raises(ValueError, match="max_trees=0"):
        Regressor(max_trees=0, n_landmarks=0).fit(X, y)


def test_time_ordered_splits_keep_a_drift_from_being_memorized():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(2500.0), rng.uniform(-1, 1, 2500)])
    wander = np.convolve(rng.normal(size=2529), np.ones(30), "valid") / 15
    y = np.sin(3 * X[:, 1]) + wander + rng.normal(0, 0.05, 2500)
    model = Regressor(cv=TimeSeriesSplit(3), n_landmarks=400).fit(X[:2000], y[:2000])
    assert rmse(np.sin(3 * X[2000:, 1]), model.predict(X[2000:])) < 0.25


def test_a_blend_extrapolates_in_time_by_a_trend():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.linspace(0, 1, 600), rng.uniform(-1, 1, 600)])
    y = 2 * X[:, 0] + np.sin(3 * X[:, 1]) + rng.normal(0, 0.05, 600)
    settings = {"cv": TimeSeriesSplit(3), "n_landmarks": 50}
    blend, kernel = Regressor(**settings).fit(X, y), condex.KernelRegressor(**settings).fit(X, y)
    assert_allclose(blend.predict([[1.1, 0], [1.5, 0], [9, 0]]), [2.2, 3, 18], rtol=0.02)
    assert max(rmse(y, blend.predict(X)), rmse(y, kernel.predict(X))) < 0.2


def test_validation_rows_only_judge():
    frame, y = shop(600)
    model = Regressor(n_landmarks=40).fit(frame[:400], y[:400], X_val=frame[400:], y_val=y[400:])
    best = min(component.held_out_loss for component in model.components_.values())
    assert rmse(y[400:], model.predict(frame[400:])) ** 2 / 2 <= 1.02 * best


def test_counts_with_exposure():
    X, _, mean = smooth(3000)
    rng = np.random.default_rng(1)
    exposure = rng.uniform(1, 50, 3000)
    model = Regressor(loss="poisson", n_landmarks=60)
    model.fit(X, rng.poisson(exposure * np.exp(mean)), offset=np.log(exposure))
    assert rmse(mean, np.log(model.predict(X, offset=0))) < 0.04


def test_probabilities_approach_the_true_ones():
    X, _, mean = smooth(4000)
    chance = 1 / (1 + np.exp(-2 * mean - 2 * (X[:, 1] > 0.5)))
    labels = np.random.default_rng(1).random(4000) < chance
    fitted = Classifier(n_landmarks=100).fit(X[:2000], labels[:2000]).predict_proba(X[2000:])
    assert log_loss(labels[2000:], fitted) < 1.04 * log_loss(labels[2000:], chance[2000:])


def test_held_out_losses_are_honest_on_pure_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 40)), rng.normal(size=200)
    losses = [c.held_out_loss for c in Regressor(n_landmarks=30).fit(X, y).components_.values()]
    assert min(losses) > 0.9 * y.var() / 2


def test_counts_that_start_late_or_occur_once():
    X = smooth(200)[0]
    late, once = (np.arange(200) > 120) * 1.0, (np.arange(200) == 7) * 1.0
    for y, cv in ((late, TimeSeriesSplit(3)), (once, None)):
        predictions = Regressor(loss="poisson", cv=cv, n_landmarks=20).fit(X, y).predict(X)
        assert predictions.mean() == pytest.approx(y.mean(), rel=1e-5)
