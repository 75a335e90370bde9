"""One small fitted model of each kind that is served, all on the same awkward frame."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import condex
from condex import _core
from condex._core import Encoding, Feature, Method, Operation
from condex._fit import features
from condex._fit.kernel import Kernel
from condex._fit.trees import Trees
from derived_samples import problem_of, sample_of

OFFSET = 0.25


def orders(rows, seed, novel=False):
    """Numbers, text and numeric categories, all with gaps. `novel` adds labels unseen at fit."""
    rng = np.random.default_rng(seed)

    def with_gaps(values):
        return pd.Series(values).mask(rng.random(rows) < 0.08)

    return pd.DataFrame(
        {
            "price": with_gaps(rng.normal(size=rows)),
            "city": with_gaps(rng.choice(["Oslo", "Łódź", "東京"] + ["Bern"] * novel, rows)),
            "weight": with_gaps(rng.random(rows)) if novel else rng.random(rows),
            "floor": pd.Categorical(with_gaps(rng.integers(-2, 5 + novel, rows) * 10.0)),
            "shop": [f"shop {n}" for n in rng.integers(400 + 50 * novel, size=rows)],
        }
    )


TRAINING = orders(1500, seed=0)
ROWS = orders(200, seed=1, novel=True)
SIGNAL = (
    np.sin(TRAINING["price"].fillna(2))
    + TRAINING["weight"]
    + (TRAINING["city"] == "Oslo")
    + TRAINING["floor"].astype(float).fillna(35) % 20 / 10
    + TRAINING["shop"].str[5:].astype(int) % 3 / 2
).to_numpy()
_GRADES = np.array(["low", "middle", "high"])[np.digitize(SIGNAL, np.quantile(SIGNAL, [0.3, 0.7]))]
_TARGETS = {
    "mean": (SIGNAL, {}),
    "column": (SIGNAL[:, None], {}),
    "outputs": (np.column_stack([SIGNAL, SIGNAL**2]), {}),
    "counts": (np.floor(np.exp(SIGNAL / 2)), {"loss": "poisson"}),
    "binary": (_GRADES == "high", {}),
    "hinge": (np.where(_GRADES == "low", -7, 7), {"loss": "squared_hinge"}),
    "classes": (_GRADES, {}),
}
NAMES = [
    f"{learner} {target}"
    for learner in ("forest", "kernel", "blend", "constant")
    for target in _TARGETS
    if target != "hinge" or learner == "kernel"
] + [
    "uneven outputs",
    "uneven classes",
    "crossed mean",
    "paired mean",
    "linear mean",
    "linear outputs",
]
# For two copies of a forest, so that the outputs get different numbers of trees, and one gets none.
UNEVEN_WEIGHTS = {"outputs": [[0, 0.5], [0, 0.25]], "classes": [[1, 0, 0.5], [0, 0, 0.25]]}
every_model = pytest.mark.parametrize("name", NAMES)


def _crossed(sample):
    """A forest on every operation that takes or gives a category."""
    made = [features.cross(sample, 1, 3), features.counts(sample, 4), features.as_levels(sample, 2)]
    sample = features.with_features(sample, made)
    sample = features.with_features(sample, [features.cross(sample, 5, 4)])
    return Trees(15, 0.3, early_stopping=False).fit(sample, problem_of(sample)).model


def _paired(sample):
    """A kernel term on arithmetic and a cross."""
    made = [Feature(Operation.ratio, 0, 2), features.cross(sample, 3, 1)]
    sample, design = features.with_features(sample, made), _core.DesignOptions()
    design.n_landmarks = 20
    learner = Kernel(design, _core.NewtonOptions(), penalty=1e-3)
    return learner.fit(sample.select(np.arange(200)), problem_of(sample)).model


def _linear(sample):
    rng, outputs = np.random.default_rng(0), sample.loss.outputs
    schema = sample.schema.with_features([Feature(Operation.product, 2, 0)])
    encodings = [
        Encoding(5, Method.number, [0.5], True),
        Encoding(1, Method.one_hot, []),
        Encoding(0, Method.circle, [3], lowest=-1),
    ]
    encoder = _core.Encoder(schema, encodings)
    centre, coefficients = rng.random(encoder.features), rng.random((encoder.features, outputs))
    slopes = [(5, 1, 0.5, rng.random((4, outputs)), -1, np.inf)]
    head = problem_of(sample).head
    return _core.Model.linear(schema, head, np.ones(outputs), encoder, centre, coefficients, slopes)


@cache
def fitted(name):
    learner, target = name.split()
    if build := {"crossed": _crossed, "paired": _paired, "linear": _linear}.get(learner):
        y = _TARGETS[target][0]
        loss = _core.Objective.regression("squared_error", y.size // len(y))
        return condex.Model(build(sample_of(TRAINING, y, loss)))
    if learner == "blend":
        cores = [fitted(f"{part} {target}")._core for part in ("forest", "kernel")]
        return condex.Model(_core.Model.combine(cores, [0.6, 0.4], cores[0].head))
    if learner == "constant":
        core = fitted(f"forest {target}")._core
        return condex.Model(_core.Model.constant(core.schema, core.head, core.intercept))
    if learner == "uneven":
        core = fitted(f"forest {target}")._core
        return condex.Model(_core.Model.combine([core, core], UNEVEN_WEIGHTS[target], core.head))
    y, settings = _TARGETS[target]
    role = "Regressor" if y.dtype.kind == "f" else "Classifier"
    if learner == "forest":
        estimator = getattr(condex, f"Boosting{role}")(n_estimators=15, learning_rate=0.3)
    else:
        estimator = getattr(condex, f"Kernel{role}")(n_landmarks=40, length_scale=3, penalty=1e-4)
    return estimator.set_params(**settings).fit(TRAINING, y, offset=offset_of(name)).model_


def offset_of(name):
    return OFFSET if name.endswith("counts") else None


def gives_probabilities(name):
    return name.endswith(("binary", "classes"))


def rows_around_thresholds(model, base):
    """Rows like `base`, with one value on a split's threshold or on a float next to it."""
    rows = []
    for tree in model._core.describe_terms()[0]["trees"]:
        for column, threshold in zip(tree["feature"], tree["threshold"], strict=True):
            for dtype in (np.float32, np.float64) if column >= 0 else ():
                value = dtype(threshold)
                for near in (value, *np.nextafter(value, np.array([-np.inf, np.inf], dtype))):
                    rows.append(np.where(np.arange(len(base)) == column, float(near), base))
    return np.array(rows)


@cache
def numeric_forest():
    """A forest on three unnamed columns, and its training rows."""
    X = np.random.default_rng(0).normal(size=(500, 3))
    estimator = condex.BoostingRegressor(n_estimators=10, learning_rate=0.3, max_leaf_nodes=8)
    return estimator.fit(X, X[:, 0] * X[:, 1] + X[:, 2]).model_, X
