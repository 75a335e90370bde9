"""A table with each kind of column, through every way of fitting and serving."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

import condex
import condex.dask
import onnx_outputs

ROWS = np.arange(160)
AT = pd.date_range("2024-03-10", periods=160, freq="5h", tz="Europe/Oslo")
# No row is "medium".
RANKS = np.array([0, 1, 3])[ROWS % 3]
X = pd.DataFrame(
    {
        "at": AT,
        "text": [date.isoformat() for date in AT[::-1]],
        "wait": pd.to_timedelta(ROWS % 7, "min").where(ROWS != 150),
        "size": pd.Categorical.from_codes(RANKS, ["tiny", "small", "medium", "large"], True),
        "city": ["Oslo", "Bern"] * 80,
    }
)
Y = np.sin(AT.hour.to_numpy() / 4) + RANKS + ROWS % 7 / 5 + ROWS % 2
LATER = X[:8].assign(size=["medium", "large", None, "vast"] * 2)


def trees():
    return condex.BoostingRegressor(n_estimators=10, min_samples_leaf=5)


def kernel():
    return condex.KernelRegressor(n_landmarks=20, precision="float64")


def described(model):
    columns = map(model._core.schema.column, range(model.n_features))
    return [
        (c.kind.name, c.levels.tolist(), c.zone.transitions, c.zone.offsets, c.had_missing)
        for c in columns
    ]


def test_a_cluster_finds_the_same_columns():
    local = trees().fit(X, Y).model_
    settings = {"processes": False, "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=3, threads_per_worker=1, **settings) as client:
        lazy = dd.from_pandas(X.assign(y=Y), 5)
        spread = condex.dask.fit(trees(), lazy, "y", client=client).model_
    kinds = [kind for kind, *_ in described(local)]
    assert kinds == ["date", "date", "duration", "ordered", "category"]
    assert described(spread) == described(local)
    found = condex.dask.predict(spread, lazy).compute(scheduler="sync")
    assert_array_equal(found, spread.predict(X))


@pytest.mark.parametrize("make", [trees, kernel])
def test_explanations_and_exports(make):
    model = make().fit(X, Y).model_
    expected = model.predict(LATER)
    assert_allclose(model.explain(LATER).sum(axis=1), expected, atol=1e-6)
    seconds = LATER.assign(
        at=AT[:8].as_unit("s").asi8, text=AT[::-1][:8].as_unit("s").asi8, wait=60 * (ROWS[:8] % 7)
    )
    assert_allclose(onnx_outputs.run(model, seconds)["prediction"].ravel(), expected, atol=1e-5)


def test_a_distribution():
    fitted = condex.ConditionalDistribution(trees()).fit(X, Y)
    strict = condex.Model.from_bytes(fitted.model_.to_bytes(), strict=True)
    assert_array_equal(strict.interval(LATER[:2]), fitted.interval(LATER[:2]))
    with pytest.raises(ValueError, match="column 'size' has the label 'vast'"):
        strict.interval(LATER[3:4])


def test_a_later_batch_may_spell_its_dates_and_labels_differently():
    later = X[80:150]
    respelt = later.assign(at=later["at"].astype(str), city=later["city"].str.lower())
    first, second = (
        kernel().partial_fit(X[:80], Y[:80]).partial_fit(batch, Y[80:150])
        for batch in (later, respelt)
    )
    assert_array_equal(first.predict(X), second.predict(X))
