"""Reads a LightGBM model from its text form."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from condex import _core
from condex._convert.forest import ForeignForest, ForeignTree, refuse
from condex._input.source import Source
from condex._typing import Array

_Link = _core.Link
_LINKS = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], _Link.identity
    ),
    **dict.fromkeys(["lambdarank", "rank_xendcg", "custom"], _Link.identity),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], _Link.log),
    **dict.fromkeys(["binary", "cross_entropy"], _Link.logit),
    "multiclass": _Link.softmax,
}
# The fields of a split's `decision_type`.
_BY_LEVELS, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


class _Levels(NamedTuple):
    """A category's labels, and the whole numbers by which LightGBM's trees know them."""

    labels: list[Any]
    codes: Array


def read_lightgbm(model: Any, X: Source | None) -> ForeignForest:
    booster = model.booster_ if hasattr(model, "fit") else model
    if not hasattr(booster, "model_to_string"):
        raise TypeError(f"convert takes a fitted model, not a {type(model).__name__}")
    text, _, footer = booster.model_to_string().partition("\nend of trees\n")
    header, *trees = map(_fields, text.split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in options:
        setting = "reg_sqrt=True" if "sqrt" in options else f"objective={objective!r}"
        raise refuse(setting, "its link is not the identity, log, logit or softmax")
    link, outputs = _LINKS[objective], int(header["num_tree_per_iteration"])
    scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    if "average_output" in header:
        scale /= max(1, len(trees) // outputs)

    classes = None
    if hasattr(model, "classes_") and link in (_Link.logit, _Link.softmax):
        classes = model.classes_.tolist()
    elif model is booster and objective in ("binary", "multiclass"):
        classes = list(range(max(2, outputs)))

    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    if X is not None and X.width != len(names):
        raise ValueError(f"X has {X.width} columns, but the model has {len(names)}")
    levels = _levels(ranges, booster.pandas_categorical or [], footer, X)
    if names == [f"Column_{j}" for j in range(len(names))]:
        names = []
    if X is not None and X.names:
        given = [name.replace(" ", "_") for name in X.names]
        if names and given != names:
            raise ValueError(f"X must have the model's columns in their order: {names[:10]}")
        names = X.names
    return ForeignForest(
        names,
        [levels[j].labels if j in levels else None for j in range(len(ranges))],
        link,
        classes,
        np.zeros(outputs),
        [_tree(fields, t % outputs, scale, levels) for t, fields in enumerate(trees)],
    )


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _levels(
    ranges: list[str], categories: list[list[Any]], footer: str, X: Source | None
) -> dict[int, _Levels]:
    """`ranges` has "[low:high]" for a number, a category's codes, or "none" for a constant."""
    levels = {}
    for j, text in enumerate(ranges):
        if text != "none" and not text.startswith("["):
            codes = [code for code in map(int, text.split(":")) if code >= 0]
            levels[j] = _Levels(codes, np.array(codes, np.intp))
    if X is not None:
        places = [j for j in range(X.width) if X.column(j, X.describe(j)).declared]
        if len(places) != len(categories):
            raise ValueError(
                f"X has {len(places)} categorical column(s), but training had {len(categories)}"
            )
    else:
        places = _places(ranges, categories, footer)
    for j, labels in zip(places, categories, strict=True):
        levels[j] = _Levels(labels, np.arange(len(labels)))
    return levels


def _places(ranges: list[str], categories: list[list[Any]], footer: str) -> list[int]:
    """The columns that had a categorical type. LightGBM records only their labels, in order."""

    def may_hold(j: int, labels: list[Any]) -> bool:
        ends = [] if ranges[j] == "none" else map(float, ranges[j].strip("[]").split(":"))
        return all(end.is_integer() and -1 <= end < len(labels) for end in ends)

    def first_fits(columns: Iterable[int], wanted: Iterable[list[Any]]) -> list[int]:
        rest = iter(columns)
        return [next((j for j in rest if may_hold(j, labels)), -1) for labels in wanted]

    # Unless they were ordered, they are the ones that it was told to treat as categories.
    told = re.search(r"^\[categorical_feature: ([\d,]+)\]$", footer, re.MULTILINE)
    for columns in (sorted(map(int, told[1].split(","))) if told else [], range(len(ranges))):
        earliest = first_fits(columns, categories)
        if -1 not in earliest and earliest == first_fits(columns[::-1], categories[::-1])[::-1]:
            return earliest
    raise ValueError(
        "LightGBM did not record which of this model's columns were categorical in pandas; "
        "pass some training rows, as in convert(model, X)"
    )


def _tree(
    fields: dict[str, str], output: int, scale: float, levels: dict[int, _Levels]
) -> ForeignTree:
    def array(name: str, dtype: type = np.int64) -> Array:
        return np.array(fields.get(name, "").split(), dtype)

    if fields.get("is_linear") == "1":
        raise refuse("linear_tree=True", "a leaf must be a constant")
    columns, kinds = array("split_feature"), array("decision_type")
    if (kinds & _ZERO_IS_MISSING).any():
        raise refuse("zero_as_missing=True", "zero must go where its neighbours go")
    thresholds, values = array("threshold", float), array("leaf_value", float)
    by_levels = kinds & _BY_LEVELS > 0
    # A column with no missing value in training reads one as zero.
    missing_left = np.where(kinds & _NAN_IS_MISSING, kinds & _DEFAULT_LEFT > 0, thresholds >= 0)
    words, starts = array("cat_threshold", np.uint32), array("cat_boundaries")

    def levels_left(node: int) -> Array:
        codes, threshold = levels[columns[node]].codes, thresholds[node]
        if not by_levels[node]:
            return np.asarray(codes <= threshold)
        bits = words[starts[int(threshold)] : starts[int(threshold) + 1]].view(np.uint8)
        return np.isin(codes, np.flatnonzero(np.unpackbits(bits, bitorder="little")))

    # The leaves follow the splits here. LightGBM numbers them -1, -2 and so on.
    splits, leaves = len(columns), np.full(len(values), -1)
    left, right = (
        np.r_[np.where(child < 0, splits + ~child, child), leaves].tolist()
        for child in (array("left_child"), array("right_child"))
    )
    return ForeignTree(
        output,
        left,
        right,
        columns.tolist(),
        thresholds.tolist(),
        (missing_left & ~by_levels).tolist(),
        np.r_[np.zeros(splits), scale * values][:, None],
        np.r_[array("internal_count"), array("leaf_count")].tolist(),
        {node: levels_left(node) for node in range(splits) if columns[node] in levels},
    )
