"""Forests whose leaves hold vectors, against a plain walk and against one tree for each output."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condex
from condex import _core
from condex._convert.forest import Node

WIDTH = 12


def random_tree(rng, first, outputs, leaves):
    """Its leaves have their rows in no order, and its paths are long."""
    nodes, tips = [Node(1.0)], [0]
    while len(tips) < leaves:
        node = nodes[tips.pop(rng.choice([-1, rng.integers(len(tips))]))]
        node.feature, node.left = int(rng.integers(WIDTH)), len(nodes)
        node.threshold, node.missing_left = round(rng.normal(), 1), bool(rng.integers(2))
        share = rng.uniform(0.1, 0.9)
        tips += [len(nodes), len(nodes) + 1]
        nodes += [Node(node.cover * share), Node(node.cover * (1 - share))]
    for row, tip in enumerate(rng.permutation(tips)):
        nodes[tip].left = row
    return first, nodes, rng.normal(size=(leaves, outputs))


def mixed_trees(outputs, leaves):
    rng, half = np.random.default_rng(outputs), outputs // 2
    ranges = [(1, 1), (0, 1), *[(0, outputs)] * 18, (1, 1), (half, outputs - half), (0, outputs)]
    trees = [random_tree(rng, *span, rng.integers(2, 32)) for span in ranges]
    return [*trees, random_tree(rng, 0, outputs, 1), random_tree(rng, 0, outputs, leaves)]


def model_of(trees, outputs):
    link, start = _core.Link.identity, np.arange(outputs, dtype=float)
    return condex.Model(_core.forest_model([], [None] * WIDTH, link, None, start, [], trees))


def rows(count):
    X = np.random.default_rng(0).normal(size=(count, WIDTH)).round(1)
    return np.where(X == 0.3, np.nan, X)


def walked(trees, outputs, X):
    scores = np.tile(np.arange(outputs, dtype=float), (len(X), 1))
    for first, nodes, values in trees:
        reaching = {0: np.arange(len(X))}
        for at, node in enumerate(nodes):
            here = reaching[at]
            if node.feature < 0:
                scores[here, first : first + values.shape[1]] += values[node.left]
                continue
            x = X[here, node.feature]
            left = np.where(np.isnan(x), node.missing_left, x <= node.threshold)
            reaching |= {node.left: here[left], node.left + 1: here[~left]}
    return scores


# The largest tree decides which engines can serve the forest.
@pytest.mark.parametrize("leaves", [40, 100, 300])
@pytest.mark.parametrize("outputs", [2, 10, 77])
def test_every_engine_adds_each_outputs_trees_in_order(outputs, leaves):
    trees, X = mixed_trees(outputs, leaves), rows(700)
    model, expected = model_of(trees, outputs), walked(trees, outputs, X)
    for count in (1, 3, 10, 70, 700):
        assert_array_equal(model.predict(X[:count]), expected[:count])
    assert_array_equal([model.predict_one(row) for row in X[:20]], expected[:20])


def test_explanations_and_tables_are_those_of_one_tree_for_each_output():
    trees, X = mixed_trees(5, leaves=150), rows(20)
    apart = [(c, nodes, v[:, None]) for at, nodes, all in trees for c, v in enumerate(all.T, at)]
    model, peer = model_of(trees, 5), model_of(apart, 5)
    assert_allclose(model.explain(X), peer.explain(X), atol=1e-12)
    ours, theirs = (pd.DataFrame(one.tree_table()) for one in (model, peer))
    pd.testing.assert_frame_equal(ours.drop(columns="tree"), theirs.drop(columns="tree"))
    assert ours["tree"].nunique() == len(trees)


def test_each_output_takes_its_own_weight_in_a_sum_of_models():
    model, X = model_of(mixed_trees(4, leaves=9), 4), rows(50)
    weights = np.array([[0.5, 0, 2, 0], [0, 0, 0, 3]])
    total = _core.Model.combine([model._core] * 2, weights, model._core.head)
    assert_allclose(condex.Model(total).predict(X), model.predict(X) * weights.sum(0), atol=1e-12)


@pytest.mark.parametrize("count", [1, 100])
def test_the_onnx_graph_gives_the_same_scores(count):
    trees, X = mixed_trees(6, leaves=9), rows(count)
    session = onnxruntime.InferenceSession(model_of(trees, 6).to_onnx().SerializeToString())
    assert_allclose(session.run(["scores"], {"X": X})[0], walked(trees, 6, X), atol=1e-12)


def test_files_grow_only_with_the_values():
    def sizes(outputs):
        trees = [random_tree(np.random.default_rng(0), 0, outputs, leaves=50)] * 10
        model = model_of(trees, outputs)
        return np.array([len(model.to_bytes()), model.to_onnx().ByteSize()])

    assert_allclose(sizes(102) - sizes(2), 8 * 100 * 50 * 10, rtol=0.01)


@pytest.mark.parametrize(("first", "outputs"), [(0, 4), (2, 2), (0, 0)])
def test_a_tree_must_stay_within_the_outputs(first, outputs):
    with pytest.raises(condex.ModelFileError, match="unknown output"):
        model_of([(first, [Node(1)], np.zeros((1, outputs)))], 3)
