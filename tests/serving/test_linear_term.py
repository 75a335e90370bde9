import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import condex
from condex import _core
from condex._core import Encoding, Method
from derived_samples import problem_of, sample_of
from onnx_outputs import run

X = pd.DataFrame(
    {
        "t": [-3, 0.5, 40, 1e6, np.nan, np.inf],
        "shop": ["a", "b", "a", None, "b", "b"],
    }
)
SAMPLE = sample_of(X)
SLOPES = (0, 1, 2.0, np.array([10, 20, 30.0]), -np.inf, np.inf)


def linear(encodings, centre, coefficients, slopes=()):
    schema, head = SAMPLE.schema, problem_of(SAMPLE).head
    encoder = _core.Encoder(schema, encodings)
    return _core.Model.linear(schema, head, [7], encoder, centre, coefficients, slopes)


@pytest.mark.parametrize(
    ("encoding", "features"),
    [
        (Encoding(0, Method.number, [9], True), [[-3, 0.5, 40, 1e6, 9, 9], [0, 0, 0, 0, 1, 1]]),
        (Encoding(0, Method.number, [9], lowest=0, highest=2), [[0, 0.5, 2, 2, 9, 2]]),
        (Encoding(0, Method.circle, [2]), [[-1, 0, 1, 1, 0, 0], [0, 1, 0, 0, 0, 0]]),
        (Encoding(0, Method.compressed, [0, 1]), [np.arcsinh([-3, 0.5, 40, 1e6, 0, 0])]),
        (Encoding(1, Method.one_hot, []), [[1, 0, 1, 0, 0, 0], [0, 1, 0, 0, 1, 1]]),
        (Encoding(1, Method.table, [4, 5, 6]), [[4, 5, 4, 6, 5, 5]]),
    ],
)
def test_each_encoding_gives_its_features(encoding, features):
    features, coefficients = np.transpose(features), np.arange(2.0, 2 + len(features))
    assert_allclose(
        _core.Encoder(SAMPLE.schema, [encoding]).encode(SAMPLE.data), features, 0, 1e-12
    )
    model = condex.Model(linear([encoding], np.ones_like(coefficients), coefficients))
    expected = 7 + (features - 1) @ coefficients
    assert_allclose(model.predict(X), expected, atol=1e-12)
    assert_allclose(run(model, X)["prediction"], expected, atol=1e-12)


def test_each_level_has_its_own_slope_which_is_credited_to_the_number():
    bounded = (0, 1, 0.0, np.array([1, 2, 3.0]), 0, 1)
    model = condex.Model.from_bytes(linear([], [], [], [SLOPES, bounded]).to_bytes())
    rise = np.array([-50, -30 + 1, 380 + 1, 30 * (1e6 - 2) + 3, 0, 2])
    assert_allclose(model.predict(X), 7 + rise)
    assert_allclose(run(model, X)["prediction"], 7 + rise)
    assert_allclose(model.explain(X), np.c_[rise, np.zeros(6), np.full(6, 7)])


def test_terms_with_one_encoder_merge():
    line = [Encoding(0, Method.number, [0])]
    models = [linear(line, [1], [2], [SLOPES]), linear(line, [1], [5]), linear(line, [3], [5])]
    total = _core.Model.combine(models, [0.5, 2, 1], models[0].head)
    assert total.term_count == 2
    expected = np.dot([0.5, 2, 1], [condex.Model(model).predict(X) for model in models])
    assert_allclose(condex.Model(total).predict(X), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([Encoding(2, Method.number, [0])], [0], [1]), "does not suit its column"),
        (([Encoding(1, Method.number, [0])], [0], [1]), "does not suit its column"),
        (([Encoding(0, Method.number, [0], False, 1, 0)], [0], [1]), "does not suit its column"),
        (([Encoding(0, Method.number, [0])], [0], [1, 2]), "for each feature"),
        (([Encoding(0, Method.number, [0])], [0], [np.nan]), "for each feature"),
        (([], [], [], [(1, 0, *SLOPES[2:])]), "slopes suit no columns"),
    ],
)
def test_parts_that_disagree_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        linear(*arguments)
