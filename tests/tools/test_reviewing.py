"""Trees as a table, and every supervised estimator's explanations and importances."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel

import condex
from condex import _core
from estimators import PREDICTORS, each_of
from samples import claims, every_regressor, smooth


def scores_by_the_table(model, rows):
    """Follows the table as a reader would. `rows` are dicts that hold every feature."""
    table = pd.DataFrame(model.tree_table())
    scores = np.tile(model._core.intercept, (len(rows), 1))
    for _, tree in table.groupby("tree"):
        nodes = list(tree.itertuples())
        for i, row in enumerate(rows):
            node = nodes[0]
            while node.left >= 0:
                value = row[node.feature]
                if pd.isna(value) is True:
                    left = node.missing_left
                else:
                    left = (
                        value <= node.threshold if node.levels is None else value in [*node.levels]
                    )
                child = nodes[node.left if left else node.right]
                assert child.depth == node.depth + 1
                node = child
            scores[i, node.output] += node.value
    return scores


def test_the_table_of_trees_gives_the_models_scores():
    rng = np.random.default_rng(0)
    few, many, rank = (
        rng.integers(5, size=3000),
        rng.integers(300, size=3000),
        rng.integers(3, size=3000),
    )
    X = pd.DataFrame(
        {
            "x": rng.normal(size=3000),
            "few": np.array([*"ebdac"])[few],
            "many": pd.Categorical(7 * many),
            "rank": pd.Categorical.from_codes(rank, ["low", "mid", "high"], ordered=True),
        }
    )
    y = X["x"] + few % 2 + many % 3 + rank
    X = X.mask(rng.random(X.shape) < 0.1)
    model = condex.BoostingClassifier(n_estimators=4).fit(X, np.digitize(y, [2, 4])).model_
    assert set(pd.Series(model.tree_table()["feature"]).dropna()) == set(X)
    found = scores_by_the_table(model, X[:80].to_dict("records"))
    assert_allclose(found, model.decision_function(X[:80]))


def test_the_table_names_derived_features():
    from condex._fit.features import counts, cross, with_features

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(1, 5, (600, 4)), columns=[*"abcd"])
    y = X["a"] / X["b"] + (X["c"] + X["d"]) % 2 + X["c"].map(X["c"].value_counts()).rank() / 300

    class Deriving(condex.BoostingRegressor):
        def _learn(self, sample, problem):
            ratio = _core.Feature(_core.Operation.ratio, 0, 1)
            derived = [ratio, cross(sample, 2, 3, 1), counts(sample, 2)]
            return super()._learn(with_features(sample, derived), problem)

    model = Deriving(n_estimators=5, categorical_features=["c", "d"]).fit(X, y).model_
    assert {"ratio(a, b)", "cross(c, d)"} <= set(model.tree_table()["feature"])
    rows = [
        row | {"ratio(a, b)": row["a"] / row["b"], "cross(c, d)": (row["c"], row["d"])}
        for row in X[:50].to_dict("records")
    ]
    assert_allclose(scores_by_the_table(model, rows)[:, 0], model.predict(X[:50]))


def test_a_model_without_trees_has_an_empty_table():
    X, y, _ = smooth(50)
    table = pd.DataFrame(condex.KernelRegressor(n_landmarks=9).fit(X, y).model_.tree_table())
    assert (len(table), table.columns[0]) == (0, "tree")


@each_of(PREDICTORS)
def test_every_supervised_estimator_explains_and_ranks_its_columns(fit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"idle": rng.normal(size=250), "x": rng.normal(size=250)})
    X["code"] = pd.Categorical(rng.choice([-3, 40], 250))
    model = fit(X, X["x"] + (X["code"] == 40))
    parts = model.explain(X)
    assert_allclose(parts.sum(axis=1), model.model_.decision_function(X), atol=1e-5)
    assert model.feature_importances_.argsort().tolist() == [0, 2, 1]
    assert model.feature_importances_.sum() == pytest.approx(1)
    if "Boosting" not in type(model).__name__:
        shuffled = pd.DataFrame(model._kept_rows, columns=X.columns)
        assert_array_equal(np.sort(shuffled, axis=0), np.sort(X.astype(float), axis=0))
        assert len(shuffled.merge(X[["idle", "x"]])) < 10
        sizes = np.abs(model.explain(shuffled)[:, :-1]).sum(axis=0)
        assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=1e-6)
    selector = SelectFromModel(model, prefit=True, importance_getter="feature_importances_")
    assert_array_equal(selector.set_params(threshold="median").get_support(), [False, True, True])


@every_regressor
def test_the_exposure_has_no_importance_and_an_unfitted_estimator_none_at_all(make):
    X, y, _ = claims(400)
    model = make(loss="poisson", exposure="years")
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(NotFittedError):
        model.explain(X)
    assert model.fit(X, y).feature_importances_[1] == 0


def test_stages_end_in_the_prediction_with_an_exposure():
    X, y, _ = claims(300)
    for loss in ("poisson", "squared_error"):
        model = condex.BoostingRegressor(loss, exposure="years", n_estimators=4).fit(X, y)
        assert_allclose([*model.staged_predict(X)][-1], model.predict(X))


def test_importances_follow_partial_fit():
    X, y, _ = smooth()
    assert (
        condex.KernelRegressor(n_landmarks=30).partial_fit(X, y).feature_importances_.argmin() == 1
    )
