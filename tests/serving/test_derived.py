"""Derived features, against pandas and NumPy, wherever a model is served."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import condex
from condex import _core
from condex._core import Feature, Operation
from condex._fit import features
from condex._fit.trees import Trees
from derived_samples import identity_model, problem_of, sample_of
from onnx_outputs import run
from serving_models import ROWS, SIGNAL, TRAINING, fitted

PARTS = [Operation(number) for number in range(5)]
ARITHMETIC = {
    Operation.sum: np.add,
    Operation.difference: np.subtract,
    Operation.ratio: np.divide,
    Operation.product: np.multiply,
}


def assert_served(core, X, expected):
    """By batch, row and graph, after a trip through the file."""
    model = condex.Model.from_bytes(core.to_bytes())
    assert_allclose(model.predict(X), expected, rtol=1e-15)
    assert_allclose([model.predict_one(row) for row in X], expected, rtol=1e-15)
    assert_allclose(run(model, X)["prediction"], expected, rtol=1e-15)


def dated(sample, zone):
    column = sample.schema.column(0)
    column.kind, column.zone, column.trusts_numbers = _core.ColumnKind.date, zone, True
    return replace(sample, schema=sample.schema.with_columns({0: column}))


def seconds(dates):
    return dates.as_unit("s").asi8.astype(float)


def parts_of(dates):
    hours = (3600 * dates.hour + 60 * dates.minute + dates.second) / 3600
    return np.c_[hours, dates.day_of_week, dates.day - 1, dates.month - 1, dates.day_of_year - 1]


def calendar_model(zone):
    schema = dated(sample_of(np.zeros((1, 1))), zone).schema
    return identity_model(schema.with_features([Feature(part, 0) for part in PARTS]), range(1, 6))


def test_calendar_parts_over_two_thousand_years():
    moments = np.random.default_rng(0).integers(-3e10, 3e10, 1000).astype("datetime64[s]")
    ends = [f"{year}-{day}" for year in (1900, 1970, 2000, 2024) for day in ("01-01", "03-01")]
    ends = np.array(ends, "datetime64[s]")
    dates = pd.DatetimeIndex(np.r_[moments, ends, ends - np.timedelta64(1, "s")])
    X = np.r_[seconds(dates), np.nan, np.inf, -1e300][:, None]
    assert_served(calendar_model(_core.Zone()), X, np.r_[parts_of(dates), -np.ones((3, 5))])


def test_calendar_parts_follow_the_zone_through_summer_time():
    dates = pd.date_range("2023-03-01", "2024-05-01", freq="30min", tz="Australia/Lord_Howe")
    offsets = seconds(dates.tz_localize(None)) - seconds(dates)
    changes = np.flatnonzero(np.diff(offsets)) + 1
    zone = _core.Zone("Australia/Lord_Howe", seconds(dates)[changes], offsets[np.r_[0, changes]])
    some = dates[np.r_[changes - 1, changes, 0 : len(dates) : 97]]
    assert len(changes) == 3
    assert_served(calendar_model(zone), seconds(some)[:, None], parts_of(some))


@pytest.mark.parametrize(
    ("start", "step", "count", "expected"),
    [
        ("2024-01-01", "h", 20, []),
        ("2024-01-01", "h", 24 * 7, ["time_of_day"]),
        ("2024-01-01", "h", 24 * 7 * 12, ["time_of_day", "weekday"]),
        ("2024-01-01", "D", 200, ["weekday", "day_of_month"]),
        ("2024-01-01", "7D", 104, ["day_of_month", "day_of_year"]),
        ("2024-01-01", "MS", 36, ["weekday", "day_of_year"]),
    ],
)
def test_a_date_gets_the_parts_that_vary_and_repeat(start, step, count, expected):
    X = seconds(pd.date_range(start, periods=count, freq=step))[::-1, None]
    sample = features.with_calendar(dated(sample_of(X), _core.Zone()))
    assert [feature.operation.name for feature in sample.schema.features] == expected


def test_arithmetic_is_missing_where_it_is_not_finite():
    values = [0, -2.5, 3, 1e308, np.inf, np.nan]
    X = np.array([[a, b] for a in values for b in values])
    schema = sample_of(X).schema.with_features([Feature(name, 0, 1) for name in ARITHMETIC])
    with np.errstate(all="ignore"):
        expected = np.column_stack([function(*X.T) for function in ARITHMETIC.values()])
    assert_served(identity_model(schema, range(2, 6)), X, np.nan_to_num(expected, True, -1, -1, -1))


def test_a_phase_is_the_month_of_a_fractional_year_on_both_sides_of_its_origin():
    months = np.arange(-30, 30)
    X = np.r_[2020 + months / 12, np.nan, np.inf][:, None]
    phase = Feature(Operation.phase, 0, values=[2020, 1 / 12, 12])
    number = Feature(Operation.lookup, 1, values=[*range(12), -1])
    schema = sample_of(X).schema.with_features([phase, number])
    assert_served(identity_model(schema, [2]), X, np.r_[months % 12, -1, -1][:, None])


def test_counts_and_crosses_of_crosses_group_rows_as_pandas_does():
    frame = TRAINING.assign(price=TRAINING["price"].round())
    sample = sample_of(frame)
    sample = features.with_features(sample, [features.cross(sample, 1, 3)])
    sample = features.with_features(sample, [features.as_levels(sample, 0)])
    sample = features.with_features(sample, [features.cross(sample, 5, 6, min_rows=3)])
    sample = features.with_features(sample, [features.counts(sample, j) for j in (4, 5, 7)])

    def sizes(*names):
        return frame.groupby([*names], dropna=False)["weight"].transform("size").to_numpy()

    rare = (triples := sizes("city", "floor", "price")) < 3
    expected = np.c_[sizes("shop"), sizes("city", "floor"), np.where(rare, rare.sum(), triples)]
    coded = _core.coded_rows(sample.data, derived=True)
    assert_array_equal(coded[:, 8:], expected)
    assert_array_equal(coded.T, _core.coded_columns(sample.data, range(11)))
    assert sample.schema.sources(10) == [0, 1, 3]


def test_an_ordered_category_is_its_rank():
    X = pd.DataFrame({"size": ["L", "S", "M", "XL", None]})
    sizes = _core.Column("size", _core.ColumnKind.ordered, _core.Labels.ordered_texts([*"SML"]))
    schema = sample_of(X).schema.with_columns({0: sizes})
    core = identity_model(schema.with_features([Feature(Operation.sum, 0, 0)]), [0, 1])
    model, expected = (
        condex.Model.from_bytes(core.to_bytes()),
        [[2, 0, 1, -1, -1], [4, 0, 2, -1, -1]],
    )
    assert_array_equal(model.predict(X).T, expected)
    assert_array_equal(run(model, X)["prediction"].T, expected)


@pytest.mark.parametrize("width", [3, 200])
def test_a_sparse_table_gives_what_a_dense_one_does(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, width)).round()
    X[:, 3:] *= rng.random((300, width - 3)) < 0.05
    X += 0.0  # A sparse table has no negative zeros.
    y, sparse = X[:, 0] + X[:, 1] + (X[:, 2] == 0), scipy.sparse.csr_array(X)

    def fit(table):
        sample = sample_of(table, y)
        # Where the table stores nothing, the ratio is missing and the level is not the first.
        pairs = [Feature(Operation.sum, 0, 1), Feature(Operation.ratio, 0, 2)]
        sample = features.with_features(sample, [*pairs, features.as_levels(sample, 2)])
        return condex.Model(Trees(5, early_stopping=False).fit(sample, problem_of(sample)).model)

    model = fit(X)
    assert model._core.schema.features
    assert_array_equal(model.predict(sparse), model.predict(X))
    assert fit(sparse).to_bytes() == model.to_bytes()


def test_a_sum_of_models_derives_each_used_feature_once():
    X = np.random.default_rng(0).normal(size=(20, 2))
    schema, (a, b) = sample_of(X).schema, X.T
    plus, times = Feature(Operation.sum, 0, 1), Feature(Operation.product, 0, 1)
    first = schema.with_features([Feature(Operation.ratio, 0, 1), plus, times])
    second = schema.with_features([times, plus, Feature(Operation.difference, 2, 3)])
    models = [identity_model(first, [3]), identity_model(second, [4]), identity_model(first, [2])]
    total = _core.Model.combine(models, [2, 3, 0], models[0].head)
    assert [f.operation.name for f in total.schema.features] == ["sum", "product", "difference"]
    assert_allclose(condex.Model(total).predict(X)[:, 0], 2 * (a + b) + 3 * (a * b - (a + b)))


def test_forests_with_different_features_merge_into_one():
    models = [fitted(f"{name} mean") for name in ("forest", "crossed", "paired", "linear")]
    weights = [0.1, 0.2, 0.3, 0.4]
    total = _core.Model.combine([model._core for model in models], weights, models[0]._core.head)
    assert [term["kind"] for term in total.describe_terms()] == ["forest", "kernel", "linear"]
    expected = np.dot(weights, [model.predict(ROWS) for model in models])
    assert_allclose(condex.Model(total).predict(ROWS), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["crossed mean", "paired mean", "linear outputs"])
def test_contributions_are_those_of_the_inputs_and_add_up(name):
    contributions = fitted(name).explain(ROWS)
    assert contributions.shape[:2] == (len(ROWS), ROWS.shape[1] + 1)
    assert_allclose(contributions.sum(axis=1), fitted(name).decision_function(ROWS), atol=1e-5)


def test_the_operands_share_a_feature_s_credit():
    X = np.random.default_rng(0).normal(size=(500, 3))
    sample = sample_of(X, X[:, 0] * X[:, 2])
    sample = features.with_features(sample, [Feature(Operation.product, 0, 2)])
    fit = Trees(20, max_features=1, early_stopping=False).fit(sample, problem_of(sample))
    assert_allclose(fit.gains / fit.gains.sum(), [0.5, 0, 0.5], atol=0.01)
    contributions = condex.Model(identity_model(sample.schema, [3])).explain(X)[..., 0]
    assert_allclose(contributions, np.outer(sample.targets, [0.5, 0, 0.5, 0]))


def test_a_monotone_column_stays_so_whatever_is_derived_from_it():
    sample = sample_of(TRAINING, SIGNAL * TRAINING["weight"] * TRAINING["price"].fillna(0))
    sample = features.with_features(sample, [Feature(Operation.product, 0, 2)])
    trees = Trees(20, monotone=(0, 0, 1, 0, 0), early_stopping=False)
    model = condex.Model(trees.fit(sample, problem_of(sample)).model)
    along = [model.predict(ROWS.assign(weight=weight)) for weight in np.linspace(0, 1, 9)]
    assert (np.diff(along, axis=0) >= 0).all()


@pytest.mark.parametrize(
    "feature",
    [
        Feature(Operation.weekday, 0),
        Feature(Operation.sum, 0, 1),
        Feature(Operation.sum, 0, 5),
        Feature(Operation.sum, 0),
        Feature(Operation.sum, 0, 2, as_levels=True),
        Feature(Operation.cross, 0, 1),
        Feature(Operation.lookup, 1, values=[1, 2]),
        Feature(Operation.levels, 0, values=[2, 1]),
        Feature(Operation.phase, 0, values=[0, 1]),
        Feature(Operation.phase, 0, values=[0, 0, 12]),
        Feature(Operation.phase, 0, values=[0, 1, 2.5]),
        Feature(Operation.phase, 0, values=[0, 1, 1e9]),
    ],
)
def test_a_feature_that_does_not_suit_its_operands_is_refused(feature):
    with pytest.raises(ValueError, match=f"'{feature.operation.name}' cannot take"):
        sample_of(TRAINING).schema.with_features([feature])


def test_nesting_that_would_take_exponential_time_is_refused():
    doublings = [Feature(Operation.sum, j, j) for j in range(40)]
    with pytest.raises(ValueError, match="nested too deeply"):
        sample_of(np.zeros((1, 1))).schema.with_features(doublings)
