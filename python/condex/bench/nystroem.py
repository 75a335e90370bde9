"""Nyström features and kernel PCA beside their NumPy reference."""

from collections.abc import Callable

import numpy as np

import condex
from condex import reference
from condex._typing import Array
from condex.bench.harness import Contender, compare, friedman, report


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
    exact = reference.kernel_matrix(X[:1000], X[:1000], "rbf")
    size = f"{len(X):,} x {X.shape[1]}, {len(landmarks):,} landmarks"

    def features(name: str, work: Callable[[], Array]) -> Contender:
        return Contender(name, work, lambda result: kernel_error(result, exact))

    def components(name: str, work: Callable[[], Array]) -> Contender:
        return Contender(name, work, lambda result: unexplained(result, exact))

    nystroem = condex.Nystroem(landmarks=landmarks, length_scale=1.0)
    contenders = [
        features("condex", lambda: nystroem.fit_transform(X)),
        features("NumPy reference", lambda: reference.fit_nystroem(landmarks).transform(X)),
    ]
    report(f"Nystroem features, {size}", compare(contenders, repeats=1))
    pca = condex.KernelPCA(10, landmarks=landmarks, length_scale=1.0)
    contenders = [
        components("condex", lambda: pca.fit_transform(X)),
        components(
            "NumPy reference",
            lambda: reference.fit_kernel_pca(X, 10, landmarks=landmarks).transform(X),
        ),
    ]
    report(f"Kernel PCA, 10 components, {size}", compare(contenders, repeats=1))
