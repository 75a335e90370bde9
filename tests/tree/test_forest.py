"""Serving and storing forests."""

import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import scipy.sparse

import condex
from boosting_helpers import classifier, coarse_problem, mixed_frame, regressor, trees_of
from condex.bench import friedman
from condex.reference.boosting import BoostedModel


def walked_in_numpy(estimator, X):
    return BoostedModel(estimator.model_._core.intercept[0], trees_of(estimator)).scores(X)


def in_batches(predict, X, size):
    return np.concatenate([predict(X[i : i + size]) for i in range(0, X.shape[0], size)])


@pytest.mark.parametrize("leaves", [2, 31, 64, 65, 256, 257])
@pytest.mark.parametrize("size", [1, 5, 33, 700])
def test_every_batch_size_gives_the_bits_of_a_plain_walk(leaves, size):
    X, y = coarse_problem(missing=0.1)
    model = regressor(max_leaf_nodes=leaves, min_samples_leaf=1).fit(X, y)
    X = X[:700]
    np.testing.assert_array_equal(in_batches(model.predict, X, size), walked_in_numpy(model, X))


@pytest.mark.parametrize(("width", "density"), [(70, 0.6), (128, 0.05), (140, 0.6)])
def test_a_wide_row_gives_the_bits_of_a_plain_walk(width, density):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, width)) * (rng.random((1500, width)) < density)
    X[rng.random(X.shape) < 0.02] = np.nan
    model = regressor(n_estimators=40, max_leaf_nodes=40).fit(X, np.nansum(X, axis=1))
    X = X[:600]
    expected = walked_in_numpy(model, X)
    np.testing.assert_array_equal(list(map(model.model_.predict_one, X)), expected)
    for rows in (X, scipy.sparse.csr_matrix(X)):
        for size in (9, 600):
            np.testing.assert_array_equal(in_batches(model.predict, rows, size), expected)


@pytest.mark.parametrize("size", [1, 7, 100])
def test_categories_and_classes_do_not_depend_on_the_batch(size):
    frame, score = mixed_frame()
    model = classifier(n_estimators=50).fit(frame, np.digitize(score, [0, 1]))
    expected = model.decision_function(frame)[:150]
    np.testing.assert_array_equal(in_batches(model.decision_function, frame[:150], size), expected)


def test_one_row_of_many_uneven_trees_gives_the_bits_of_a_plain_walk():
    X, y = coarse_problem(missing=0.1)
    model = regressor(warm_start=True, min_samples_leaf=1)
    for trees, leaves in (60, 3), (70, 40), (200, 9):
        model.set_params(n_estimators=trees, max_leaf_nodes=leaves).fit(X, y)
    found = list(map(model.model_.predict_one, X[:300]))
    np.testing.assert_array_equal(found, walked_in_numpy(model, X[:300]))


def test_a_feature_may_have_more_thresholds_than_a_byte_holds():
    model = regressor(warm_start=True, max_leaf_nodes=100, min_samples_leaf=1)
    for seed in range(4):
        X, y = friedman(1000, seed=seed)
        model.set_params(n_estimators=10 * (seed + 1)).fit(X[:, :1], y)
    assert len({node.threshold for tree in trees_of(model) for node in tree}) > 600
    X[::7] = np.nan
    np.testing.assert_array_equal(model.predict(X[:, :1]), walked_in_numpy(model, X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 1000])
def test_a_threshold_and_its_neighbouring_floats_reach_the_right_leaves(dtype, size):
    x = np.r_[np.arange(-30, 31, 4) / 8, np.arange(40, 60) / 10][:, None]
    model = regressor(min_samples_leaf=1).fit(x, np.random.default_rng(0).random(len(x)))
    cuts = np.unique([node.threshold for tree in trees_of(model) for node in tree]).astype(dtype)
    special = np.array([0.0, -0.0, np.inf, -np.inf], dtype)
    probes = np.r_[np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf), special][:, None]
    expected = walked_in_numpy(model, probes.astype(np.float64))
    for served in (model, condex.Model.from_bytes(model.model_.to_bytes())):
        np.testing.assert_array_equal(in_batches(served.predict, probes, size), expected)


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (-np.inf, np.inf), (1e308, 1.7e308)])
def test_any_two_distinct_floats_can_be_split(pair):
    x, y = np.tile(pair, 20)[:, None], np.tile([0.0, 1.0], 20)
    model = regressor(n_estimators=1, learning_rate=1).fit(x, y)
    np.testing.assert_allclose(model.predict(x), y, atol=1e-6)


@pytest.mark.parametrize("size", [1, 400])
def test_sparse_rows_predict_as_dense_ones(size):
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 4, (400, 50)) * (rng.random((400, 50)) < 0.2)
    model = regressor(categorical_features=[0, 1]).fit(X, X[:, :9].sum(1))
    sparse = scipy.sparse.csr_array(X)
    np.testing.assert_array_equal(in_batches(model.predict, sparse, size), model.predict(X))


def test_bytes_round_trip():
    frame, y = mixed_frame()
    model = regressor().fit(frame, y).model_
    loaded = condex.Model.from_bytes(model.to_bytes())
    assert loaded.to_bytes() == model.to_bytes()
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))


def test_a_damaged_forest_with_a_right_checksum_is_refused_or_safe():
    frame, y = mixed_frame()
    frame = frame[["x0", "c6"]]
    data = regressor(n_estimators=2).fit(frame, y).model_.to_bytes()
    header_bytes, forest_bytes, refused = 24, 700, 0
    for place in range(len(data) - forest_bytes, len(data)):
        for flip in (1, 128):
            damaged = bytearray(data)
            damaged[place] ^= flip
            struct.pack_into("<I", damaged, 12, zlib.crc32(damaged[header_bytes:]))
            try:
                model = condex.Model.from_bytes(damaged)
            except condex.ModelFileError:
                refused += 1
            else:
                np.testing.assert_array_equal(
                    model.predict(frame[:1]), model.predict(frame[:64])[:1]
                )
    assert refused > 300


def test_every_instruction_set_grows_and_serves_the_same_forest():
    script = (
        "import zlib; from boosting_helpers import *; X, y = mixed_frame();"
        "models = [regressor().fit(X, y, w).model_ for w in (None, X.smooth)];"
        "print([(zlib.crc32(m.to_bytes()), zlib.crc32(m.predict(X))) for m in models])"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=environment | {"CONDEX_ISA": isa}
        )
        for isa in condex._core.supported_instruction_sets()
    }
    assert len(outputs) == 1
