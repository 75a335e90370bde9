"""The features of kernel models and of the Nyström toolkit, for interfaces.py."""

from functools import partial

import numpy as np
from sklearn import kernel_approximation
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import condex
from condex import reference
from condex.bench import rmse
from condex.bench.nystroem import kernel_error, unexplained
from interface_c import through_c
from interface_races import JUDGED, Feature, Race, fitter, one_thread
from serving_peers import Server, as_float32

LANDMARKS = 200


def their_nystroem():
    return kernel_approximation.Nystroem(n_components=LANDMARKS, random_state=0)


def kernel_settings(problem):
    """The model of `their_nystroem`, whose gamma is 1 / width."""
    shape = {"kernel": "rbf", "length_scale": np.sqrt(problem.width / 2), "standardize": False}
    return shape | {"landmarks": problem.X[-LANDMARKS:], "penalty": 1e-5}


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
    logistic = LogisticRegression(alpha=settings["penalty"] * len(classes))
    return Race(
        fitter(condex.KernelClassifier(**settings), classes),
        [Server("Nystroem + Logistic", fitter(make_pipeline(their_nystroem(), logistic), classes))],
        lambda model: log_loss(problem.y_other > 0, model.predict_proba(problem.X_other)),
    )


class Expansion:
    """A fitted kernel model, and its kernel in float32 NumPy."""

    def __init__(self, problem):
        self.fitted = condex.KernelRegressor(**kernel_settings(problem))
        self.fitted.fit(problem.X_other, problem.y_other).set_params(n_jobs=1)
        self.points, self.weights = map(as_float32, (self.fitted.landmarks_, self.fitted.coef_))
        self.gamma = np.float32(1 / problem.width)
        self._doubled = as_float32(2 * self.gamma * self.points.T)
        self._norms = self.gamma * np.square(self.points).sum(axis=1)

    def kernel(self, X):
        exponents = X @ self._doubled
        exponents -= self._norms
        exponents -= self.gamma * np.einsum("ij,ij->i", X, X)[:, None]
        return np.exp(exponents, out=exponents)

    def peers(self, answer):
        """`answer(rows, their kernel values)`, in blocks that stay in cache."""

        def run(X):
            if len(X) <= JUDGED:
                return answer(X, self.kernel(X))
            blocks = np.split(X, range(512, len(X), 512))
            return np.concatenate([answer(block, self.kernel(block)) for block in blocks])

        return [Server("float32 NumPy", run, as_float32)]

    def means(self, _, values):
        return values @ self.weights + self.fitted.intercept_


def kernel_predict(problem):
    expansion = Expansion(problem)
    model, peers = one_thread(expansion.fitted.model_), expansion.peers(expansion.means)
    return Race(model.predict, peers, problem.prediction_error, from_c=through_c(model))


def return_std(problem):
    """The peer is a Gaussian process's formula, factored beforehand. The error is the mean's."""
    expansion = Expansion(problem)
    noise = kernel_settings(problem)["penalty"] * LANDMARKS * np.eye(len(expansion.points))
    factor = np.linalg.cholesky(expansion.kernel(expansion.points) + noise)
    root = as_float32(np.linalg.inv(factor).T)

    def answer(X, values):
        solved = values @ root
        variances = np.maximum(1 - np.einsum("ij,ij->i", solved, solved), 0)
        return np.column_stack([expansion.means(X, values), np.sqrt(variances)])

    return Race(
        partial(expansion.fitted.predict, return_std=True),
        expansion.peers(answer),
        lambda found: problem.prediction_error(found[0] if type(found) is tuple else found[:, 0]),
    )


def gradient(problem):
    """The error is against central differences along the first column."""
    expansion = Expansion(problem)
    model = one_thread(expansion.fitted.model_)
    pulls = 2 * expansion.gamma * expansion.weights
    weighted = np.column_stack([pulls[:, None] * expansion.points, pulls])

    def answer(X, values):
        sums = values @ weighted
        return sums[:, :-1] - sums[:, -1:] * X

    step = 0.05 * np.eye(problem.width)[0]
    above, below = (model.predict(problem.X[:JUDGED] + sign * step) for sign in (1, -1))
    slopes = (above - below) / (2 * step[0])
    return Race(model.gradient, expansion.peers(answer), lambda g: rmse(slopes, g[:JUDGED, 0]))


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


FEATURES = {
    "kernel_fit": Feature(kernel_fit, "NumPy, `Nystroem` + `Ridge`"),
    "kernel_classify": Feature(kernel_classify, "`Nystroem` + `LogisticRegression`"),
    "kernel_predict": Feature(kernel_predict, "float32 NumPy", serves=True),
    "return_std": Feature(return_std, "float32 NumPy", serves=True),
    "gradient": Feature(gradient, "float32 NumPy", serves=True),
    "nystroem": Feature(nystroem, "scikit-learn"),
    "kernel_pca": Feature(kernel_pca, "`Nystroem` + `PCA`"),
    "kernel_cca": Feature(kernel_cca, "`Nystroem` + SVD"),
}
