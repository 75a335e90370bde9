"""Small datasets, and the estimators that every shared test runs over."""

import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

import condex
from condex import _core
from condex._fit.sample import Sample

# Settings that keep a fit quick while leaving its automatic choices on.
REGRESSORS = {
    "kernel": lambda **more: condex.KernelRegressor(**{"n_landmarks": 40, **more}),
    "boosting": lambda **more: condex.BoostingRegressor(**more),
    "blend": lambda **more: condex.Regressor(**{"n_landmarks": 40, "max_trees": 200, **more}),
}
CLASSIFIERS = {
    "kernel": lambda **more: condex.KernelClassifier(**{"n_landmarks": 40, **more}),
    "boosting": lambda **more: condex.BoostingClassifier(**more),
    "blend": lambda **more: condex.Classifier(**{"n_landmarks": 40, "max_trees": 200, **more}),
}
every_regressor = pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
every_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)


def smooth(rows=300, features=3, noise=0.1, seed=0):
    """X, noisy targets, and their true mean."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, features))
    mean = np.sin(2 * X[:, 0]) + X[:, -1] ** 2
    return X, mean + noise * rng.standard_normal(rows), mean


def shop(rows=300, seed=0):
    """A frame with a number and a text column, and a target that depends on both."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"size": rng.normal(size=rows), "city": rng.choice(list("abc"), rows)})
    effect = frame["city"].map({"a": 0.0, "b": 5.0, "c": 10.0}).to_numpy()
    return frame, frame["size"].to_numpy() + effect + 0.1 * rng.standard_normal(rows)


def claims(rows, seed=0):
    """Policies, their numbers of claims, and the true means. `years` is the exposure."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(25, 60, rows),
            "years": rng.uniform(0.1, 1, rows),
            "area": rng.choice(["city", "rural"], rows),
            "noise": rng.normal(size=rows),
        }
    )
    mean = np.array(frame["years"] * np.where(frame["area"] == "city", 80, 40) / frame["age"])
    return frame, rng.poisson(mean), mean


def sample_of(X, y, loss=None):
    table = _core.Table.dense(X)
    loss = loss or _core.Objective.regression("squared_error", y.size // len(y))
    return Sample(table, _core.Schema(table, [], []), loss, y)


def head_of(sample):
    return _core.Head(sample.loss, _core.Labels.of_numbers([], "f"), False, False)


def run_python(code, timeout=120, **options):
    """What the code prints in a fresh interpreter."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
