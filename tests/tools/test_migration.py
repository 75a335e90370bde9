"""Other libraries' parameters get an error that says what to use here."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import condex
from condex._estimators.migration import RENAMES

X, y = np.arange(80.0).reshape(40, 2), np.arange(40) % 2
ESTIMATORS = [name for name in condex.__all__ if hasattr(getattr(condex, name), "fit")]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: condex.BoostingRegressor(num_leaves=8), "BoostingRegressor(max_leaf_nodes=...)"),
        (lambda: condex.BoostingRegressor(num_leaves=8, reg_lambda=1), "l2_regularization"),
        (lambda: condex.BoostingRegressor(alpha=0.9), "quantile="),
        (lambda: condex.BoostingRegressor(gamma=1), "Nothing here is like it"),
        (lambda: condex.BoostingRegressor(max_dept=3), "Did you mean 'max_depth'?"),
        (lambda: condex.KernelRegressor(gamma=1), "length_scale="),
        (lambda: condex.KernelClassifier(C=1), "penalty="),
        (lambda: condex.Regressor(num_leaves=8), "take that, as max_leaf_nodes"),
        (lambda: condex.Classifier(learning_rate=0.1), "Only BoostingRegressor and"),
        (lambda: condex.Classifier().fit(X, y, eval_set=[(X, y)]), "Use fit(X_val=, y_val=)."),
        (lambda: condex.Classifier().fit(X, y, callbacks=[]), "Use set_callbacks()."),
        (lambda: condex.Regressor().fit(X, y, cat_features=[0]), "Regressor(categorical_features="),
        (lambda: condex.Regressor().fit(X, y, exposure="years"), "a parameter of Regressor()"),
        (lambda: condex.Regressor().predict(X, pred_contrib=True), "Use explain()."),
        (lambda: condex.Classifier().predict_proba(X, raw_score=True), "decision_function()"),
    ],
)
def test_a_foreign_keyword_is_answered_with_ours(call, words):
    with pytest.raises(TypeError, match=re.escape(words)):
        call()


def test_set_params_gives_the_same_advice_also_when_nested():
    with pytest.raises(ValueError, match="max_leaf_nodes="):
        condex.BoostingRegressor().set_params(num_leaves=8)
    wrapper = condex.ConditionalDistribution(condex.BoostingRegressor())
    with pytest.raises(ValueError, match="min_samples_leaf="):
        wrapper.set_params(estimator__min_child_samples=8)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_wrong_call_of_any_method_names_the_users_own_class(name):
    estimator = getattr(condex, name)()
    methods = [m for m in dir(estimator) if m[0] != "_" and m[-1] != "_" and hasattr(estimator, m)]
    methods = [m for m in methods if inspect.ismethod(getattr(estimator, m))]
    own = [m for m in methods if getattr(estimator, m).__module__.startswith("condex")]
    assert {"fit", "save"} < set(own)
    for method in own:
        with pytest.raises(TypeError, match=rf"^{name}\.{method}\(\) "):
            getattr(estimator, method)(*range(9))


def test_a_models_errors_name_no_internal_class():
    model = condex.BoostingRegressor(n_estimators=1).fit(X, y).model_
    with pytest.raises(TypeError, match=r"^Model\.quantile\(\) "):
        model.quantile()
    for call in (model.save, condex.load):
        with pytest.raises(TypeError, match=r"^expected str, bytes or os\.PathLike"):
            call(None)


def test_a_type_error_from_inside_a_call_is_left_alone():
    with pytest.raises(TypeError, match=r"^X is a dict"):
        condex.BoostingRegressor().fit({}, y)


def test_all_that_the_table_recommends_exists():
    estimators = [condex.BoostingRegressor(), condex.BoostingClassifier(), condex.KernelRegressor()]
    parameters = set().union(*(estimator.get_params() for estimator in estimators))
    fitted = condex.BoostingRegressor(n_estimators=1).fit(X, y)
    for ours in filter(None, (row.ours for row in RENAMES)):
        path, is_call, arguments = ours.partition("(")
        if is_call:
            owner = fitted.model_ if path.startswith("model_.") else fitted
            accepted = inspect.signature(getattr(owner, path.rpartition(".")[2])).parameters
            assert set(re.findall(r"\w+", arguments)) <= set(accepted)
        else:
            assert ours in parameters


def test_the_migration_page_shows_the_table():
    lines = []
    for ours, theirs, note in RENAMES:
        cells = [", ".join(f"`{name}`" for name in theirs.split()), ours and f"`{ours}`", note]
        lines.append(f"| {' | '.join(cells)} |".replace("|  |", "| |"))
    table = "\n".join(lines)
    page = Path(__file__).parents[2] / "docs" / "migrating.md"
    assert f"--- |\n{table}\n\n" in page.read_text(), f"the page should have these rows:\n{table}"
