"""The kernel learner.

With landmarks z, f(x) = b + Σ βⱼ k(x, zⱼ), and the coefficients minimize

    J = weighted mean of loss(yᵢ, f(xᵢ)) + (penalty / 2) · βᵀ K_mm β.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.linalg import cho_solve
from scipy.spatial.distance import pdist

from condex._typing import Array
from condex.reference.losses import LOSSES

_BLOCK_ROWS = 4096
# Elementwise steps run on pieces of this many values, which stay in cache.
_CACHED_VALUES = 32768
_TWICE_SMOOTHNESS = {"matern12": 1, "matern32": 3, "matern52": 5}


def blocks(rows: int, size: int = _BLOCK_ROWS) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))


def squared_distances(A: Array, B: Array) -> Array:
    """‖a‖² - 2 a·b + ‖b‖², as one matrix product."""
    left = np.column_stack([A, np.einsum("ij,ij->i", A, A), np.ones(len(A), A.dtype)])
    right = np.column_stack([-2 * B, np.ones(len(B), B.dtype), np.einsum("ij,ij->i", B, B)])
    squares: Array = left @ right.T
    return squares


def kernel_matrix(A: Array, B: Array, kernel: str = "matern32") -> Array:
    """The kernel between the rows of A and B, which are in units of the length scale."""
    K = squared_distances(A, B)
    for rows in blocks(len(K), max(1, _CACHED_VALUES // len(B))):
        t = np.maximum(K[rows], 0, out=K[rows])
        if kernel == "rbf":
            np.exp(np.multiply(t, -0.5, out=t), out=t)
            continue
        np.sqrt(np.multiply(t, _TWICE_SMOOTHNESS[kernel], out=t), out=t)
        decay = np.exp(-t)
        if kernel == "matern12":
            t[...] = 1
        else:
            t += 1 if kernel == "matern32" else 1 + t * t / 3
        t *= decay
    return K


def kmeans(X: Array, count: int, rng: np.random.Generator, rounds: int = 10) -> Array:
    """Centres seeded by k-means++ and moved by Lloyd's algorithm."""
    norms = np.einsum("ij,ij->i", X, X)
    chosen = [int(rng.integers(len(X)))]
    distances = np.full(len(X), np.inf)
    while len(chosen) < count:
        newest = norms - 2 * (X @ X[chosen[-1]]) + norms[chosen[-1]]
        cumulative = np.minimum(distances, newest.clip(0), out=distances).cumsum()
        if cumulative[-1] == 0:
            break
        chosen.append(int(np.searchsorted(cumulative, rng.random() * cumulative[-1], "right")))
    centres: Array = X[chosen].astype(float)
    for _ in range(rounds):
        cells = np.concatenate(
            [squared_distances(X[rows], centres).argmin(axis=1) for rows in blocks(len(X))]
        )
        sizes = np.bincount(cells, minlength=len(centres))
        sums = np.column_stack([np.bincount(cells, column, len(centres)) for column in X.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres


def median_distance(points: Array) -> float:
    return float(np.median(pdist(points)))


@dataclass
class KernelModel:
    kernel: str
    loss: str
    # A row x is the point (x - centre) / scale.
    centre: Array
    scale: Array
    landmarks: Array
    # One coefficient for each landmark, then the intercept.
    coefficients: Array
    history: list[dict[str, Any]] = field(default_factory=list)
    converged: bool = False

    def kernel_rows(self, X: Array) -> Array:
        return kernel_matrix((X - self.centre) / self.scale, self.landmarks, self.kernel)

    def predict(self, X: Array) -> Array:
        beta, intercept = self.coefficients[:-1], self.coefficients[-1]
        scores = [self.kernel_rows(X[rows]) @ beta for rows in blocks(len(X), 256)]
        return np.asarray(LOSSES[self.loss].inverse_link(np.concatenate(scores) + intercept))


class _Objective:
    """J with its gradient and Hessian, summed over blocks of rows."""

    def __init__(self, model: KernelModel, X: Array, y: Array, weights: Array, penalty: float):
        self.model, self.X, self.y, self.weights = model, X, y, weights / weights.sum()
        # With a row and a column of zeros for the intercept.
        self.K_mm = np.pad(kernel_matrix(model.landmarks, model.landmarks, model.kernel), (0, 1))
        self.penalty_matrix = penalty * self.K_mm
        self.origin, self.start = model.coefficients, self._pass(model.coefficients)

    def __call__(self, coefficients: Array) -> tuple[float, Array, Array]:
        if self.model.loss != "squared_error":
            return self._pass(coefficients)
        # J is quadratic, so one pass over the rows tells all of it.
        value, gradient, hessian = self.start
        step = coefficients - self.origin
        change = hessian @ step
        return value + step @ (gradient + change / 2), gradient + change, hessian

    def _pass(self, coefficients: Array) -> tuple[float, Array, Array]:
        loss, gradient = LOSSES[self.model.loss], self.penalty_matrix @ coefficients
        value, hessian = coefficients @ gradient / 2, self.penalty_matrix.copy()
        for rows in blocks(len(self.X)):
            K, w = self.model.kernel_rows(self.X[rows]), self.weights[rows]
            scores = K @ coefficients[:-1] + coefficients[-1]
            g, h = loss.gradients_and_curvatures(self.y[rows], scores)
            value += w @ loss.values(self.y[rows], scores)
            gradient += np.append((w * g) @ K, w @ g)
            hessian[-1] += np.append((w * h) @ K, w @ h)
            K *= np.sqrt(w * h)[:, None]
            hessian[:-1, :-1] += K.T @ K
        hessian[:, -1] = hessian[-1]
        return float(value), gradient, hessian


def fit_kernel(
    X: Array,
    y: Array,
    sample_weight: Array | None = None,
    *,
    landmarks: Array | int,
    kernel: str = "matern32",
    length_scale: float | Array | str = "median",
    penalty: float = 0.0,
    loss: str = "squared_error",
    standardize: bool = True,
    fit_intercept: bool = True,
    damping: str = "auto",
    tol: float = 1e-4,
    prediction_tol: float = 5e-3,
    max_iter: int = 50,
    X_val: Array | None = None,
    random_state: int = 0,
) -> KernelModel:
    """Fit one output. Parameters mean what they do in `KernelRegressor`.

    `landmarks` is their rows, or how many to place by k-means. For "log_loss", y is 0 or 1.
    """
    weights = np.ones(len(X)) if sample_weight is None else sample_weight
    centre = weights @ X / weights.sum()
    scale = np.ones(X.shape[1])
    if standardize:
        scale = np.sqrt(weights @ (X - centre) ** 2 / weights.sum())
        scale[scale == 0] = np.inf
    if isinstance(landmarks, int | np.integer):
        points = kmeans((X - centre) / scale, int(landmarks), np.random.default_rng(random_state))
    else:
        points = (landmarks - centre) / scale
    length = median_distance(points) if isinstance(length_scale, str) else length_scale
    m = len(points)
    model = KernelModel(kernel, loss, centre, scale * length, points / length, np.zeros(m + 1))
    if fit_intercept:
        model.coefficients[m] = LOSSES[loss].link(weights @ y / weights.sum())

    objective = _Objective(model, X, y, weights, penalty)
    free = slice(m + 1 if fit_intercept else m)
    value, gradient, hessian = objective.start
    start = residual = np.linalg.norm(gradient[free])
    classic = damping == "classic"
    # Levenberg–Marquardt steps (H + μD) δ = -g. Outside the classic recipe D is K_mm and μ
    # starts small; after a failed step it is at least large enough to matter.
    D = np.eye(m + 1) if classic else objective.K_mm
    mu = np.trace(hessian[:m, :m]) / m if classic else 1e-6 * penalty
    min_after_failure = 0 if classic else max(penalty, 1e-9 * hessian[m, m])
    probe = model.kernel_rows(X[:: max(1, len(X) // 512)] if X_val is None else X_val)

    def probed(coefficients: Array) -> Array:
        return np.asarray(LOSSES[loss].inverse_link(probe @ coefficients[:-1] + coefficients[-1]))

    while len(model.history) < max_iter and not model.converged:
        trial = model.coefficients.copy()
        trial[free] -= _solve((hessian + mu * D)[free, free], gradient[free])
        outcome = objective(trial)
        trial_residual = np.linalg.norm(outcome[1][free])
        move = np.abs(probed(trial) - probed(model.coefficients)).max() / (np.ptp(y) or 1)
        helps = trial_residual < residual if classic else outcome[0] < value
        model.history.append({"residual": trial_residual / start, "damping": mu, "kept": helps})
        if helps:
            model.coefficients, residual = trial, trial_residual
            value, gradient, hessian = outcome
        mu = mu / 10 if helps else max(mu * 10, min_after_failure)
        model.converged = bool(residual <= tol * start and move <= prediction_tol)
    return model


def _solve(A: Array, b: Array) -> Array:
    """By Cholesky, with the least jitter that lets it succeed."""
    diagonal = A.diagonal().copy()
    for jitter in (0, *np.logspace(-15, -6, 10)):
        np.fill_diagonal(A, diagonal + jitter * diagonal.mean())
        try:
            L = np.linalg.cholesky(A)
        except np.linalg.LinAlgError:
            continue
        return np.asarray(cho_solve((L.T, False), b, check_finite=False))
    raise np.linalg.LinAlgError("the kernel system cannot be factored")
