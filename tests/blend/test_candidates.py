import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import condex
from condex import BoostingRegressor, Classifier, KernelClassifier, Regressor
from condex._fit.learner import Problem
from condex._fit.resampling import Resampling
from condex._fit.trees import Trees
from condex._model.summary import summarize
from condex.bench import rmse
from onnx_outputs import run
from samples import head_of, sample_of


def crossed(rows, seed=0):
    """The target is a number for each pair of two categories' levels, and a step in a ratio."""
    rng = np.random.default_rng(seed)
    a, b, idle = rng.integers(15, size=(3, rows))
    debt, income = rng.lognormal(size=(2, rows))
    X = pd.DataFrame({"a": a, "b": b, "idle": idle}).astype(str).radd("level ")
    X = X.assign(debt=debt, income=income)
    mean = np.random.default_rng(9).normal(size=(15, 15))[a, b] + 3 * (debt / income > 1.5)
    return X, mean + rng.normal(0, 0.3, rows), mean


@pytest.fixture(scope="module")
def crossed_model():
    return Regressor(n_landmarks=0).fit(*crossed(2500)[:2])


def test_a_cross_and_a_ratio_are_found_and_named(crossed_model):
    X, _, mean = crossed(2000, seed=1)
    plain = BoostingRegressor().fit(*crossed(2500)[:2])
    assert rmse(mean, crossed_model.predict(X)) < 0.75 * rmse(mean, plain.predict(X))
    heaviest = max(crossed_model.components_.values(), key=lambda part: part.weight)
    assert "the ratio of" in heaviest.description
    assert "cross" in heaviest.description


def test_screened_features_are_served_explained_and_exported(crossed_model, tmp_path):
    X = crossed(50, seed=2)[0]
    X.loc[0, "a"], X.loc[1, "income"] = "unseen", 0
    expected = crossed_model.predict(X)
    crossed_model.save(tmp_path / "model.cdx")
    served = condex.load(tmp_path / "model.cdx")
    assert_allclose([served.predict_one(row) for row in X.to_dict("records")], expected)
    contributions = served.explain(X)
    assert contributions.shape == (50, X.shape[1] + 1)
    assert_allclose(contributions.sum(axis=1), expected, atol=1e-9)
    assert_allclose(np.ravel(run(served, X)["prediction"]), expected, atol=1e-5)


def test_crosses_of_noise_do_not_leak_the_target():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(40, size=(3000, 4))).astype("category")
    y = rng.normal(size=3000)
    model = Regressor(n_landmarks=0).fit(X[:1500], y[:1500])
    assert rmse(y[1500:], model.predict(X[1500:])) < 1.01 * y[1500:].std()
    losses = [part.held_out_loss for part in model.components_.values()]
    assert min(losses) > 0.98 * model.components_["constant"].held_out_loss


def test_constraints_hold_in_every_candidate():
    X, y, _ = crossed(600)
    model = Regressor(monotonic_cst={"income": -1}, interaction_cst=[["a", "debt"]]).fit(X, y)

    def at(**values):
        return model.predict(X.assign(**values))

    assert (np.diff([at(income=income) for income in np.linspace(0, 9, 30)], axis=0) <= 1e-12).all()
    assert_allclose(
        at(debt=3, income=0.5) - at(debt=1, income=0.5),
        at(debt=3, income=4) - at(debt=1, income=4),
        atol=1e-9,
    )


def test_the_notebook_view_says_what_was_chosen_and_keeps_names_as_text():
    X, y, _ = crossed(400)
    model = Regressor(n_landmarks=0).fit(X.rename(columns={"debt": "<b>debt"}), y)
    assert "trees of up to" in model._repr_html_()
    assert "&lt;b&gt;debt" in model._repr_html_()
    assert "<b>debt" not in model._repr_html_()
    assert "This model blends" not in Regressor()._repr_html_()


def test_drawn_thresholds_spread_along_a_slope_and_stay_at_a_jump():
    rng = np.random.default_rng(0)
    x, noise = np.arange(200.0), rng.normal(0, 1, 200)

    def thresholds(y):
        sample = sample_of(x[:, None], y)
        stump = Trees(1, 1.0, 2, subsample=1.0, max_features=1.0, temperature=10.0)
        problems = [Problem(head_of(sample), Resampling(seed), 1) for seed in range(20)]
        forests = [stump.boost(sample.data, one).model.describe_terms()[0] for one in problems]
        return np.array([forest["trees"][0]["threshold"][0] for forest in forests])

    assert thresholds(x / 100 + noise).std() > 10
    assert abs(np.median(thresholds(10.0 * (x > 119) + noise)) - 119.5) <= 2


def test_no_jump_is_put_where_there_are_no_rows():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 3, 300), rng.uniform(7, 10, 300)]
    model = Regressor().fit(x[:, None], np.sqrt(1 + x**2) * 0.7 + rng.normal(0, 0.1, 600))
    assert np.abs(np.diff(model.predict(np.linspace(3, 7, 200)[:, None]))).max() < 0.7


def test_a_few_categories_that_matter_are_found_among_many():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(20, size=(2600, 200)), rng.normal(0, 0.6, (5, 20))
    y = sum(effects[j, codes[:, j]] for j in range(5)) + rng.normal(0, 0.5, 2600)
    X = pd.DataFrame(codes).add_prefix("c").astype("category")
    ours, peer = (
        rmse(y[600:], model.fit(X[:600], y[:600]).predict(X[600:]))
        for model in (BoostingRegressor(), LGBMRegressor(verbose=-1, n_jobs=1))
    )
    assert ours < 1.05 * peer


def test_many_classes_of_five_rows_are_learnt_nearly_as_by_their_true_form():
    rng = np.random.default_rng(0)
    y = np.tile(np.arange(60), 15)
    X = rng.normal(size=(60, 8))[y] + rng.normal(0, 0.5, (900, 8))
    blend, kernel, gaussians = (
        log_loss(y[300:], model.fit(X[:300], y[:300]).predict_proba(X[300:]))
        for model in (Classifier(), KernelClassifier(), LinearDiscriminantAnalysis())
    )
    assert max(blend, kernel) < 1.5 * gaussians


def test_a_description_counts_trees_and_leaves():
    X = np.random.default_rng(0).random((200, 2))
    forest = condex.BoostingRegressor(n_estimators=7, max_leaf_nodes=5).fit(X, X.sum(axis=1))
    assert summarize(forest.model_._core) == "7 trees of up to 5 leaves"
