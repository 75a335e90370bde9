"""The work that interfaces.py times: each public feature, its peers, and the error of each.

Fits use all threads and are judged by their test RMSE. Served models have one thread, as their
fastest peers do, and are trained on rows of their own.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import daal4py
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import kernel_approximation
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import boosting
import condex
from condex import reference
from condex.bench import rmse
from condex.bench.nystroem import kernel_error, unexplained
from distribution import pinball
from peers import catboost_defaults
from serving_peers import Server, as_float32, forest_servers

LANDMARKS = 200
FOREST = boosting.Workload(load=None, rounds=30, leaves=31)
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# Errors of transforms and predictions are taken on this many rows.
JUDGED = 1000


def draw(rows, width, seed):
    """Normal, skewed and whole-number columns, in which half the entries are zero."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, width))
    X[:, 1::3] = np.exp(X[:, 1::3] / 2)
    X[:, 2::3] = np.round(X[:, 2::3]) + 1
    X *= rng.integers(2, size=X.shape, dtype=bool)
    X += 0.0  # No negative zeros.
    trend = X @ (2 * np.cos(np.arange(width)) / np.sqrt(width))
    mean = trend + np.sin(2 * X[:, 0]) * X[:, 1] + (X[:, 3] > 0.5)
    return X, mean + (0.3 + 0.3 * np.abs(X[:, 0])) * rng.standard_normal(rows)


class Problem:
    def __init__(self, rows, width, folder):
        self.X, self.y = draw(rows, width, seed=0)
        self.X_other, self.y_other = draw(5000, width, seed=1)
        self.width, self.folder = width, folder

    def fit_error(self, model):
        return rmse(self.y_other, model.predict(self.X_other))

    def prediction_error(self, predictions):
        return rmse(self.y[:JUDGED], np.ravel(predictions)[:JUDGED])


class Race(NamedTuple):
    # From the rows, in any layout, to a result.
    ours: Callable
    peers: list[Server]
    error: Callable
    # The model, if `ours` is its `predict`, which C and `predict_one` can then also serve.
    served: condex.Model | None = None
    # A slow peer that treats each row apart gets this share of them, and its time is scaled up.
    peer_share: float = 1
    reads_rows: bool = True
    # Set if `ours` gives the served model's quantiles instead.
    levels: np.ndarray | None = None


def fitter(estimator, y):
    return lambda X: clone(estimator).fit(X, y)


def one_thread(model):
    return condex.Model.from_bytes(model.to_bytes(), n_jobs=1)


def their_nystroem():
    return kernel_approximation.Nystroem(n_components=LANDMARKS, random_state=0)


def kernel_settings(problem):
    """The model of `their_nystroem`, whose gamma is 1 / width."""
    shape = {"kernel": "rbf", "length_scale": np.sqrt(problem.width / 2), "standardize": False}
    return shape | {"landmarks": problem.X[-LANDMARKS:], "penalty": 1e-5}


def boosting_fit(problem):
    peers = [Server(name, fitter(make(FOREST), problem.y)) for name, make in boosting.PEERS.items()]
    return Race(fitter(boosting.make_condex(FOREST), problem.y), peers, problem.fit_error)


def forests(problem):
    return boosting.fit_forests(FOREST, problem.X_other, problem.y_other)


def boosting_predict(problem):
    ours, light, _ = forests(problem)
    path = problem.folder / f"{problem.width}.txt"
    if not path.exists():
        light.save_model(path)
    model = one_thread(ours)
    peers = forest_servers(path, categorical=False)
    return Race(model.predict, peers, problem.prediction_error, model)


def kernel_fit(problem):
    settings, y = kernel_settings(problem), problem.y
    ridge = make_pipeline(their_nystroem(), Ridge(settings["penalty"] * len(y), copy_X=False))
    peers = [
        Server("Nystroem + Ridge", fitter(ridge, y)),
        Server("NumPy", lambda X: reference.fit_kernel(X, y, **settings)),
    ]
    return Race(fitter(condex.KernelRegressor(**settings), y), peers, problem.fit_error)


