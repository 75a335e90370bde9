import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import condex
from condex import _core
from onnx_outputs import run
from serving_models import (
    ROWS,
    SIGNAL,
    TRAINING,
    every_model,
    fitted,
    gives_probabilities,
    numeric_forest,
    offset_of,
    rows_around_thresholds,
)


@every_model
def test_every_model_and_link_with_categories_and_missing_values(name):
    model, offset = fitted(name), offset_of(name)
    outputs, expected = run(model, ROWS, offset), model.predict(ROWS, offset=offset)
    # The core may evaluate a kernel in float32.
    tolerance = 1e-4 if name.startswith(("kernel", "blend", "paired")) else 1e-12
    close = {"rtol": tolerance, "atol": tolerance, "strict": True}
    if model.classes is None:
        assert_allclose(outputs["prediction"], expected, **close)
    else:
        assert outputs["prediction"].tolist() == expected.tolist()
    scores = model.decision_function(ROWS, offset=offset).reshape(len(ROWS), -1)
    assert_allclose(outputs["scores"], scores, **close)
    assert ("probabilities" in outputs) == gives_probabilities(name)
    if gives_probabilities(name):
        assert_allclose(outputs["probabilities"], model.predict_proba(ROWS), **close)


@pytest.mark.parametrize("kernel", ["matern12", "matern32", "matern52", "rbf"])
def test_every_kernel_with_a_learnt_metric_far_from_the_origin(kernel):
    X = numeric_forest()[1]
    estimator = condex.KernelRegressor(kernel=kernel, n_landmarks=30, precision="float64")
    estimator.fit(X + 1e9, np.sin(X[:, 0] + X[:, 1]))
    rows = np.vstack([X + 1e9, estimator.landmarks_, [np.nan, 1e9, 1e9], [1e300, 0, 0]])
    assert_allclose(run(estimator, rows)["prediction"], estimator.predict(rows), atol=1e-6)


def test_heavy_tailed_columns():
    logs = numeric_forest()[1]
    X = np.exp(2 * logs)
    model = condex.KernelRegressor(n_landmarks=30).fit(X, logs.sum(axis=1)).model_
    X[:3, 0] = np.nan, -1e300, np.inf
    assert_allclose(run(model, X)["prediction"], model.predict(X), atol=1e-6)


def test_a_row_that_a_kernel_refuses_gives_nan():
    assert np.isnan(run(fitted("kernel mean"), ROWS.assign(price=np.inf))["prediction"]).all()


def test_values_on_and_beside_thresholds_reach_the_same_leaves():
    model, X = numeric_forest()
    rows = np.vstack([rows_around_thresholds(model, X[0]), [np.inf, -np.inf, np.nan]])
    assert_allclose(run(model, rows)["prediction"], model.predict(rows), atol=1e-12)


@pytest.mark.parametrize("leaves", [2, 3, 31])
def test_roots_whose_children_are_a_leaf_and_a_split(leaves):
    X, y = load_iris(return_X_y=True)
    estimator = condex.BoostingClassifier(max_leaf_nodes=leaves).fit(X, y)
    assert_allclose(run(estimator, X)["probabilities"], estimator.predict_proba(X), atol=1e-12)
    fields = next(
        n for n in estimator.to_onnx().graph.node if n.op_type == "TreeEnsemble"
    ).attribute
    lists = {field.name: np.array(field.ints, int) for field in fields}
    assert (lists["nodes_truenodeids"] != lists["nodes_falsenodeids"])[lists["tree_roots"]].all()


def test_an_early_stopped_forest():
    noisy = SIGNAL + np.random.default_rng(0).normal(size=len(SIGNAL))
    estimator = condex.BoostingRegressor(n_estimators=500, learning_rate=0.3, early_stopping=True)
    estimator.fit(TRAINING, noisy)
    assert len(estimator.model_._core.describe_terms()[0]["trees"]) < 500
    assert_allclose(run(estimator, ROWS)["prediction"], estimator.predict(ROWS), atol=1e-12)


def test_deep_splits_on_large_sets_of_levels():
    rng = np.random.default_rng(0)
    codes = rng.integers(255, size=(20_000, 2))
    estimator = condex.BoostingRegressor(
        n_estimators=10, learning_rate=0.1, max_leaf_nodes=63, categorical_features=[0, 1]
    )
    estimator.fit(codes, rng.normal(size=255)[codes].sum(axis=1))
    odd = [[code, 0] for code in (np.nan, -1, 2.5, 256, 1e10, -0.0)]
    rows = np.vstack([codes[:2000], odd])
    assert_allclose(run(estimator, rows)["prediction"], estimator.predict(rows), atol=1e-12)


def test_a_split_on_missing_alone():
    frame = pd.DataFrame({"note": ["a", "b", None] * 40, "x": [1.0, np.nan] * 60})
    y = frame.isna() @ [1.0, 3.0]
    estimator = condex.BoostingRegressor(n_estimators=3, min_samples_leaf=1).fit(frame, y)
    assert_allclose(run(estimator, frame)["prediction"], estimator.predict(frame), atol=1e-12)


@pytest.mark.parametrize("columns", [["city"], ["weight"]])
def test_a_model_without_a_split_and_no_rows(columns):
    estimator = condex.BoostingRegressor(n_estimators=2).fit(TRAINING[columns], np.full(1500, 3.0))
    assert_array_equal(run(estimator, ROWS[columns])["prediction"], np.full(len(ROWS), 3.0))
    assert run(estimator, ROWS[columns][:0])["prediction"].shape == (0,)


def test_a_kernel_that_the_exporter_does_not_know_is_refused():
    forest, X = numeric_forest()
    features = condex.Nystroem(n_components=1, kernel="laplacian").fit(X).model_._core
    regressor = condex.Model(_core.Model.combine([features], [1], forest._core.head))
    with pytest.raises(NotImplementedError, match="only the Matérn and RBF"):
        regressor.to_onnx()


def test_the_graph_is_written_to_a_path(tmp_path):
    exported = fitted("forest mean").to_onnx(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == exported.SerializeToString()
