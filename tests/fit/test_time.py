"""`time=` validates forwards, whatever the order of the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, TimeSeriesSplit

import condex
from condex._estimators.supervised import Given
from condex._input.tables import open_table


def panel(months=30):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "shop": np.repeat(["a", "b", "c"], months),
            "month": np.tile(pd.date_range("2020-01-01", periods=months, freq="MS"), 3),
            "size": pd.Categorical(rng.choice([10, 20, 50], 3 * months)),
            "price": rng.normal(size=3 * months),
        }
    )
    return X, X.price.to_numpy() + np.tile(np.arange(months) / 10, 3) + rng.normal(0, 0.1, len(X))


@pytest.mark.parametrize(
    "estimator",
    [
        condex.Regressor(),
        condex.Classifier(),
        condex.BoostingRegressor(),
        condex.BoostingClassifier(),
        condex.KernelRegressor(),
        condex.KernelClassifier(),
        condex.ConditionalDistribution(condex.BoostingRegressor()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_order_of_the_rows_changes_no_bit(estimator):
    X, y = panel()
    y = y > 1.5 if is_classifier(estimator) else y
    weights = np.random.default_rng(1).uniform(1, 2, len(y))
    estimator.set_params(time="month", n_jobs=1)
    models = [
        estimator.fit(X.iloc[rows], y[rows], weights[rows]).model_.to_bytes()
        for rows in (np.arange(len(y)), np.random.default_rng(2).permutation(len(y)))
    ]
    assert models[0] == models[1]


def test_rows_keep_their_labels_targets_weights_and_offsets_as_they_move():
    X, y = panel()
    extra = np.random.default_rng(1).uniform(1, 2, len(y))
    fixed = {"landmarks": X[::4], "length_scale": 3.0, "penalty": 1e-3, "precision": "float64"}
    moved, unmoved = (
        condex.KernelRegressor(time=time, **fixed)
        .fit(X, y, extra, offset=extra)
        .predict(X, offset=0)
        for time in ("month", None)
    )
    np.testing.assert_allclose(moved, unmoved, atol=1e-6)


@pytest.mark.parametrize(
    ("cv", "months"), [(None, [3] * 5), (2, [10] * 2), (TimeSeriesSplit(3, test_size=4), [4] * 3)]
)
def test_folds_and_their_folds_hold_out_whole_later_times(cv, months):
    X, y = panel()
    estimator = condex.BoostingRegressor(time="month", cv=cv)
    sample, problem, _ = estimator._read(open_table(X), Given(X, y), None, None)
    times = X.month.to_numpy()[sample.origins]
    outer = problem.resampling.folds(sample, len(y))
    assert_array_equal([len(fold.held_out) for fold in outer], np.multiply(months, 3))
    inner = [problem.resampling.folds(fold.train, len(y)) for fold in outer]
    assert all(inner)
    for train, held_out in sum(inner, outer):
        assert times[train.rows].max() < times[held_out.rows].min()


@pytest.mark.parametrize(
    ("parameters", "change", "message"),
    [
        ({"time": "day"}, {}, "time names 'day', which is not a column"),
        ({"time": "shop"}, {}, "column 'shop', which holds labels"),
        ({"time": "price"}, {"price": [np.nan, *range(89)]}, "'price', which is missing.* 1 row"),
        ({"time": "price"}, {"price": 1.0}, "'price', which has one value"),
        ({"time": "month", "cv": KFold()}, {}, "a number or a TimeSeriesSplit"),
        ({"time": "month", "cv": 40}, {}, "cannot split 30 distinct times"),
    ],
)
def test_what_cannot_order_the_rows_is_refused(parameters, change, message):
    X, y = panel()
    with pytest.raises(ValueError, match=message):
        condex.Regressor(**parameters).fit(X.assign(**change), y)


def test_time_is_one_column_and_excludes_groups():
    X, y = panel()
    with pytest.raises(TypeError, match="name or position"):
        condex.Regressor(time=X.month).fit(X, y)
    with pytest.raises(ValueError, match="for a panel give only time"):
        condex.Regressor(time="month").fit(X, y, groups=X.shop)
