import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

import condex
from condex import ConditionalDistribution
from samples import REGRESSORS, run_python, shop

LEVELS = np.array([0.05, 0.25, 0.4, 0.6, 0.75, 0.95])
GRID = np.linspace(0.1, 0.9, 9)[:, None]


def quick(**settings):
    return ConditionalDistribution(condex.Regressor(n_landmarks=50, max_trees=200), **settings)


def fit_to(law, rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 1))
    return quick().fit(X, law(X[:, 0]).rvs(random_state=rng))


def heteroscedastic(x):
    return stats.norm(np.sin(3 * x) - 2, 0.1 + x)


def skewed(x):
    return stats.gamma(1 + 4 * x)


@pytest.fixture(scope="module")
def normal_model():
    return fit_to(heteroscedastic)


@pytest.mark.parametrize("law", [heteroscedastic, skewed])
def test_quantiles_cdf_and_moments_of_known_laws(law):
    model, truth = fit_to(law), law(GRID)
    assert np.abs(truth.cdf(model.quantile(GRID, LEVELS)) - LEVELS).mean() < 0.02
    assert np.abs(model.cdf(GRID, truth.ppf(LEVELS)) - LEVELS).mean() < 0.02
    assert_allclose(model.variance(GRID), truth.var().ravel(), rtol=0.25)
    errors = (model.expect(lambda y: y, GRID) - truth.mean().ravel()) / truth.std().ravel()
    assert np.abs(errors).max() < 0.15


def test_two_peaks_whose_weights_change():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 1))
    upper = rng.random(8000) < 0.2 + 0.6 * X[:, 0]
    model = quick().fit(X, np.where(upper, 2.0, -2.0) + rng.normal(0, 0.3, 8000))
    assert_allclose(model.expect(lambda y: y > 0, GRID), 0.2 + 0.6 * GRID[:, 0], atol=0.06)
    assert model.expect(lambda y: np.abs(y) < 1, GRID).mean() < 0.05


def test_one_fit_answers_any_function():
    truth = heteroscedastic(GRID[:, 0])
    # One sample's error is 0.02 to 0.06 by chance alone.
    models = [fit_to(heteroscedastic, seed=seed) for seed in range(3)]
    both = np.mean([m.expect(lambda y: np.c_[np.exp(y), np.cos(y)], GRID) for m in models], axis=0)
    assert_allclose(both[:, 0], np.exp(truth.mean() + truth.var() / 2), rtol=0.12)
    assert_allclose(both[:, 1], np.cos(truth.mean()) * np.exp(-truth.var() / 2), atol=0.04)


def test_quantiles_never_cross_and_invert_the_cdf(normal_model):
    X, levels = np.linspace(-3, 4, 200)[:, None], np.r_[1e-9, np.linspace(0.001, 0.999, 99)]
    quantiles = normal_model.quantile(X, levels)
    assert (np.diff(quantiles) > 0).all()
    assert_allclose(normal_model.cdf(X, quantiles), np.tile(levels, (200, 1)), atol=1e-9)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_cover_new_rows(normal_model, coverage):
    x = np.random.default_rng(1).random((3000, 1))
    covered = np.diff(heteroscedastic(x).cdf(normal_model.interval(x, coverage))).mean()
    calibration_rows = 1200
    assert abs(covered - coverage) < 4 * np.sqrt(coverage * (1 - coverage) / calibration_rows)


def test_counts_are_never_negative():
    rng = np.random.default_rng(0)
    X, exposure = rng.random((2000, 1)), rng.uniform(1, 3, 2000)
    model = ConditionalDistribution(condex.KernelRegressor(loss="poisson", n_landmarks=20))
    model.fit(X, rng.poisson(exposure * X[:, 0]), offset=np.log(exposure))
    assert model.quantile(X, 1e-4, offset=0).min() == 0
    assert not model.cdf(X, -1e-9, offset=0).any()
    chance_of_none = model.cdf(X, 0.5, offset=np.log(exposure))
    assert np.abs(chance_of_none - np.exp(-exposure * X[:, 0])).mean() < 0.03


@pytest.mark.parametrize(
    ("law", "is_logged"),
    [(stats.lognorm(0.4, scale=50), True), (stats.poisson(0.5), True), (stats.norm(50, 9), False)],
)
def test_the_default_mean_has_a_log_link_if_the_target_is_skewed(law, is_logged):
    X, y = GRID.repeat(30, axis=0), law.rvs(270, random_state=0)
    model = ConditionalDistribution().fit(X, y, X_val=X, y_val=np.r_[0, y[1:]])
    means, scores = model.predict(GRID), model.model_.decision_function(GRID)
    assert_allclose(scores, np.log(means) if is_logged else means)


