"""Nyström features and kernel PCA beside their NumPy reference."""

from functools import partial

import numpy as np

import condex
from condex._typing import Array
from condex.bench.harness import Contender, compare, friedman, report
from condex.reference import fit_kernel_pca, fit_nystroem, kernel_matrix


def kernel_error(features: Array, exact: Array) -> float:
    """The relative Frobenius error of the first rows' features, whose kernel matrix is `exact`."""
    first = features[: len(exact)].astype(np.float64)
    return float(np.linalg.norm(exact - first @ first.T) / np.linalg.norm(exact))


def unexplained(scores: Array, exact: Array) -> float:
    """The share of the first rows' variance in feature space that their scores leave out."""
    total = exact.diagonal().mean() - exact.mean()
    return float(1 - scores[: len(exact)].var(axis=0, dtype=np.float64).sum() / total)


def run() -> None:
    X = friedman(30_000, 20)[0]
    landmarks = X[-800:]
    exact = kernel_matrix(X[:1000], X[:1000], "rbf")
    size = f"{len(X):,} x {X.shape[1]}, {len(landmarks):,} landmarks"

    error = partial(kernel_error, exact=exact)
    nystroem = condex.Nystroem(landmarks=landmarks, length_scale=1.0)
    ours = Contender("condex", lambda: nystroem.fit_transform(X), error)
    numpy = Contender("NumPy reference", lambda: fit_nystroem(landmarks).transform(X), error)
    report(f"Nystroem features, {size}", compare([ours, numpy], repeats=1))

    error = partial(unexplained, exact=exact)
    pca = condex.KernelPCA(10, landmarks=landmarks, length_scale=1.0)
    ours = Contender("condex", lambda: pca.fit_transform(X), error)
    numpy = Contender(
        "NumPy reference", lambda: fit_kernel_pca(X, 10, landmarks=landmarks).transform(X), error
    )
    report(f"Kernel PCA, 10 components, {size}", compare([ours, numpy], repeats=1))
