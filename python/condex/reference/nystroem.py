"""Nyström features and kernel PCA.

With landmarks z whose kernel matrix is K_mm = L Lᵀ, the features are φ(x) = L⁻¹ k(x, z).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh, solve_triangular
from scipy.linalg.lapack import dpstrf

from condex._typing import Array
from condex.reference.kernel import blocks, kernel_matrix


@dataclass(frozen=True)
class FeatureMap:
    kernel: str
    # A row x is the point (x - centre) / scale.
    centre: Array
    scale: float | Array
    landmarks: Array
    # The outputs are k(x, landmarks) @ coefficients + intercept.
    coefficients: Array
    intercept: Array
    # For kernel PCA, those of the centred approximate kernel matrix.
    eigenvalues: Array | None = None

    def kernel_rows(self, X: Array) -> Array:
        return kernel_matrix((X - self.centre) / self.scale, self.landmarks, self.kernel)

    def transform(self, X: Array) -> Array:
        result = np.empty((len(X), len(self.intercept)))
        for rows in blocks(len(X)):
            np.matmul(self.kernel_rows(X[rows]), self.coefficients, out=result[rows])
            if self.intercept.any():
                result[rows] += self.intercept
        return result


def fit_nystroem(
    landmarks: Array, *, kernel: str = "rbf", length_scale: float | Array = 1.0
) -> FeatureMap:
    """The features of these landmarks, less those that the others explain to rounding."""
    centre = landmarks.mean(axis=0)
    points = (landmarks - centre) / length_scale
    K_mm = kernel_matrix(points, points, kernel)
    np.fill_diagonal(K_mm, 1)
    upper, pivots, rank, _ = dpstrf(K_mm, tol=1e-12)
    inverse = solve_triangular(upper[:rank, :rank], np.eye(rank))
    return FeatureMap(
        kernel, centre, length_scale, points[pivots[:rank] - 1], inverse, np.zeros(rank)
    )


def fit_kernel_pca(
    X: Array,
    n_components: int,
    *,
    landmarks: Array,
    kernel: str = "rbf",
    length_scale: float | Array = 1.0,
) -> FeatureMap:
    """The leading principal components of X's features. Their signs are arbitrary."""
    features = fit_nystroem(landmarks, kernel=kernel, length_scale=length_scale)
    rank = len(features.intercept)
    sums, squares = np.zeros(rank), np.zeros((rank, rank))
    for rows in blocks(len(X)):
        block = features.transform(X[rows])
        sums += block.sum(axis=0)
        squares += block.T @ block
    mean = sums / len(X)
    values, vectors = eigh(
        squares - np.outer(sums, mean), subset_by_index=(rank - n_components, rank - 1)
    )
    vectors = vectors[:, ::-1]
    return replace(
        features,
        coefficients=features.coefficients @ vectors,
        intercept=-mean @ vectors,
        eigenvalues=values[::-1],
    )
