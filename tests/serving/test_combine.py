"""Weighted sums of models, and the engines that are compiled from them on first use."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condex
from condex import _core
from platforms import needs_fork
from serving_models import ROWS, SIGNAL, TRAINING, UNEVEN_WEIGHTS, fitted, numeric_forest


def combined(models, weights):
    cores = [model._core for model in models]
    return condex.Model(_core.Model.combine(cores, weights, cores[0].head))


def weighted_sum(method, models, weights, X):
    return sum(w * getattr(m, method)(X) for m, w in zip(models, weights, strict=True))


def kinds(model):
    return [term["kind"] for term in model._core.describe_terms()]


@cache
def forests_of_folds(outputs):
    """Each gives other rows no weight, so they share a schema but not their target statistics."""
    y = np.column_stack([SIGNAL, SIGNAL**2])[:, :outputs]
    return [
        condex.BoostingRegressor(n_estimators=8, max_leaf_nodes=6 + 5 * fold, random_state=fold)
        .fit(TRAINING, y + fold, sample_weight=np.where(np.arange(len(y)) % 4 == fold, 1e-3, 1))
        .model_
        for fold in range(4)
    ]


@pytest.mark.parametrize("outputs", [1, 2])
def test_forests_merge_into_one_with_the_same_answers(outputs):
    models, weights = forests_of_folds(outputs), [0.5, -0.25, 1, 2]
    merged = condex.Model.from_bytes(combined(models, weights).to_bytes())
    (forest,) = merged._core.describe_terms()
    assert len(forest["tables"]) == 4 * outputs
    assert any(tree["level_sets"] for tree in forest["trees"])
    for method in ("predict", "explain"):
        expected = weighted_sum(method, models, weights, ROWS)
        assert_allclose(getattr(merged, method)(ROWS), expected, rtol=1e-12, atol=1e-12)
    assert_array_equal(
        [merged.predict_one(r) for r in ROWS.to_dict("records")], merged.predict(ROWS)
    )


def test_each_output_has_its_own_weights():
    y = np.column_stack([SIGNAL, SIGNAL**2])
    kernel = condex.KernelRegressor(n_landmarks=20, precision="float64").fit(TRAINING, y).model_
    models = [*forests_of_folds(2)[:3], kernel, kernel]
    weights = np.array([[0.5, 0], [0, 0], [-0.25, 2], [0, 0.75], [1.5, -3]])
    merged = combined(models, np.asfortranarray(weights))
    assert kinds(merged) == ["forest", "kernel"]
    assert len(merged._core.describe_terms()[0]["trees"]) == 3 * 8
    expected = weighted_sum("predict", models, weights, ROWS)
    assert_allclose(merged.predict(ROWS), expected, atol=1e-10)
    assert_allclose([merged.predict_one(r) for r in ROWS.to_dict("records")], expected, atol=1e-10)
    # One output of the first forest is left with no tree at all.
    alone = condex.Model.from_bytes(combined(models[:1], weights[:1]).to_bytes())
    assert_array_equal(alone.predict(ROWS), models[0].predict(ROWS) * [0.5, 0])
    assert_allclose(alone.explain(ROWS), models[0].explain(ROWS) * [0.5, 0], atol=1e-12)


@pytest.mark.parametrize(("target", "counts"), [("outputs", [0, 30]), ("classes", [15, 0, 30])])
@pytest.mark.parametrize("rows", [1, 3, len(ROWS)])
def test_outputs_may_have_different_numbers_of_trees(target, counts, rows):
    model, whole, X = fitted(f"uneven {target}"), fitted(f"forest {target}"), ROWS[:rows]
    (forest,) = model._core.describe_terms()
    assert np.bincount([tree["output"] for tree in forest["trees"]]).tolist() == counts
    for method in ("decision_function", "explain"):
        expected = getattr(whole, method)(X) * np.sum(UNEVEN_WEIGHTS[target], axis=0)
        assert_allclose(getattr(model, method)(X), expected, atol=1e-12)
    assert repr(model) == repr(whole)


@pytest.mark.parametrize("target", ["outputs", "classes"])
def test_a_model_with_no_terms_is_its_intercept(target):
    constant, blend = fitted(f"constant {target}"), fitted(f"blend {target}")
    intercept = fitted(f"forest {target}")._core.intercept
    assert kinds(constant) == []
    assert_array_equal(constant.decision_function(ROWS), np.tile(intercept, (len(ROWS), 1)))
    expected = np.zeros((len(ROWS), ROWS.shape[1] + 1, len(intercept)))
    expected[:, -1] = intercept
    assert_array_equal(constant.explain(ROWS), expected)
    assert repr(constant) == repr(blend)

    assert combined([constant, constant], [0.5, 0.5]).to_bytes() == constant.to_bytes()
    shrunk = combined([constant, blend], [0.75, 0.25])
    assert kinds(shrunk) == ["forest", "kernel"]
    expected = 0.75 * intercept + 0.25 * blend.decision_function(ROWS)
    assert_allclose(shrunk.decision_function(ROWS), expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(), (3,), (8,), (2, 4), (4, 1), (4, 3), (4, 2, 1)])
def test_weights_of_another_shape_are_refused(shape):
    with pytest.raises(ValueError, match="combining needs"):
        combined(forests_of_folds(2), np.ones(shape))


def test_weights_are_finite():
    with pytest.raises(ValueError, match="NaN or infinite"):
        combined(forests_of_folds(2)[:1], [[1, np.nan]])


def test_a_merged_forest_keeps_one_copy_of_a_table():
    forest = fitted("forest mean")
    (merged,) = combined([forest] * 100, [0.01] * 100)._core.describe_terms()
    assert len(merged["tables"]) == len(forest._core.describe_terms()[0]["tables"]) == 1


def test_merged_forests_with_more_thresholds_than_one_sweep_takes():
    rng = np.random.default_rng(0)
    estimator = condex.BoostingRegressor(
        n_estimators=100, max_leaf_nodes=32, min_samples_leaf=2, max_bins=255, early_stopping=False
    )
    models = [estimator.fit(rng.random((600, 70)), rng.normal(size=600)).model_ for _ in range(10)]
    merged, X = combined(models, [0.1] * 10), rng.random((300, 70))
    X[rng.random(X.shape) < 0.05] = np.nan
    trees = merged._core.describe_terms()[0]["trees"]
    splits = {pair for t in trees for pair in zip(t["feature"], t["threshold"], strict=True)}
    thresholds = np.bincount([feature for feature, _ in splits if feature >= 0])
    assert np.ceil(thresholds / 254).sum() > 128
    batch = merged.predict(X)
    assert_allclose(batch, weighted_sum("predict", models, [0.1] * 10, X), atol=1e-12)
    assert_array_equal([merged.predict_one(row) for row in X], batch)


def test_kernel_terms_merge_only_where_they_share_a_basis():
    X = numeric_forest()[1]

    def kernel(y, **settings):
        shared = {"landmarks": X[:30], "length_scale": 2, "penalty": 1e-3, "precision": "float64"}
        return condex.KernelRegressor(**shared | settings).fit(X, y).model_

    models = [
        kernel(X[:, 0], kernel="rbf"),
        numeric_forest()[0],
        kernel(X[:, 1] ** 2, kernel="rbf"),
        kernel(X[:, 0], kernel="matern52"),
        kernel(X[:, 0], kernel="rbf", length_scale=3),
        kernel(X[:, 0], kernel="rbf", landmarks=X[30:60]),
        numeric_forest()[0],
    ]
    weights = np.linspace(-1, 2.5, len(models))
    merged = combined(models, weights)
    assert kinds(merged) == ["kernel", "forest", "kernel", "kernel", "kernel"]
    assert_allclose(merged.predict(X), weighted_sum("predict", models, weights, X), atol=1e-11)


def test_a_combination_has_the_weighted_sum_of_the_scores():
    models = [fitted(f"{part} classes") for part in ("forest", "kernel")]
    expected = weighted_sum("decision_function", models, [0.6, 0.4], ROWS)
    assert_allclose(fitted("blend classes").decision_function(ROWS), expected, atol=1e-5)
    assert combined(models, [1, 0]).to_bytes() == models[0].to_bytes()


def test_models_of_other_columns_are_not_combined():
    with pytest.raises(ValueError, match="same columns and outputs"):
        combined([fitted("forest mean"), numeric_forest()[0]], [0.5, 0.5])


def test_threads_may_be_the_first_to_predict_at_once():
    model, X = numeric_forest()
    table, barrier = _core.Table.dense(X), Barrier(4)
    cores = [
        _core.Model.combine([model._core] * 64, [1 / 64] * 64, model._core.head) for _ in range(20)
    ]

    def serve(_):
        results = []
        for core in cores:
            barrier.wait(timeout=60)
            results.append(core.predict(table, None, _core.Output.scores, 1)[:, 0])
        return results

    with ThreadPoolExecutor(4) as pool:
        results = np.concatenate(list(pool.map(serve, range(4))))
    assert_allclose(results[0], model.predict(X), atol=1e-12)
    assert (results == results[0]).all()


@needs_fork
def test_a_child_forked_while_a_thread_compiles_can_predict(tmp_path):
    numeric_forest()[0].save(tmp_path / "model.cdx")
    program = """
        import os, signal, threading, time, numpy as np, condex
        from condex import _core

        model, X = condex.load("model.cdx"), np.zeros((1, 3))
        core = _core.Model.combine([model._core] * 4096, [1 / 4096] * 4096, model._core.head)

        def serves():
            scores = core.predict(_core.Table.dense(X), None, _core.Output.scores, 1)
            return np.allclose(scores, model.predict(X))

        thread = threading.Thread(target=serves)
        thread.start()
        time.sleep(0.002)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if serves() else 1)
        print(os.wait()[1])
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "0\n"
