"""Reads an XGBoost model from its JSON form."""

import json
from itertools import pairwise
from typing import Any

import numpy as np

from condex import _core
from condex._convert.forest import ForeignForest, ForeignTree, refuse
from condex._input.source import Source
from condex._typing import Floats

_Link = _core.Link
_PLAIN = ["squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror"]
_LINKS = {
    **{f"reg:{name}": _Link.identity for name in _PLAIN},
    **dict.fromkeys(["rank:pairwise", "rank:ndcg", "rank:map"], _Link.identity),
    **dict.fromkeys(["binary:logitraw", "binary:hinge"], _Link.identity),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], _Link.log),
    **dict.fromkeys(["survival:cox", "survival:aft"], _Link.log),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], _Link.logit),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], _Link.softmax),
}


def read_xgboost(model: Any, X: Source | None) -> ForeignForest:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not hasattr(booster, "save_raw"):
        raise TypeError(f"convert takes a fitted model, not a {type(model).__name__}")
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    if learner["gradient_booster"]["name"] == "gblinear":
        raise refuse("booster='gblinear'", "it has no trees")
    if objective not in _LINKS:
        raise refuse(f"objective={objective!r}", "its link is not the identity, log or logit")
    if (missing := getattr(model, "missing", None)) is not None and not np.isnan(missing):
        raise refuse(f"missing={missing!r}", "only NaN is missing here")
    link, outputs = _LINKS[objective], max(int(sizes["num_class"]), int(sizes["num_target"]))

    classes = None
    is_binary = objective == "binary:hinge" or (model is booster and objective == "binary:logistic")
    if link == _Link.softmax:
        classes = list(range(outputs))
    elif is_binary or (link == _Link.logit and hasattr(model, "classes_")):
        classes = [0, 1]

    forest = learner["gradient_booster"]["model"]
    count = len(forest["trees"])
    # An estimator that stopped early predicts with its best rounds, and a Booster with all.
    if model is not booster and "best_iteration" in learner["attributes"]:
        count = forest["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    weights = forest.get("weight_drop") or [1.0] * count
    levels = _levels(learner["feature_types"], forest, int(sizes["num_feature"]))
    trees = [
        _tree(forest["trees"][t], forest["tree_info"][t], weights[t], levels) for t in range(count)
    ]
    start = np.broadcast_to(_singles(json.loads(sizes["base_score"])), outputs)
    if link in (_Link.log, _Link.logit):
        start = np.log(start / (1 - start) if link == _Link.logit else start)
    names = learner["feature_names"]
    return ForeignForest(names, levels, link, classes, start, trees, absent_is_missing=True)


def _singles(numbers: Any) -> Floats:
    """XGBoost writes float32 numbers with only as many digits as tell them apart."""
    return np.array(numbers, np.float32).astype(np.float64)


def _levels(types: list[str], forest: dict[str, Any], width: int) -> list[list[Any] | None]:
    """Each category's labels in the order of their codes."""
    levels: list[list[Any] | None] = [None] * width
    recorded = forest["cats"]["enc"]
    for j in (j for j, kind in enumerate(types) if kind == "c"):
        if not recorded:
            # It was given bare codes, and does not say how many. Those that no split names still
            # go another way than a missing value, so there is room for as many again.
            named = [
                max(codes, default=0)
                for tree in forest["trees"]
                for node, codes in _right_codes(tree).items()
                if tree["split_indices"][node] == j
            ]
            largest = max(named, default=0)
            count = _core.max_set_levels
            levels[j] = list(range(count if largest < count else 2 * largest))
        elif "offsets" in recorded[j]:
            # XGBoost 3.5 renamed the text's bytes, which were signed before.
            stored = recorded[j].get("utf8_bytes", recorded[j].get("values"))
            text = np.array(stored).astype(np.uint8).tobytes()
            levels[j] = [text[a:b].decode() for a, b in pairwise(recorded[j]["offsets"])]
        else:
            levels[j] = recorded[j]["values"]
    return levels


def _right_codes(tree: dict[str, Any]) -> dict[int, list[int]]:
    parts = (tree[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
    return {
        node: tree["categories"][start : start + size]
        for node, start, size in zip(*parts, strict=True)
    }


def _largest_below(limits: Floats) -> Floats:
    """The largest doubles that are below these float32 limits once they are rounded to float32."""
    with np.errstate(over="ignore"):
        middle: Floats = (np.nextafter(limits.astype(np.float32), -np.inf) + limits) / 2
        return np.where(middle.astype(np.float32) < limits, middle, np.nextafter(middle, -np.inf))


def _tree(
    tree: dict[str, Any], output: int, weight: float, levels: list[list[Any] | None]
) -> ForeignTree:
    left, right, columns = tree["left_children"], tree["right_children"], tree["split_indices"]
    conditions = _singles(tree["split_conditions"])
    values = conditions[:, None]
    if (size := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        leaves = np.where(np.less(left, 0), right, 0)
        values = _singles(tree["leaf_weights"]).reshape(-1, size)[leaves]
    levels_left = {
        node: np.isin(np.arange(len(levels[columns[node]] or ())), codes, invert=True)
        for node, codes in _right_codes(tree).items()
        if left[node] >= 0
    }
    thresholds = _largest_below(conditions).tolist()
    missing_left, cover = tree["default_left"], tree["sum_hessian"]
    return ForeignTree(
        output, left, right, columns, thresholds, missing_left, weight * values, cover, levels_left
    )
