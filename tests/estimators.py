"""Every estimator behind one interface, for the tests that all of them must pass."""

import numpy as np
import pytest

import condex
from samples import CLASSIFIERS, REGRESSORS


def _fitter(make, target=lambda y: y):
    return lambda X, y, **settings: make().set_params(**settings).fit(X, target(y))


def _above_median(y):
    return y > np.median(y)


def distribution(**settings):
    """The settings go to the model of the mean."""
    return condex.ConditionalDistribution(condex.BoostingRegressor(n_estimators=30, **settings))


# Each takes X, numeric targets and settings, and returns a fitted estimator.
PREDICTORS = {
    **{f"{name} regressor": _fitter(make) for name, make in REGRESSORS.items()},
    **{f"{name} classifier": _fitter(make, _above_median) for name, make in CLASSIFIERS.items()},
    "distribution": _fitter(distribution),
}
TRANSFORMERS = {
    "nystroem": _fitter(lambda: condex.Nystroem(n_components=20)),
    "pca": _fitter(lambda: condex.KernelPCA(n_landmarks=20)),
    "cca": _fitter(lambda: condex.KernelCCA(n_landmarks=20)),
}
ESTIMATORS = PREDICTORS | TRANSFORMERS


def each_of(fitters):
    return pytest.mark.parametrize("fit", fitters.values(), ids=fitters)


every_estimator = each_of(ESTIMATORS)
every_transformer = each_of(TRANSFORMERS)


def is_transformer(fitted):
    return getattr(fitted, "model_", fitted)._core.head.task.name == "transform"


def _has_intervals(model):
    try:
        model.interval(np.empty((0, model.n_features)))
    except ValueError:
        return False
    return True


def answers(fitted, X):
    """All the numbers that an estimator or a Model gives for the rows, with one row for each."""
    model = getattr(fitted, "model_", fitted)
    if is_transformer(model):
        return fitted.transform(X)
    if model.classes is not None:
        return fitted.predict_proba(X)
    if _has_intervals(model):
        return np.column_stack([fitted.predict(X), fitted.interval(X)])
    return fitted.predict(X)[:, None]


def reloaded(estimator):
    return condex.Model.from_bytes(estimator.model_.to_bytes())
