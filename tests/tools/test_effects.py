"""`effects` against known truths, pandas' sums and scikit-learn's partial dependence."""

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression

import condex
from samples import claims, every_classifier, every_regressor, shop, smooth

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@every_regressor
def test_the_effect_is_centred_partial_dependence(make):
    X, _, _ = smooth(200)
    X[:, 0] = (3 * X[:, 0]).round()
    y = X[:, 0] ** 2 * (1 + X[:, 1])
    weights = 1.5 + X[:, 1]
    model = make().fit(X, y)
    table = condex.effects(model, X, sample_weight=weights)["column 0"]
    theirs = partial_dependence(model, X, [0], sample_weight=weights, method="brute")
    assert_array_equal(table["value"], theirs["grid_values"][0])
    expected = theirs["average"][0]
    expected -= np.average(expected, weights=table["weight"])
    assert_allclose(table["effect"], expected, atol=1e-6)


def test_relativities_and_rates_follow_the_exposure():
    X, y, _ = claims(20_000)
    weights = np.random.default_rng(0).integers(3, size=len(y))
    model = condex.BoostingRegressor("poisson", exposure="years", max_depth=1).fit(X, y)
    found = condex.effects(model, X, y, weights)
    assert list(found) == ["area", "age", "noise"]
    table = pd.DataFrame(found["area"]).set_index("bin")
    assert table["relativity"]["city"] / table["relativity"]["rural"] == pytest.approx(2, rel=0.05)
    age = found["age"]
    assert np.std(np.log(age["relativity"] * age["value"])) < 0.04

    rows = pd.DataFrame({"actual": y, "expected": model.predict(X), "weight": X["years"]})
    sums = rows.mul(weights, axis=0).groupby(X["area"]).sum()
    assert_allclose(table["weight"], sums["weight"])
    for name in ("actual", "expected"):
        assert_allclose(table[name], sums[name] / sums["weight"])
    assert_allclose(table["actual_over_expected"], sums["actual"] / sums["expected"])


def test_an_offset_under_a_log_link_is_an_exposure():
    X, y, _ = claims(500)
    years = X.pop("years")
    model = condex.BoostingRegressor("poisson").fit(X, y, offset=np.log(years))
    table = condex.effects(model, X, y, offset=np.log(years))["area"]
    assert table["weight"].sum() == pytest.approx(years.sum())
    assert table["weight"] @ table["actual"] == pytest.approx(y.sum())


def test_every_kind_of_column_has_its_own_labels():
    rng = np.random.default_rng(0)
    code = rng.choice([-5, 70, 900], 900)
    grade = pd.Categorical(rng.choice(["low", "mid", "high"], 900), ["low", "mid", "high"], True)
    gaps = np.where(rng.random(900) < 0.3, np.nan, rng.integers(2, size=900))
    day = pd.date_range("2020-01-01", periods=900)
    X = pd.DataFrame({"code": code, "grade": grade, "gaps": gaps, "day": day, "same": 1})
    y = (code == 70) + 2.0 * grade.codes + 3 * np.isnan(gaps)
    model = condex.BoostingRegressor(categorical_features=["code"]).fit(X, y)
    found = condex.effects(model, X, y)
    for name, labels, steps in [
        ("code", ["-5", "70", "900"], [1, -1]),
        ("grade", ["low", "mid", "high"], [2, 2]),
        ("gaps", ["<= 0", "> 0", "(missing)"], [0, 3]),
    ]:
        assert found[name]["bin"].tolist() == labels
        assert_allclose(np.diff(found[name]["effect"]), steps, atol=0.02)
    assert found["day"]["value"][0].astype("datetime64[Y]") == np.datetime64("2020")
    assert found["same"]["effect"].tolist() == [0]
    shuffled = X[["same", "day", "gaps", "grade", "code"]].assign(extra=0)
    assert str(condex.effects(model.model_, shuffled, y)) == str(found)
    found.plot().canvas.draw()
    pyplot.close("all")


def test_storage_does_not_matter():
    X, y, _ = smooth()
    model = condex.BoostingRegressor(n_estimators=10).fit(X, y)
    expected = str(condex.effects(model, X, y))
    for table in (scipy.sparse.csr_array(X), pl.DataFrame(X), condex.Batches([X[:100], X[100:]])):
        assert str(condex.effects(model, table, y)) == expected


@every_classifier
def test_each_class_has_its_rows(make):
    X, y = shop()
    labels = np.array(["cheap", "dear", "vast"])[np.digitize(y, [2, 9])]
    model = make().fit(X, labels)
    table = pd.DataFrame(condex.effects(model, X, labels, features=["city"])["city"])
    shares = pd.crosstab(labels, X["city"], normalize="columns")
    assert table["output"].unique().tolist() == [f"class {name!r}" for name in shares.index]
    assert_allclose(table["actual"], shares.to_numpy().ravel())
    chances = pd.DataFrame(model.predict_proba(X)).groupby(X["city"]).mean().T.to_numpy().ravel()
    assert_allclose(table["expected"], chances)
    assert_allclose(condex.effects(model, X)["city"]["expected"], chances)


def test_the_plot_draws_the_table_and_names_stay_text():
    X, y = shop()
    X = X.rename(columns={"city": r"<b>$\nonsense{$"}).replace("a", r"$\bad{$")
    found = condex.effects(condex.BoostingRegressor().fit(X, y), X, y)
    figure = condex.plot.effects(found)
    figure.canvas.draw()
    table, (upper, lower) = next(iter(found.values())), figure.axes[:2]
    assert_array_equal(upper.lines[1].get_ydata(), table["effect"])
    assert_array_equal(lower.lines[0].get_ydata(), table["actual"])
    assert upper.get_title("left") == r"<b>$\nonsense{$"
    assert "<b>" not in found._repr_html_()
    pyplot.close("all")


def test_bad_input_is_refused():
    X, y, _ = smooth()
    model = condex.BoostingRegressor(n_estimators=2).fit(X, y)
    for call, message in [
        (lambda: condex.effects(LinearRegression().fit(X, y), X), "needs a condex regressor"),
        (lambda: condex.effects(condex.Nystroem().fit(X), X), "needs a condex regressor"),
        (lambda: condex.effects(condex.Regressor(), X), "not fitted"),
        (lambda: condex.effects(model, X[:0]), "no rows"),
        (lambda: condex.effects(model, X, y[1:]), "X has 300 rows"),
        (lambda: condex.effects(model, X, y, 0 * y), "zero in every row"),
        (lambda: condex.effects(model, X, bins=1), "bins must be"),
        (lambda: condex.effects(model, X, features=["age"]), "not a column"),
        (lambda: condex.plot.effects(model), "needs the result"),
        (lambda: condex.effects(model, X).plot(["age"]), "must name"),
        (lambda: condex.effects(model, X).plot(output=1), "output must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_one_position_stands_for_a_list_of_it():
    X, y = [[0, 1], [1, 2]] * 20, [0, 1] * 20
    model = condex.BoostingRegressor(n_estimators=2, categorical_features=1).fit(X, y)
    assert condex.effects(model, X, features=1)["column 1"]["bin"].tolist() == ["1", "2"]
