"""Data and settings that the tests of boosting share."""

import numpy as np
import pandas as pd

from condex import BoostingClassifier, BoostingRegressor
from condex.reference.boosting import Node

# Textbook boosting, with nothing left to the defaults or to chance.
PLAIN = {
    "n_estimators": 20,
    "learning_rate": 0.2,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 7,
    "l2_regularization": 0.0,
    "subsample": 1.0,
    "max_features": 1.0,
}


def regressor(**changes):
    return BoostingRegressor(**PLAIN | changes)


def classifier(**changes):
    return BoostingClassifier(**PLAIN | changes)


def trees_of(estimator):
    """Each tree's nodes, in the reference's form."""

    def node(tree, feature, left, missing_left, threshold):
        if feature < 0:
            return Node(feature, 0, missing_left, threshold, tree["values"][left].item())
        return Node(feature, left, missing_left, threshold, 0.0)

    fields = ("feature", "left", "missing_left", "threshold")
    trees = estimator.model_._core.describe_terms()[0]["trees"]
    return [
        [node(tree, *row) for row in zip(*(tree[f].tolist() for f in fields), strict=True)]
        for tree in trees
    ]


def covers_of(model):
    """For each tree, the number of training rows that reached each node."""
    return [tree["cover"] for tree in model._core.describe_terms()[0]["trees"]]


def leaves_of(tree):
    return [node for node in tree if node.feature < 0]


def coarse_problem(rows=1500, features=4, missing=0.0, seed=0):
    """Features with so few values that each has its own bin, and a noisy score."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-20, 21, (rows, features)) / 10
    score = np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] * X[:, 2] + 0.3 * rng.standard_normal(rows)
    return np.where(rng.random(X.shape) < missing, np.nan, X), score


def mixed_frame(rows=3000, seed=0):
    """Numbers with gaps, and categories of 6, 200 and 400 levels, all of which matter."""
    rng = np.random.default_rng(seed)
    X, y = coarse_problem(rows, missing=0.1, seed=seed)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["smooth"] = rng.random(rows)
    for levels in (6, 200, 400):
        codes = rng.integers(-1, levels, rows)
        frame[f"c{levels}"] = pd.Categorical.from_codes(codes, [f"l{i}" for i in range(levels)])
        y = y + np.sin(codes)
    return frame, y + frame["smooth"].to_numpy()
