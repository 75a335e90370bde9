"""`exposure=` names a column of X that multiplies the mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import condex


def policies(rows=400):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(-1, 1, rows), "years": rng.uniform(0.1, 4, rows)})
    return X, rng.poisson(X.years * np.exp(X.age)).astype(float)


@pytest.mark.parametrize("make", [condex.BoostingRegressor, condex.KernelRegressor])
def test_under_a_log_link_it_is_an_offset(make):
    X, y = policies()
    offset, hidden = np.log(X.years), X.assign(years=0.0)
    expected = make(loss="poisson").fit(hidden, y, offset=offset).predict(hidden, offset=offset)
    assert_allclose(make(loss="poisson", exposure="years").fit(X, y).predict(X), expected, 1e-5)


@pytest.mark.parametrize("make", [condex.BoostingRegressor, condex.KernelRegressor])
def test_without_a_link_the_rate_is_fitted_and_weighed_by_it(make):
    X, y = policies()
    hidden = X.assign(years=0.0)
    expected = X.years * make().fit(hidden, y / X.years, X.years).predict(hidden)
    assert_allclose(make(exposure=1).fit(X, y).predict(X), expected, 1e-5)


@pytest.mark.parametrize("loss", ["poisson", "squared_error"])
def test_a_blend_needs_only_x_in_scikit_learns_tools(loss):
    X, y = policies()
    model = condex.Regressor(loss=loss, exposure="years", n_landmarks=20, max_trees=40, n_jobs=1)
    assert cross_val_score(model, X, y, cv=2).min() > 0.3
    once = model.fit(X, y).predict(X)
    assert_allclose(model.predict(X.assign(years=3 * X.years)), 3 * once)


@pytest.mark.parametrize("loss", ["poisson", "squared_error"])
def test_it_follows_its_rows_into_time_order_and_validation(loss):
    X, y = policies()
    X["day"] = np.random.default_rng(1).permutation(400)
    later, order = {"X_val": X[300:], "y_val": y[300:]}, X[:300].day.argsort().to_numpy()
    moved = condex.BoostingRegressor(loss=loss, exposure="years", time="day")
    unmoved = condex.BoostingRegressor(loss=loss, exposure="years")
    moved.fit(X[:300], y[:300], **later)
    assert_allclose(moved.predict(X), unmoved.fit(X.iloc[order], y[order], **later).predict(X))
    assert moved.n_estimators_ > 10


@pytest.mark.parametrize("loss", ["poisson", "squared_error"])
def test_rows_without_exposure_are_ignored_unless_they_have_an_outcome(loss):
    X, y = policies()
    X.loc[:9, "years"], y[:10] = 0.0, 0
    model = condex.BoostingRegressor(loss=loss, exposure="years")
    assert (model.fit(X, y).predict(X)[:10] == 0).all()
    y[3] = 1
    with pytest.raises(ValueError, match=r"'years' is zero in 1 row\(s\) where y is not"):
        model.fit(X, y)


@pytest.mark.parametrize("years", [-1.0, np.nan, np.inf, "one", 0.0])
def test_what_is_no_exposure_is_refused_by_name(years):
    X, y = policies()
    with pytest.raises(ValueError, match="'years'"):
        condex.Regressor(exposure="years").fit(X.assign(years=years), 0 * y)


def test_it_is_one_column_that_is_not_the_time():
    X, y = policies()
    with pytest.raises(TypeError, match="name or position"):
        condex.Regressor(exposure=X.years).fit(X, y)
    with pytest.raises(ValueError, match="both name column 'years'"):
        condex.Regressor(exposure="years", time=1).fit(X, y)
