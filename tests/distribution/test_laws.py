"""Fits to samples of known laws: claims, counts, shares and lifetimes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import condex
from condex import ConditionalDistribution

GRID = np.linspace(0.15, 0.85, 5)[:, None]
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def smooth(loss="squared_error", **settings):
    mean = condex.KernelRegressor(loss=loss, n_landmarks=8, length_scale=20.0)
    return ConditionalDistribution(mean, **settings)


def uniform(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.random((rows, 1))


def test_a_lognormal_keeps_its_tail():
    def law(x):
        return stats.lognorm(1.2, scale=np.exp(2 * x))

    rng, X = uniform(3000)
    model, truth = smooth("gamma").fit(X, law(X[:, 0]).rvs(random_state=rng)), law(GRID)
    levels = [0.01, 0.5, 0.99, 0.999]
    assert_allclose(model.quantile(GRID, levels), truth.ppf(levels), rtol=0.25)
    values = truth.ppf(LEVELS)
    assert np.abs(model.log_density(GRID, values) - truth.logpdf(values)).mean() < 0.06


@pytest.mark.parametrize("mean", [None, condex.BoostingRegressor()], ids=["default", "squared"])
def test_twenty_claims_in_three_thousand_rows_keep_their_tail(mean):
    chances = []
    for seed in range(4):
        rng, X = uniform(3000, seed)
        y = np.zeros(3000)
        y[rng.choice(3000, 20, replace=False)] = rng.lognormal(6.5, 1, 20)
        model = ConditionalDistribution(mean).fit(X, y)
        assert_allclose(model.expect(lambda y: y, X[:300]), model.predict(X[:300]), rtol=0.03)
        excess = model.expect(lambda y: np.maximum(y - 500, 0), X[:300]).mean()
        seen = np.maximum(y - 500, 0)
        assert abs(excess - seen.mean()) < stats.sem(seen)
        chances.append(1 - model.cdf(X, 0).mean())
    assert_allclose(np.mean(chances), 20 / 3000, rtol=0.1)


def compound_cdf(t, arrivals, shape, scale):
    """Of a Poisson number of gamma claims."""
    counts = np.arange(1, 60)
    sums = stats.gamma.cdf(t, shape * counts, scale=scale)
    return np.exp(-arrivals) + stats.poisson.pmf(counts, arrivals[:, None]) @ sums


@pytest.mark.parametrize("loss", ["tweedie", "squared_error"])
def test_claims_follow_an_exposure_far_below_those_of_training(loss):
    rng, X = uniform(4000)
    years = rng.uniform(3, 5, 4000)
    y = rng.gamma(2 * rng.poisson((0.2 + 0.4 * X[:, 0]) * years), 125)
    model = smooth(loss, exposure=1).fit(np.c_[X, years], y)
    for exposure in (1 / 12, 4):
        rows, arrivals = np.c_[GRID, [exposure] * 5], (0.2 + 0.4 * GRID[:, 0]) * exposure
        assert_allclose(model.expect(lambda y: y, rows), model.predict(rows), rtol=1e-6)
        assert_allclose(model.predict(rows), 250 * arrivals, rtol=0.1)
        for t in (0, 200, 500):
            beyond = 1 - compound_cdf(t, arrivals, 2, 125)
            assert_allclose(1 - model.cdf(rows, t), beyond, rtol=0.25 if t else 0.1)
    assert not model.quantile([[0.5, 0]], 0.999).any()


def test_the_chance_of_a_claim_and_its_size_may_follow_different_columns():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2))
    chance = 0.1 + 0.6 * X[:, 0]
    y = (rng.random(4000) < chance) * rng.gamma(4, 1 + 5 * X[:, 1])
    model = smooth("tweedie").fit(X, y)
    assert np.abs(1 - model.cdf(X, 0) - chance).mean() < 0.04


@pytest.mark.parametrize(
    "law",
    [stats.poisson(2), stats.poisson(0.1), stats.nbinom(1.5, 0.2), stats.binom(5, 0.4)],
    ids=["poisson", "rare", "negative binomial", "binomial"],
)
def test_a_count_with_a_constant_mean_is_right_to_within_sampling_error(law):
    rng, X = uniform(3000)
    y, values = law.rvs(3000, random_state=rng), np.arange(0, 20, 0.5)
    model = smooth().fit(X, y)
    errors = model.cdf(X[:200], values).mean(axis=0) - stats.ecdf(y).cdf.evaluate(values)
    # The median of Kolmogorov's distance, between a sample and its own law.
    assert np.abs(errors).max() < 0.83 / np.sqrt(3000)
    assert (model.quantile(GRID, LEVELS) % 1 == 0).all()


def test_negative_binomial_counts_with_an_offset():
    def law(x, exposure):
        return stats.nbinom(2, 2 / (2 + exposure * np.exp(3 * x - 1)))

    rng, X = uniform(3000)
    exposure = rng.uniform(0.5, 2, 3000)
    y = law(X[:, 0], exposure).rvs(random_state=rng)
    model, values = smooth("poisson").fit(X, y, offset=np.log(exposure)), np.arange(15)
    for asked in (0.1, 1):
        found = model.cdf(GRID, values, offset=np.log(asked))
        assert_allclose(found, law(GRID, asked).cdf(values), atol=0.04)


def test_shares_stay_between_their_bounds():
    def law(x):
        return stats.beta(0.7 + 5 * x, 2)

    rng, X = uniform(3000)
    model = smooth().fit(X, law(X[:, 0]).rvs(random_state=rng))
    assert np.abs(law(GRID).cdf(model.quantile(GRID, LEVELS)) - LEVELS).mean() < 0.015
    assert_allclose(model.cdf(GRID, [0, 1]), [[0, 1]] * 5)


def test_shares_may_have_masses_at_both_bounds():
    rng, X = uniform(3000)
    model = smooth().fit(X, rng.normal(X[:, 0], 0.4).clip(0, 1))
    ends = np.exp(model.log_density(GRID, [[0, 1]]))
    assert_allclose(ends, stats.norm.cdf(np.c_[-GRID, GRID - 1] / 0.4), atol=0.035)


def test_an_offset_leaves_no_bound_behind():
    rng, X = uniform(1000)
    model = smooth().fit(X, rng.normal(1000, 1, 1000), offset=1000)
    assert_allclose(model.interval(GRID, offset=0), [[-1.645, 1.645]] * 5, atol=0.25)


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_nearly_exact_target_has_a_density_no_worse_than_a_normal(noise):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 2))
    y = np.sin(3 * X[:, 0]) * np.abs(X[:, 1]) + noise * rng.normal(size=3000)
    model = ConditionalDistribution(condex.KernelRegressor(n_landmarks=100)).fit(X[:600], y[:600])
    errors = y[600:] - model.predict(X[600:])
    found = model.log_density(X[600:], y[600:])
    assert np.isfinite(found).all()
    assert found.mean() > stats.norm.logpdf(errors, 0, errors.std()).mean()


def weibull(x):
    return stats.weibull_min(1.5, scale=10 * np.exp(1.5 * x))


@pytest.fixture(scope="module")
def lifetimes():
    rng, X = uniform(10_000)
    lives, ends = weibull(X[:, 0]).rvs(random_state=rng), rng.uniform(0, 50, len(X))
    return X, np.minimum(lives, ends), lives <= ends


def test_censored_weibull_lifetimes(lifetimes):
    X, y, event = lifetimes
    model, truth = smooth().fit(X, y, event=event), weibull(GRID)
    assert event.mean() < 0.65
    times = [2, 5, 10, 20, 35]
    assert np.abs(model.cdf(GRID, times) - truth.cdf(times)).mean() < 0.025
    assert_allclose(model.quantile(GRID, [0.5]), truth.median(), rtol=0.12)
    restricted = [weibull(x).expect(lambda y: min(y, 30)) for x in GRID[:, 0]]
    assert_allclose(model.expect(lambda y: np.minimum(y, 30), GRID), restricted, rtol=0.07)
    assert_allclose(model.predict(GRID), truth.mean().ravel(), rtol=0.12)
    assert_allclose(model.expect(lambda y: y, GRID), model.predict(GRID), rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_survival_levels_off_where_most_rows_are_cured(seed):
    def ever(x):
        return 0.05 + 0.5 * x**2

    rng, X = uniform(4000, seed)
    lives = np.where(rng.random(4000) < ever(X[:, 0]), rng.lognormal(0, 0.7, 4000), np.inf)
    ends, times = rng.uniform(0, 20, 4000), np.array([0.5, 1, 3, 15])
    model = smooth().fit(X, np.minimum(lives, ends), event=lives <= ends)
    assert np.abs(model.cdf(GRID, times) - ever(GRID) * stats.lognorm(0.7).cdf(times)).mean() < 0.02
    assert (np.diff(model.predict(GRID)) < 0).all()


def test_an_offset_stretches_censored_lifetimes(lifetimes):
    X, y, event = (values[:3000] for values in lifetimes)
    offset = np.random.default_rng(1).normal(2, 1, 3000)
    y, times = y * np.exp(offset), np.array([2, 5, 10, 20, 35])
    held_out = {"X_val": X[:500], "y_val": y[:500], "event_val": event[:500]}
    model = smooth().fit(X, y, event=event, offset=offset, offset_val=offset[:500], **held_out)
    for asked in (1, 3):
        found = model.cdf(GRID, times * np.exp(asked), offset=asked)
        assert np.abs(found - weibull(GRID).cdf(times)).mean() < 0.025
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(GRID)


def test_sales_that_stock_cuts_short_give_the_demand_for_any_opening_hours():
    def law(x, hours):
        return stats.nbinom(3, 3 / (3 + hours * np.exp(1.5 * x)))

    rng, X = uniform(4000)
    hours = np.r_[0, rng.uniform(1, 10, 3999)]
    demand, stock = law(X[:, 0], hours).rvs(random_state=rng), rng.integers(5, 40, 4000)
    model = smooth(exposure=1).fit(np.c_[X, hours], demand.clip(0, stock), event=demand <= stock)
    for asked in (2, 8):
        rows, truth, values = np.c_[GRID, [asked] * 5], law(GRID, asked), np.arange(30)
        assert_allclose(model.predict(rows), truth.mean().ravel(), rtol=0.1)
        assert_allclose(model.cdf(rows, values), truth.cdf(values), atol=0.05)


def test_censored_rows_calibrate_as_a_validation_set(lifetimes):
    X, y, event = lifetimes
    held_out = {"X_val": X[1500:], "y_val": y[1500:], "event_val": event[1500:]}
    model = smooth().fit(X[:1500], y[:1500], event=pd.Series(event[:1500]), **held_out)
    assert abs(np.diff(weibull(GRID).cdf(model.interval(GRID))).mean() - 0.9) < 0.04


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"event": np.zeros(60)}, "false in every row"),
        ({"event": np.full(60, 2)}, "event must be true or 1"),
        ({"event": np.full(60, np.nan)}, "event must be true or 1"),
        ({"event": np.ones(59)}, "one value for each row"),
        ({"y": np.arange(60) - 1}, "cannot be negative"),
        ({"y": None}, "event needs y"),
        ({"X_val": GRID, "y_val": np.ones(5)}, "event_val must be given"),
    ],
)
def test_bad_events_are_refused(changes, message):
    given = {"X": uniform(60)[1], "y": np.arange(60), "event": np.ones(60)} | changes
    with pytest.raises(ValueError, match=message):
        smooth().fit(**given)


def test_the_survival_plot_draws_the_model_beside_kaplan_meier(lifetimes):
    from matplotlib.figure import Figure

    X, y, event = (values[:600] for values in lifetimes)
    model = smooth().fit(X, y, event=event)
    ax = condex.plot.survival(model, X, y, event=event, curves=1, ax=Figure().add_subplot())
    (times, curve), (steps, estimate) = (line.get_data() for line in ax.lines)
    expected = stats.ecdf(stats.CensoredData.right_censored(y, ~event)).sf
    assert_allclose(estimate, expected.evaluate(steps))
    assert np.abs(curve - expected.evaluate(times)).mean() < 0.025
    ax = condex.plot.survival(model, X[:2], ax=Figure().add_subplot())
    assert sorted(line.get_label() for line in ax.lines) == ["row 0", "row 1"]
    model = smooth().fit(X, y, event=event, offset=0)
    ax = condex.plot.survival(model, X[:1], offset=1, ax=Figure().add_subplot())
    times, curve = ax.lines[0].get_data()
    assert_allclose(curve, 1 - model.cdf(X[:1], times, offset=1)[0])
