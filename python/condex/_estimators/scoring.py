"""Lets a scikit-learn scorer, which expects an estimator and X, judge raw scores."""

import copy
import inspect
import math
from functools import cache
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, make_scorer

from condex import _core
from condex._fit.learner import Scoring
from condex._model import Model
from condex._typing import Array, Floats


def read_scoring(scoring: Any, estimator: Any, head: _core.Head, classes: Array | None) -> Scoring:
    scorer = get_scorer(scoring) if isinstance(scoring, str) else scoring
    if not hasattr(scorer, "_score_func"):
        try:
            inspect.signature(scorer).bind("y", "prediction")
        except TypeError:
            raise ValueError(
                f"scoring must be a scorer or a function of (y, prediction), not {scoring!r}"
            ) from None
        scorer = make_scorer(scorer)
    accepted = inspect.signature(scorer._score_func).parameters
    schema = _core.Schema(_core.Table.dense(np.zeros((1, 1))), [], [])

    @cache
    def head_alone(outputs: int) -> Model:
        return Model(_core.Model.constant(schema, head, np.zeros(outputs)))

    def predict(scores: Floats, _: None, output: _core.Output) -> Floats:
        return head_alone(scores.shape[1])._run(_core.Table.dense(scores[:, :1]), scores, output, 1)

    # Its X is the raw scores.
    stand_in = copy.copy(estimator)
    stand_in._run, stand_in.classes_ = predict, classes

    def score(targets: Floats, scores: Floats, weights: Floats | None) -> float:
        y, lacks_class = targets, False
        if classes is not None and not head.several_labels:
            y, lacks_class = (
                classes[targets.astype(np.intp)],
                len(np.unique(targets)) < len(classes),
            )
        known = {"sample_weight": weights, "labels": classes if lacks_class else None}
        extra = {name: v for name, v in known.items() if v is not None and name in accepted}
        # As arguments of the call, these would need the user to route metadata.
        bound = copy.copy(scorer)
        bound._kwargs = extra | scorer._kwargs
        value = bound(stand_in, scores, y)
        if not math.isfinite(value):
            raise ValueError(f"scoring gave {value} on {len(y)} held-out rows")
        return float(value)

    return score
