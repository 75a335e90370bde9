"""Classifiers with several labels, and with a threshold of their own."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import accuracy_score, get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

import condex
from estimators import reloaded
from samples import every_classifier, smooth


def tagged(rows, seed=0):
    """X, three labels, and their true chances."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    chances = expit(np.c_[4 * X[:, 0], 6 * X[:, 1] ** 2 - 2, 3 * X[:, 0] - 3])
    return X, (rng.random(chances.shape) < chances).astype(int), chances


def exported(model, X):
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    return session.run(["prediction", "probabilities"], {"X": X})


@every_classifier
def test_several_labels_are_learnt_saved_explained_and_exported(make):
    model = make().fit(*tagged(1500)[:2])
    X, Y, truth = tagged(500, seed=1)
    chances, predicted = model.predict_proba(X), model.predict(X)
    assert (np.mean((chances - truth) ** 2, axis=0) < 0.3 * truth.var(axis=0)).all()
    assert_array_equal(predicted, chances > 0.5)
    assert model.score(X, Y) == accuracy_score(Y, predicted)
    assert get_scorer("roc_auc")(model, X, Y) == pytest.approx(roc_auc_score(Y, chances))
    loaded = reloaded(model)
    assert_array_equal(loaded.predict(X), predicted)
    assert_array_equal(loaded.predict_one(X[0]), predicted[0])
    assert_allclose(expit(model.explain(X[:9]).sum(axis=1)), chances[:9], atol=1e-5)
    assert_allclose(exported(model, X)[1], chances, atol=1e-5)

    report = condex.diagnose(model, X, Y)
    assert report.overall.metrics["log_loss"] == pytest.approx(log_loss(Y.ravel(), chances.ravel()))
    table = pd.DataFrame(condex.effects(loaded, X, Y)["column 1"])
    assert table.groupby("output")["effect"].std().idxmax() == "label 1"


def test_each_label_is_boosted_as_it_would_be_alone():
    X, Y, _ = tagged(400)
    settings = {"n_estimators": 3, "max_depth": 2, "subsample": 1, "max_features": 1}
    together = condex.BoostingClassifier(**settings).fit(X, Y)
    for c in range(3):
        alone = condex.BoostingClassifier(**settings).fit(X, Y[:, c])
        assert_allclose(together.predict_proba(X)[:, c], alone.predict_proba(X)[:, 1], atol=1e-4)
    assert_array_equal([*together.staged_predict(X)][-1], together.predict(X))


def test_labels_come_in_any_form_and_suit_scikit_learns_tools():
    X, Y, _ = tagged(300)
    Y, model = (
        Y[:, :2],
        condex.BoostingClassifier(scoring="f1_macro", n_estimators=5, early_stopping=True),
    )
    expected = model.fit(X, Y).model_.to_bytes()
    for form in (Y.astype(bool), pd.DataFrame(Y * 1.0), scipy.sparse.csr_array(Y), Y.tolist()):
        assert model.fit(X, form).model_.to_bytes() == expected
    assert cross_val_predict(model, X, Y, cv=2, method="predict_proba").shape == (300, 2)
    assert model.fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:]).predict(X).shape == (300, 2)


@every_classifier
def test_a_label_that_never_or_always_occurs_is_no_obstacle(make):
    X, Y, _ = tagged(200)
    Y[:, 1], Y[:, 2] = 0, 1
    chances = make().fit(X, Y).predict_proba(X)
    assert_allclose(chances[:, 1:], Y[:, 1:], atol=1e-3)
    assert roc_auc_score(Y[:, 0], chances[:, 0]) > 0.8


@every_classifier
def test_a_threshold_is_kept_in_the_saved_model(make):
    X, y, _ = smooth(noise=0.5)
    labels = np.where(y > 0.3, "yes", "no")
    model = make(threshold=0.2).fit(X, labels)
    chances = model.predict_proba(X)[:, 1]
    expected = np.where(chances >= 0.2, "yes", "no")
    assert (expected != np.where(chances > 0.5, "yes", "no")).any()
    for found in (model.predict(X), reloaded(model).predict(X), exported(model, X)[0]):
        assert_array_equal(found, expected)
    assert [reloaded(model).predict_one(row) for row in X] == expected.tolist()
    errors = condex.diagnose(model, X, labels).overall.metrics["error_rate"]
    assert errors == pytest.approx(np.mean(expected != labels))
    assert model.set_threshold(None).threshold is None
    assert_array_equal(model.predict(X), np.where(chances > 0.5, "yes", "no"))


def test_a_score_of_decisions_chooses_the_rounds_at_the_threshold():
    X, y, _ = smooth(noise=0.5)
    model = condex.BoostingClassifier(threshold=0.2, scoring="accuracy")
    model.fit(X[:150], y[:150] > 0.3, X_val=X[150:], y_val=y[150:] > 0.3)
    assert -model.history_["held_out_loss"].min() == pytest.approx(
        model.score(X[150:], y[150:] > 0.3)
    )


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, [[0, 2], [1, 0], [0, 1]], "0 or 1"),
        ({}, [[0, np.nan], [1, 0], [0, 1]], "0 or 1"),
        ({}, [["a", "b"]] * 3, "0 or 1"),
        ({"loss": "squared_hinge"}, np.eye(3), "log_loss"),
        ({"class_weight": "balanced"}, np.eye(3), "sample_weight"),
        ({"class_weight": "auto"}, [0, 1, 0], "class_weight must be a dict by class or"),
        ({"threshold": 1.5}, [0, 1, 0], r"threshold must be a number in \[0, 1\]"),
        ({"threshold": 0.3}, [0, 1, 2], "more than two classes"),
    ],
)
def test_bad_input_is_refused(settings, y, message):
    with pytest.raises(ValueError, match=message):
        condex.BoostingClassifier(**settings).fit(np.eye(3), y)
