"""Lets a scikit-learn scorer, which expects an estimator and X, judge raw scores."""

import copy
import inspect
import math
from typing import Any

import numpy as np
from sklearn import config_context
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
    takes_weights = scorer._accept_sample_weight()
    schema = _core.Schema(_core.Table.dense(np.zeros((1, 1))), [], [])

    def predict(scores: Floats, _: None, output: _core.Output) -> Floats:
        model = Model(_core.Model.constant(schema, head, np.zeros(scores.shape[1])))
        return model._run(_core.Table.dense(scores[:, :1]), scores, output, 1)

    # Its X is the raw scores.
    stand_in = copy.copy(estimator)
    stand_in._run, stand_in.classes_ = predict, classes

    def score(targets: Floats, scores: Floats, weights: Floats | None) -> float:
        y = targets if classes is None else classes[targets.astype(np.intp)]
        extra = {"sample_weight": weights} if takes_weights and weights is not None else {}
        # Otherwise the user would be asked to route metadata that they did not give.
        with config_context(enable_metadata_routing=False):
            value = scorer(stand_in, scores, y, **extra)
        if not math.isfinite(value):
            raise ValueError(f"scoring gave {value} on {len(y)} held-out rows")
        return float(value)

    return score