def test_a_validation_set_calibrates_the_intervals():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 1))
    y = rng.normal(0, np.repeat([1, 1.3, 1.3], 1000))
    model = quick().fit(X[:1000], y[:1000], X_val=X[1000:2000], y_val=y[1000:2000])
    low, high = model.interval(X[2000:]).T
    assert 0.87 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.93


def test_a_loaded_model_serves_quantiles_without_scikit_learn(tmp_path):
    frame, y = shop(400)
    model = quick(cv=TimeSeriesSplit(3)).fit(frame, y)
    model.save(tmp_path / "model.cdx")
    code = f"""
        import sys, condex
        model = condex.load({str(tmp_path / "model.cdx")!r})
        print(model.quantile([[0.5, "b"]], 0.9)[0], *model.interval([[0.5, "b"]])[0])
        draws = model.sample([[0.5, "b"]], random_state=0)
        model.log_density([[0.5, "b"]], draws), model.expect(abs, [[0.5, "b"]])
        assert "sklearn" not in sys.modules
    """
    expected = [model.quantile([[0.5, "b"]], 0.9)[0], *model.interval([[0.5, "b"]])[0]]
    assert [float(word) for word in run_python(code).split()] == expected
    assert expected[1] < 5.5 < expected[2]
    assert_array_equal(pickle.loads(pickle.dumps(model)).variance(frame), model.variance(frame))


def test_a_constant_target_has_no_spread():
    X = np.random.default_rng(0).random((100, 2))
    for value in (7.0, -7.5):
        low, high = quick().fit(X, np.full(100, value)).interval(X).T
        assert ((low <= value) & (value <= high) & (high - low < 1e-9)).all()


@pytest.mark.parametrize("unit", [1e-200, 1e90])
@pytest.mark.parametrize("transform", [np.exp, np.sinh])
def test_the_unit_of_y_does_not_matter(unit, transform):
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 1)), transform(rng.normal(size=100))
    model = ConditionalDistribution(condex.KernelRegressor(n_landmarks=5)).fit(X, unit * y)
    assert_allclose(model.expect(lambda y: y, X), model.predict(X), rtol=1e-6)
    assert 0.85 <= covered(model, X, unit * y) <= 0.96


def test_zero_rows(normal_model):
    assert normal_model.interval(GRID[:0]).shape == (0, 2)
    assert normal_model.expect(np.abs, GRID[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.quantile(GRID, 1.0), "q must be"),
        (lambda m: m.quantile(GRID, np.nan), "q must be"),
        (lambda m: m.interval(GRID, 90), "coverage must be"),
        (lambda m: m.cdf(GRID, np.nan), "t contains NaN"),
        (lambda m: m.cdf(GRID, np.ones((2, 2))), "t has shape"),
        (lambda m: m.expect(np.sum, GRID), "a result for each value"),
        (lambda m: quick().fit(GRID, GRID[:, 0]), "needs 40 rows"),
        (lambda m: quick().fit(np.eye(50), np.ones(50), event=np.eye(50)[0]), "two events"),
        (lambda m: m.log_density(GRID, [1, 2]), "y has shape"),
        (lambda m: m.sample(GRID, -1), "size must be"),
        (lambda m: quick().fit(GRID, np.ones((9, 2))), "one output"),
        (lambda m: ConditionalDistribution(Ridge()).fit(GRID, GRID[:, 0]), "condex regressor"),
        (
            lambda m: condex.Regressor().fit(GRID, GRID[:, 0]).model_.quantile(GRID, 0.5),
            "only a mean",
        ),
    ],
)
def test_bad_input_is_refused(normal_model, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(normal_model)


def test_infinity_is_taken_if_the_mean_takes_it():
    frame = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    spoilt = frame.assign(b=np.r_[frame.b[1:], np.inf])
    model = ConditionalDistribution(condex.BoostingRegressor()).fit(spoilt, spoilt.b.clip(0, 1))
    assert np.isfinite(model.interval(spoilt.assign(a=-np.inf))).all()


def covered(model, X, y):
    low, high = model.interval(X).T
    return np.mean((low <= y) & (y <= high))


def test_intervals_cover_on_a_short_wide_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2200, 40))
    y = X[:, :5].sum(axis=1) + rng.normal(size=2200)
    assert 0.84 < covered(quick().fit(X[:200], y[:200]), X[200:], y[200:]) < 0.97


