"""Models that are asked about dates after all those that they saw."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import KFold, TimeSeriesSplit

import condex
from onnx_outputs import run

SEASON = np.array([-3, -2, 0, 1, 2, 4, 3, 1, 0, -1, -4, 6])
regressor = partial(condex.Regressor, n_landmarks=20, n_jobs=1)


def monthly(count=120, seed=0):
    X = pd.DataFrame({"date": pd.date_range("2010-01-01", periods=count, freq="MS")})
    mean = 50 + 0.4 * np.arange(count) + SEASON[X.date.dt.month - 1]
    return X, mean + np.random.default_rng(seed).normal(size=count)


def least_squares(y, past):
    design = np.column_stack([np.arange(len(y)), np.eye(12)[np.arange(len(y)) % 12]])
    return design[past:] @ np.linalg.lstsq(design[:past], y[:past])[0]


@pytest.mark.parametrize("options", [{"time": "date"}, {"cv": TimeSeriesSplit(3)}])
def test_a_trend_runs_on_nearly_as_well_as_under_the_true_model(options):
    X, y = monthly()
    predicted = regressor(**options).fit(X[:96], y[:96]).predict(X[96:])
    assert rmse(y[96:], predicted) < 1.25 * rmse(y[96:], least_squares(y, 96))


def test_only_forward_splits_bring_trends():
    X, y = monthly(60)
    assert "trend" not in regressor(cv=KFold(3)).fit(X, y).components_


def test_a_level_that_has_shifted_is_followed():
    X, y = monthly()
    y = y + 12 * (np.arange(120) >= 70)
    predicted = regressor(time="date").fit(X[:108], y[:108]).predict(X[108:])
    assert rmse(y[108:], predicted) < 2


def test_seasons_that_grow_with_the_level_go_on_growing():
    X, months = monthly()[0], np.arange(120)
    mean = (20 + months) * (1 + SEASON[months % 12] / 12)
    y = mean + np.random.default_rng(0).normal(size=120)
    predicted = regressor(time="date").fit(X[:96], y[:96]).predict(X[96:])
    assert rmse(mean[96:], predicted) < 1 < rmse(mean[96:], least_squares(y, 96)) / 10


@pytest.mark.parametrize("at", [94, 95])
def test_an_outlier_near_the_end_is_not_taken_for_the_level(at):
    X, y = monthly()
    spoilt = y + 25 * (np.arange(120) == at)
    predicted = regressor(time="date").fit(X[:96], spoilt[:96]).predict(X[96:])
    assert rmse(y[96:], predicted) < rmse(y[96:], least_squares(spoilt, 96))


def test_rare_sales_are_not_taken_for_outliers():
    X = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=420)})
    y = 10.0 * (np.random.default_rng(0).random(420) < 0.1)
    model = regressor(time="date", max_trees=0).fit(X, y)
    assert_allclose(model.predict(X).mean(), y.mean(), rtol=0.01)


def test_a_fall_of_what_is_never_negative_goes_on_at_half_its_pace():
    days = np.arange(60.0)[:, None]
    for start, pace in (100, -0.5), (10, -1):
        model = regressor(time=0).fit(days, start - days[:, 0])
        assert_allclose(np.diff(model.predict([[70], [71]])), pace, rtol=1e-3)


@pytest.mark.parametrize("times", [np.arange(120), 2010 + np.arange(120) / 12])
def test_a_number_for_the_time_gets_the_seasons_that_a_date_would(times):
    X, y = times[:, None], monthly()[1]
    kept = np.delete(np.arange(96), [5, 40, 41])
    model = regressor(time=0).fit(X[kept], y[kept])
    assert rmse(y[96:], model.predict(X[96:])) < 1.25 * rmse(y[96:], least_squares(y, 96))
    assert_allclose(run(model.model_, X)["prediction"].ravel(), model.predict(X), rtol=1e-5)


def test_an_effect_that_has_changed_is_taken_from_recent_rows():
    rng, days = np.random.default_rng(0), np.arange(600)
    X = pd.DataFrame({"day": days, "price": rng.normal(size=600)})
    y = X.price * (days / 100 - 3) + rng.normal(0, 0.3, 600)
    model = regressor(time="day", max_trees=0, n_landmarks=2).fit(X[:550], y[:550])
    assert r2_score(y[550:], model.predict(X[550:])) > 0.85


@pytest.mark.parametrize("keys", [["shop"], ["number"], ["region", "kind"]])
def test_each_series_of_a_panel_keeps_its_own_scale_and_slope(keys):
    frames = []
    for k in range(6):
        X, y = monthly(72, seed=k)
        labels = {"shop": f"s{k}", "number": k, "region": "ab"[k % 2], "kind": k // 2}
        frames.append(X.assign(**labels, y=10.0**k * (y - 0.6 * (k % 2) * np.arange(72))))
    panel = pd.concat(frames).sample(frac=1, random_state=0)
    past = panel[panel.date < "2015"]
    model = regressor(time="date").fit(past[[*keys, "date"]], past.y)
    for k, frame in enumerate(frames):
        assert rmse(frame.y[60:], model.predict(frame[[*keys, "date"]][60:])) < 2 * 10.0**k


def test_shocks_that_all_series_share_are_not_carried_forwards():
    X, y = monthly(102)
    noise = np.random.default_rng(1).normal(0, 0.1, (30, 102))
    panel = pd.concat([X.assign(shop=k, y=3.0 ** (k % 6) * (y + noise[k])) for k in range(30)])
    past = panel[panel.date < X.date[90]]
    model = regressor(time="date").fit(past[["shop", "date"]], past.y)
    assert rmse(y[90:], model.predict(X[90:].assign(shop=0))) < 1.6


def test_a_short_series_borrows_the_season_of_the_others():
    frames = [X.assign(shop=k, y=3.0**k * y) for k in range(8) for X, y in [monthly(48, seed=k)]]
    past = pd.concat([frames[0][28:36], *(frame[:36] for frame in frames[1:])])
    model = regressor(time="date").fit(past[["shop", "date"]], past.y)
    # Its eight months began in May.
    january_to_april = model.predict(frames[0][["shop", "date"]][36:40])
    assert np.corrcoef(january_to_april, SEASON[:4])[0, 1] > 0.9
    assert model.predict(frames[0][["shop", "date"]][35:37]) @ [1, -1] > 2


@pytest.mark.parametrize("rows", [2, 3, 7])
@pytest.mark.parametrize("loss", ["squared_error", "quantile", "poisson"])
def test_a_few_equal_values_are_forecast_as_they_are(rows, loss):
    X = monthly(12)[0]
    assert_allclose(regressor(time="date", loss=loss).fit(X[:rows], [5] * rows).predict(X), 5, 1e-3)


def test_counts_grow_by_a_factor_and_odds_drift():
    rng, days = np.random.default_rng(0), np.arange(500.0)[:, None]
    rate = np.exp(days[:, 0] / 100)
    model = regressor(loss="poisson", time=0).fit(days[:400], rng.poisson(rate[:400]))
    assert_allclose(model.predict(days[400:]), rate[400:], rtol=0.2)
    model = condex.Classifier(time=0, n_landmarks=20, n_jobs=1).fit(
        days, rng.logistic(size=500) < days[:, 0] / 100 - 4
    )
    assert np.diff(model.predict_proba([[500], [700]])[:, 1]) > 0.05


@pytest.mark.parametrize("constraint", [{"date": 1}, {"date": -1}, {"price": 1}])
def test_constraints_hold_on_later_dates(constraint):
    X, y = monthly()
    X["price"] = np.random.default_rng(1).uniform(-2, 2, 120)
    model = regressor(time="date", monotonic_cst=constraint).fit(X, y + X.price**2)
    ((name, sign),) = constraint.items()
    values = {"date": pd.date_range("2008", "2024", periods=120), "price": np.linspace(-3, 3, 120)}
    grid = X.iloc[[-1] * 120].assign(**{name: values[name]})
    assert (sign * np.diff(model.predict(grid)) >= 0).all()


def test_a_forecast_saves_serves_explains_and_exports(tmp_path):
    X, y = monthly(48)
    X, y = pd.concat([X.assign(shop="a"), X.assign(shop="b")]), np.r_[y, 100 * y[::-1]]
    model = regressor(time="date").fit(X, y)
    model.save(tmp_path / "sales.cdx")
    later = pd.DataFrame({"date": pd.Timestamp("2014-06-01"), "shop": ["a", "b", "b", "new"]})
    served, expected = condex.load(tmp_path / "sales.cdx"), model.predict(later)
    assert_allclose([served.predict_one(row) for row in later.to_dict("records")], expected)
    assert_allclose(served.explain(later).sum(axis=1), expected)
    exported = run(served, later.assign(date=later.date[0].timestamp()))["prediction"]
    assert_allclose(exported.ravel(), expected)
    assert expected[0] < expected[3] < expected[1]


@pytest.mark.parametrize("options", [{}, {"time": "date"}])
def test_hourly_load_needs_only_its_timestamp(options):
    dates = pd.date_range("2024-02-05", periods=14 * 168, freq="h", tz="America/New_York")
    y = (
        3 * np.sin(dates.hour / 24 * 2 * np.pi)
        + 2 * (dates.hour == 18)
        - 3 * (dates.day_of_week > 4)
    )
    X, y = pd.DataFrame({"date": dates}), y + np.random.default_rng(0).normal(0, 0.5, len(dates))
    model = regressor(**options).fit(X[:-336], y[:-336])
    assert r2_score(y[-336:], model.predict(X[-336:])) > 0.93


def test_a_date_without_time_does_no_worse_than_trees_on_its_number():
    rng, days = np.random.default_rng(0), np.arange(1500) // 2
    X = pd.DataFrame(rng.uniform(size=(1500, 3)), columns=list("abc"))
    walk = rng.normal(0, 0.05, 750).cumsum()[days]
    y = 3 * np.sin(3 * X.a) + 4 * X.b * X.c + walk + rng.normal(0, 0.3, 1500)
    dated, numbered = X.assign(date=(18_000 + days).astype("M8[D]")), X.assign(date=days)
    ours = regressor().fit(dated[:1200], y[:1200]).predict(dated[1200:])
    trees = HistGradientBoostingRegressor().fit(numbered[:1200], y[:1200]).predict(numbered[1200:])
    assert rmse(y[1200:], ours) < 1.05 * rmse(y[1200:], trees)
