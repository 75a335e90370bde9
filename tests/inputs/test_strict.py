"""Strict models, and what files of format version 1 still accept."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import condex

GOOD = {"size": 1.0, "gaps": None, "city": "Oslo", "floor": 2, "day": "2024-01-05"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rows = np.arange(60)
    X = pd.DataFrame({"size": rows / 10, "gaps": np.where(rows == 59, np.nan, rows)})
    X = X.assign(city=["Oslo", "Bern"] * 30, floor=pd.Categorical(rows % 3))
    X["day"] = pd.date_range("2024-01-01", periods=60)
    path = tmp_path_factory.mktemp("strict") / "model.cdx"
    batches = condex.Batches([X[:30], X[30:]])
    condex.BoostingRegressor(n_estimators=3).fit(batches, rows % 6).save(path)
    return path


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("city", "Paris", "the label 'Paris'"),
        ("floor", 2.5, "the label 2.5"),
        ("city", None, "a missing value"),
        ("size", np.nan, "a missing value"),
        ("size", pd.NA, "a missing value"),
        ("day", pd.NaT, "a missing value"),
        ("day", "", "a missing value"),
    ],
)
def test_what_training_never_had_is_an_error(path, column, value, words):
    row, strict = GOOD | {column: value}, condex.load(path, strict=True)
    assert np.isfinite(condex.load(path).predict_one(row))
    copy = pickle.loads(pickle.dumps(strict))
    for method, X in (
        (strict.predict_one, row),
        (strict.explain, [row]),
        (copy.predict, [GOOD, row]),
    ):
        with pytest.raises(
            ValueError, match=f"column '{column}' has {words}, which training never"
        ):
            method(X)


def test_a_strict_model_answers_the_rest_alike(path):
    strict, usual = condex.load(path, strict=True), condex.load(path)
    X = pd.DataFrame([GOOD, GOOD | {"city": " bern"}])
    X["city"] = pd.Categorical(X["city"], ["unused", "Oslo", " bern"])
    assert_array_equal(strict.predict(X), usual.predict(X))
    assert strict.predict_one(GOOD) == usual.predict_one(GOOD)
    assert strict.to_bytes() == usual.to_bytes()


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, np.float32, sparse.csr_array])
def test_missing_values_are_found_in_every_layout(store):
    X = np.random.default_rng(0).normal(size=(40, 3))
    X[39, 1] = np.nan
    data = condex.BoostingRegressor(n_estimators=2).fit(store(X), X[:, 0]).model_.to_bytes()
    strict = condex.Model.from_bytes(data, strict=True)
    strict.predict(store(X))
    X[17, 2] = np.nan
    with pytest.raises(ValueError, match="column 2 has a missing value"):
        strict.predict(store(X))
    with pytest.raises(ValueError, match="column 2 has a missing value"):
        strict.predict_one(X[17])


def test_version_1_keeps_its_reading_of_dates_and_labels():
    file = Path(__file__).parents[1] / "frozen" / "version1" / "kernel_classes.cdx"
    row = {"x": 0.5, "income": 1.0, "city": "Oslo", "floor": 0.0}
    for model in condex.load(file), condex.Model.from_bytes(condex.load(file).to_bytes()):

        def answer(model=model, **changes):
            one = model.predict_proba_one(row | changes)
            assert_array_equal(model.predict_proba(pd.DataFrame([row | changes]))[0], one)
            return one.tolist()

        assert answer(city="oslo") == answer(city=None) != answer()
        assert answer(x=pd.Timestamp(500, unit="ms")) == answer(x=pd.Timedelta("0.5s")) == answer()
        assert answer(x=pd.Timestamp(500, unit="ms", tz="Asia/Tokyo")) == answer()
    strict = condex.load(file, strict=True)
    strict.predict_one(row | {"x": None})
    with pytest.raises(ValueError, match="column 'city' has the label 'oslo'"):
        strict.predict_one(row | {"city": "oslo"})