def coverage_of_new_groups(model, count, seed):
    rng = np.random.default_rng(seed)
    groups = np.arange(count + 400).repeat(8)
    frame = pd.DataFrame({"x": rng.normal(size=len(groups)), "id": [f"g{g}" for g in groups]})
    y = frame.x + 2 * rng.normal(size=count + 400)[groups] + rng.normal(0, 0.2, len(groups))
    old = groups < count
    return covered(model.fit(frame[old], y[old], groups=groups[old]), frame[~old], y[~old])


@pytest.mark.filterwarnings("ignore:most rows of column")
@pytest.mark.parametrize("count", [30, 60])
@pytest.mark.parametrize("mean", REGRESSORS)
def test_intervals_cover_new_groups_when_the_group_is_a_column(mean, count):
    # So few groups leave one fit's coverage uncertain by 0.05, so this takes the mean of several.
    model = ConditionalDistribution(REGRESSORS[mean]())
    assert 0.86 < np.mean([coverage_of_new_groups(model, count, seed) for seed in range(8)]) < 0.94


def test_zeros_keep_their_probability_and_positive_targets_never_reach_zero():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 1))
    positive = rng.gamma(1 + X[:, 0])
    assert np.isfinite(quick().fit(X, positive).expect(np.log, GRID)).all()
    # A wiggle in the mean would have to be one in the chance of zero, or in the amounts.
    smooth = ConditionalDistribution(condex.KernelRegressor(n_landmarks=10, length_scale=20.0))
    inflated = smooth.fit(X, positive * (rng.random(1000) < 0.2))
    assert_allclose(inflated.cdf(GRID, 0), 0.8, atol=0.06)
    assert not inflated.quantile(GRID, 0.5).any()


def test_one_outlier_does_not_widen_every_row():
    X = np.random.default_rng(0).random((400, 1))
    y = np.r_[1e5, np.random.default_rng(1).normal(0, 0.1, 399)]
    model = ConditionalDistribution(condex.KernelRegressor(loss="huber", n_landmarks=20)).fit(X, y)
    assert np.median(model.variance(X)) < 0.05


def test_counts_put_their_probability_on_whole_numbers():
    rng = np.random.default_rng(0)
    X, values = rng.random((4000, 1)), np.array([0, 1, 1.9, 2, 4])
    model = ConditionalDistribution(condex.KernelRegressor(n_landmarks=20))
    model.fit(X, rng.poisson(2, 4000))
    # Kolmogorov's distance between a sample and its own law is under this 19 times in 20.
    error = 1.36 / np.sqrt(4000)
    assert_allclose(model.cdf(X, values).mean(axis=0), stats.poisson(2).cdf(values), atol=error)
    assert_allclose(model.expect(lambda y: y == 1, X).mean(), stats.poisson(2).pmf(1), atol=error)


@pytest.mark.parametrize("sign", [1, -1])
def test_counts_that_start_at_one_never_reach_zero(sign):
    rng = np.random.default_rng(0)
    X = rng.random((600, 1))
    model = quick().fit(X, sign * (1 + rng.poisson(3 * X[:, 0])))
    assert not model.expect(lambda y: y == 0, X).any()
    assert_array_equal(model.cdf(X, 0), model.cdf(X, -1))
    mean, square = model.expect(lambda y: np.c_[y, y**2], X).T
    assert_allclose(model.variance(X), square - mean**2, atol=1e-9)


def test_a_failed_fit_to_counts_leaves_the_earlier_distribution():
    X, y = shop(300)
    model = ConditionalDistribution(condex.BoostingRegressor(n_estimators=5)).fit(X, y)
    expected = model.cdf(X, np.median(y))
    model.set_params(cv=[(np.arange(298), np.arange(298, 300))])
    with pytest.raises(ValueError, match="hold out at least"):
        model.fit(X, np.round(y))
    assert_array_equal(model.cdf(X, np.median(y)), expected)


def test_an_offset_may_name_a_column_of_a_dataset():
    X, y = shop(300)
    base = np.arange(300.0)
    table = ds.dataset(pa.Table.from_pandas(X.assign(base=base)))
    mean = condex.BoostingRegressor(n_estimators=5)
    model = ConditionalDistribution(mean).fit(X, y + base, offset=base)
    assert_array_equal(model.interval(table, offset="base"), model.interval(X, offset=base))
    *_, last = mean.fit(X, y, offset=base).staged_predict(table, offset="base")
    assert_allclose(last, mean.predict(X, offset=base))
