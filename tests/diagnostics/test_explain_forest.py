"""TreeSHAP against Shapley's definition, on forests that are read back from the model file."""

import io
import struct
from math import comb

import numpy as np
import pytest

from boosting_helpers import classifier, coarse_problem, mixed_frame, regressor


def read_forest(model):
    """The level tables and the (outputs, nodes) of a regression model's only term."""
    data, intercept = model.to_bytes(), model._core.intercept
    marker = struct.pack("<Q", len(intercept)) + intercept.tobytes()
    stream = io.BytesIO(data[data.index(marker) + len(marker) :])

    def take(form):
        values = struct.unpack(f"<{form}", stream.read(struct.calcsize(f"<{form}")))
        return values[0] if len(values) == 1 else values

    def node(outputs):
        feature, cover = take("id")
        if feature < 0:
            return {"cover": cover, "value": np.array(take(f"{outputs}d"), ndmin=1)}
        split = {"cover": cover, "feature": feature, "left": take("i"), "missing_left": take("?")}
        if feature in model._core.schema.levels:
            return split | {"levels": int.from_bytes(stream.read(32), "little")}
        return split | {"threshold": take("d")}

    def tree():
        first, outputs = take("II")
        return slice(first, first + outputs), [node(outputs) for _ in range(take("Q"))]

    assert take("4xQB") == (1, 1)  # After the head: one term, which is a forest.
    tables = [(take("I"), take(f"{take('Q')}d")) for _ in range(take("Q"))]
    return tables, [tree() for _ in range(take("Q"))]


def expected_values(nodes, at, features, known):
    """The tree's mean for each set of known features, which are the rows of `known`."""
    node = nodes[at]
    if "value" in node:
        return node["value"]
    value, children = features[node["feature"]], (node["left"], node["left"] + 1)
    if np.isnan(value):
        goes_left = node["missing_left"]
    else:
        goes_left = (
            node["levels"] >> int(value) & 1 if "levels" in node else value <= node["threshold"]
        )
    left, right = (expected_values(nodes, child, features, known) for child in children)
    share = nodes[children[0]]["cover"] / node["cover"]
    mean = share * left + (1 - share) * right
    return np.where(known[:, [node["feature"]]], left if goes_left else right, mean)


def shapley_values(model, coded_row):
    tables, trees = read_forest(model)
    width = len(coded_row)
    sets = np.arange(2**width)
    members = (sets[:, None] >> np.arange(width) & 1).astype(bool)
    known = members[:, [*range(width), *(column for column, _ in tables)]]
    looked_up = [values[int(np.nan_to_num(coded_row[j], nan=-1))] for j, values in tables]
    worth = np.tile(model._core.intercept, (len(sets), 1))
    for outputs, nodes in trees:
        worth[:, outputs] += expected_values(nodes, 0, [*coded_row, *looked_up], known)
    values = []
    for j in range(width):
        without = sets[~members[:, j]]
        weights = [1 / (width * comb(width - 1, int(s).bit_count())) for s in without]
        values.append(weights @ (worth[without | 1 << j] - worth[without]))
    return np.array([*values, worth[0]])


def test_categories_gaps_and_several_outputs_get_their_shapley_values():
    frame, y = mixed_frame()
    model = regressor(n_estimators=4, max_leaf_nodes=40).fit(frame, np.c_[y, np.abs(y)]).model_
    tables, trees = read_forest(model)
    nodes = [node for _, tree in trees for node in tree]
    assert any("levels" in node for node in nodes)
    assert any(node.get("feature", 0) >= frame.shape[1] for node in nodes)
    assert tables

    rows = frame.groupby([frame[name].isna() for name in ("x0", "c6", "c400")]).head(3)
    coded = rows.copy()
    for j, levels in model._core.schema.levels.items():
        code_of = {label: code for code, label in enumerate(levels.tolist())}
        coded[frame.columns[j]] = [code_of.get(label, np.nan) for label in rows.iloc[:, j]]
    expected = [shapley_values(model, row) for row in coded.to_numpy(float)]
    np.testing.assert_allclose(model.explain(rows), expected, atol=1e-12)


def test_paths_through_many_columns_get_their_shapley_values():
    rng = np.random.default_rng(0)
    X = (rng.random((4000, 12)) < 0.85) * rng.random((4000, 12))
    y = 50 * (X > 0).all(axis=1) + X.sum(axis=1)
    model = regressor(n_estimators=2, max_leaf_nodes=120).fit(X, y).model_
    expected = [shapley_values(model, row)[:, 0] for row in X[:4]]
    np.testing.assert_allclose(model.explain(X[:4]), expected, atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifiers_contributions_sum_to_its_scores(classes):
    X, score = coarse_problem(missing=0.1)
    model = classifier().fit(X, np.digitize(score, [-0.5, 0.5][: classes - 1])).model_
    contributions = model.explain(X)
    assert contributions.shape == (len(X), 5, 3)[:classes]
    np.testing.assert_allclose(contributions.sum(axis=1), model.decision_function(X), atol=1e-12)


def test_a_tree_without_splits_is_all_baseline():
    X, _ = coarse_problem(rows=50)
    contributions = regressor().fit(X, np.full(50, 3.0)).model_.explain(X)
    np.testing.assert_allclose(contributions, np.tile([0, 0, 0, 0, 3], (50, 1)), atol=1e-12)