def kernel_classify(problem):
    settings, classes = kernel_settings(problem), problem.y > 0
    logistic = LogisticRegression(C=1 / (settings["penalty"] * len(classes)))
    return Race(
        fitter(condex.KernelClassifier(**settings), classes),
        [Server("Nystroem + Logistic", fitter(make_pipeline(their_nystroem(), logistic), classes))],
        lambda model: log_loss(problem.y_other > 0, model.predict_proba(problem.X_other)),
    )


def kernel_predict(problem):
    fitted = condex.KernelRegressor(**kernel_settings(problem)).fit(
        problem.X_other, problem.y_other
    )
    points, weights = as_float32(fitted.landmarks_), as_float32(fitted.coef_)
    gamma = np.float32(1 / problem.width)
    doubled, norms = as_float32(2 * gamma * points.T), gamma * np.square(points).sum(axis=1)

    def block(X):
        exponents = X @ doubled
        exponents -= norms
        exponents -= gamma * np.einsum("ij,ij->i", X, X)[:, None]
        return np.exp(exponents, out=exponents) @ weights + fitted.intercept_

    def predict(X):
        if len(X) <= JUDGED:
            return block(X)
        return np.concatenate([block(X[i : i + 512]) for i in range(0, len(X), 512)])

    model = one_thread(fitted.model_)
    peers = [Server("float32 NumPy", predict, as_float32)]
    return Race(model.predict, peers, problem.prediction_error, model)


def nystroem(problem):
    ours = condex.Nystroem(n_components=LANDMARKS, landmarks="uniform")
    error = partial(kernel_error, exact=rbf_kernel(problem.X[:JUDGED]))
    return Race(
        lambda X: clone(ours).fit_transform(X),
        [Server("scikit-learn", their_nystroem().fit_transform)],
        error,
    )


def kernel_pca(problem):
    ours = condex.KernelPCA(5, n_landmarks=LANDMARKS, landmarks="uniform")
    theirs = make_pipeline(their_nystroem(), PCA(5, copy=False, random_state=0))
    error = partial(unexplained, exact=rbf_kernel(problem.X[:JUDGED]))
    return Race(
        lambda X: clone(ours).fit_transform(X),
        [Server("Nystroem + PCA", theirs.fit_transform)],
        error,
    )


def kernel_cca(problem):
    """The error is one less the first pair's correlation on other rows."""
    Y, Y_other = (np.c_[y, np.abs(y)] for y in (problem.y, problem.y_other))
    counts, penalty = (LANDMARKS, 50), 1e-3
    ours = condex.KernelCCA(1, n_landmarks=counts, penalty=penalty, landmarks="uniform")

    def whitened(view, count):
        mapping = their_nystroem().set_params(n_components=count)
        features = mapping.fit_transform(view)
        features -= features.mean(axis=0)
        covariance = features.T @ features / len(view) + penalty * np.eye(count)
        return mapping, features, np.linalg.inv(np.linalg.cholesky(covariance)).T

    def theirs(X):
        (x_map, x, x_root), (y_map, y, y_root) = map(whitened, (X, Y), counts, strict=True)
        left, _, right = np.linalg.svd(x_root.T @ (x.T @ y) @ y_root, full_matrices=False)
        return lambda X, Y: (
            x_map.transform(X) @ (x_root @ left[:, 0]),
            y_map.transform(Y) @ (y_root @ right[0]),
        )

    def error(transform):
        return 1 - np.corrcoef(*map(np.ravel, transform(problem.X_other, Y_other)))[0, 1]

    return Race(
        lambda X: clone(ours).fit(X, Y).transform, [Server("Nystroem + SVD", theirs)], error
    )


