"""What turns scores into predictions: an exposure, a threshold, and several labels."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import condex
from condex import _core
from derived_samples import NO_CLASSES, sample_of
from onnx_outputs import run
from serving_models import ROWS, fitted

X = np.array([[1, 0.5], [-2, 3], [0.25, 1], [4, 0]])
SAMPLE = sample_of(X)
EXPOSED = SAMPLE.schema.with_exposure(1)
LOG_LOSS = _core.Objective.classification("log_loss", 2)


def line(schema, head, slopes=(0.5,)):
    """1 + slope · (first column + second column), for each slope."""
    encoder = _core.Encoder(schema, [_core.Encoding(j, _core.Method.number, [0]) for j in (0, 1)])
    core = _core.Model.linear(schema, head, np.ones(len(slopes)), encoder, [0, 0], [slopes] * 2)
    return condex.Model.from_bytes(core.to_bytes())


def exposed(loss):
    return line(EXPOSED, _core.Head(_core.Objective.regression(loss), NO_CLASSES, False, False))


@pytest.mark.parametrize(("loss", "link"), [("poisson", np.exp), ("squared_error", np.positive)])
def test_an_exposure_multiplies_the_mean_and_is_no_feature(loss, link):
    model, expected = exposed(loss), X[:, 1] * link(1 + X[:, 0] / 2)
    outputs = run(model, X)
    for found in (
        model.predict(X),
        model.predict(np.asfortranarray(X)),
        model.predict(scipy.sparse.csr_array(X)),
        [model.predict_one(row) for row in X],
        link(model.decision_function(X)),
        link(model.explain(X).sum(axis=1)),
        outputs["prediction"],
        link(outputs["scores"][:, 0]),
    ):
        assert_allclose(found, expected, rtol=1e-13)


def test_learners_see_no_exposure():
    data = replace(SAMPLE, schema=EXPOSED).data
    assert_array_equal(_core.coded_rows(data), X * [1, 0])
    assert not _core.coded_columns(data, [1]).any()
    assert_array_equal(_core.exposures(SAMPLE.table, EXPOSED), X[:, 1])
    assert_allclose(_core.scores_on(exposed("poisson")._core, data, 1)[:, 0], 1 + X[:, 0] / 2)


def test_an_exposure_that_is_negative_or_not_finite_is_refused():
    model, rows = exposed("poisson"), np.array([[0, -1], [0, np.nan], [0, np.inf]])
    for row in rows:
        for answer in (
            model.predict_one,
            lambda x: model.predict([x]),
            lambda x: model.explain([x]),
        ):
            with pytest.raises(ValueError, match="column 1 is the exposure, so it must be finite"):
                answer(row)
    assert np.isnan(run(model, rows)["prediction"]).all()


def test_a_classifier_takes_no_exposure():
    with pytest.raises(ValueError, match="needs a regression"):
        line(EXPOSED, _core.Head(LOG_LOSS, _core.Labels.of_texts(["a", "b"]), False, False))


@pytest.mark.parametrize("name", ["forest binary", "kernel hinge"])
def test_the_second_class_is_chosen_from_the_threshold_on(name):
    plain = fitted(name)
    values = plain.predict_proba(ROWS)[:, 1] if "binary" in name else plain.decision_function(ROWS)
    threshold = np.sort(values)[30]
    model = condex.Model.from_bytes(plain._core.with_threshold(threshold).to_bytes())
    expected = plain.classes[(values >= threshold) * 1]
    assert (expected != plain.predict(ROWS)).any()
    assert_array_equal(model.predict(ROWS), expected)
    assert_array_equal([model.predict_one(row) for row in ROWS.to_dict("records")], expected)
    clear = np.abs(values - threshold) > 1e-4
    assert_array_equal(run(model, ROWS)["prediction"][clear], expected[clear])
    assert model._core.with_threshold(None).to_bytes() == plain.to_bytes()


@pytest.mark.parametrize(
    ("name", "threshold", "message"),
    [
        ("forest classes", 0.5, "two classes"),
        ("forest mean", 0.5, "two classes"),
        ("forest binary", 1.5, "from 0 to 1"),
        ("kernel hinge", np.nan, "finite"),
    ],
)
def test_a_threshold_that_means_nothing_is_refused(name, threshold, message):
    with pytest.raises(ValueError, match=message):
        fitted(name)._core.with_threshold(threshold)


def test_several_labels_are_decided_apart():
    slopes, classes = [-2, 0.5, -0.3], _core.Labels.of_numbers([0, 1], "i")
    model = line(SAMPLE.schema, _core.Head(LOG_LOSS, classes, False, False, True), slopes)
    scores, outputs = 1 + np.outer(X.sum(axis=1), slopes), run(model, X)
    for found in (model.predict_proba(X), outputs["probabilities"]):
        assert_allclose(found, expit(scores))
    for found in (model.predict(X), outputs["prediction"], [model.predict_one(row) for row in X]):
        assert_array_equal(found, scores > 0)