def explain(problem):
    ours, light, extreme = forests(problem)
    peers = [
        Server("LightGBM", partial(light.predict, pred_contrib=True)),
        Server("XGBoost", partial(extreme.predict, pred_contribs=True), xgboost.DMatrix),
    ]
    return Race(
        ours.explain,
        peers,
        lambda values: problem.prediction_error(values[:JUDGED].sum(axis=1)),
        peer_share=min(1, 10_000 / len(problem.y)),
    )


def fit_distribution(X, y):
    return condex.ConditionalDistribution(boosting.make_condex(FOREST._replace(rounds=100))).fit(
        X, y
    )


def fit_quantile_forests(X, y):
    works = (FOREST._replace(rounds=100, quantile=level) for level in LEVELS)
    return [boosting.make_lightgbm(work).fit(X, y).booster_ for work in works]


def distribution_fit(problem):
    def ours(X):
        return partial(fit_distribution(X, problem.y).quantile, q=LEVELS)

    def theirs(X):
        boosters = fit_quantile_forests(X, problem.y)
        return lambda X: np.transpose([booster.predict(X) for booster in boosters])

    return Race(
        ours,
        [Server("five LightGBMs", theirs)],
        lambda quantiles: pinball(problem.y_other, quantiles(problem.X_other), LEVELS),
    )


def quantiles(problem):
    rows = problem.X_other, problem.y_other
    model = one_thread(fit_distribution(*rows).model_)
    daal4py.daalinit(1)
    models = [daal4py.mb.convert_model(booster) for booster in fit_quantile_forests(*rows)]
    peer = Server("daal4py", lambda X: np.transpose([m.predict(X) for m in models]), as_float32)
    return Race(
        partial(model.quantile, q=LEVELS),
        [peer],
        lambda found: pinball(problem.y[:JUDGED], found[:JUDGED], LEVELS),
        served=model,
        peer_share=min(1, 100_000 / len(problem.y)),
        levels=LEVELS,
    )


def default_fit(problem):
    def ours(X):
        return condex.Regressor().fit(X, problem.y).predict(problem.X_other)

    def theirs(X):
        return catboost_defaults(X, problem.y, pd.DataFrame(problem.X_other), classifies=False)

    return Race(ours, [Server("CatBoost", theirs, pd.DataFrame)], partial(rmse, problem.y_other))


def save_and_load(problem):
    ours, light, extreme = forests(problem)
    path = problem.folder / "saved.ubj"

    def round_trip(save, load):
        def run(_):
            save(path)
            return load(path)

        return run

    def load_xgboost(path):
        return xgboost.Booster(model_file=path).inplace_predict

    peers = [
        Server(
            "LightGBM",
            round_trip(light.save_model, lambda p: lightgbm.Booster(model_file=p).predict),
        ),
        Server("XGBoost", round_trip(extreme.save_model, load_xgboost)),
    ]
    return Race(
        round_trip(ours.save, lambda path: condex.load(path).predict),
        peers,
        lambda predict: problem.prediction_error(predict(problem.X[:JUDGED])),
        reads_rows=False,
    )


class Feature(NamedTuple):
    prepare: Callable[[Problem], Race]
    # Slow work is not repeated to make it long enough to time.
    slow: bool = False
    most_rows: float = np.inf


FEATURES = {
    "boosting_fit": Feature(boosting_fit),
    "boosting_predict": Feature(boosting_predict),
    "kernel_fit": Feature(kernel_fit),
    "kernel_classify": Feature(kernel_classify),
    "kernel_predict": Feature(kernel_predict),
    "nystroem": Feature(nystroem),
    "kernel_pca": Feature(kernel_pca),
    "kernel_cca": Feature(kernel_cca),
    "explain": Feature(explain),
    "quantiles": Feature(quantiles),
    "distribution_fit": Feature(distribution_fit, slow=True),
    "default_fit": Feature(default_fit, slow=True),
    # The size of a model does not depend on the rows.
    "save_and_load": Feature(save_and_load, most_rows=1000),
}
