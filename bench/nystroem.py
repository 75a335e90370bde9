"""The Nyström toolkit beside scikit-learn: python bench/nystroem.py features|pca|samplers|memory"""

import argparse
import statistics
import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn import kernel_approximation
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import condex
import tables
from condex.bench import Contender, compare, friedman, report
from condex.bench.nystroem import kernel_error, unexplained
from memory import peak_megabytes

METHODS = ("uniform", "kmeans", "kmeans++", "kernel_kmeans++", "leverage", "rpcholesky")


def load(name, rows):
    """Shuffled rows, on a scale that suits the default gamma of 1 / features."""
    rng = np.random.default_rng(0)
    if name == "friedman":
        return friedman(rows, 20)[0]
    if name == "normal":
        return rng.standard_normal((rows, 20))
    frame = load_iris(as_frame=True).data if name == "iris" else tables.load(name)[0]
    X = rng.permutation(pd.get_dummies(frame, dtype=float).fillna(0).to_numpy(float))[:rows]
    return X / X.std() if name == "mnist5k" else scale(X)


def side_by_side(title, ours, theirs, error, arguments):
    wide = load(arguments.data, arguments.rows)
    judge = partial(error, exact=rbf_kernel(wide[:2000]))
    for dtype in arguments.dtypes:
        X = wide.astype(dtype)
        contenders = [
            Contender(name, partial(estimator.fit_transform, X), judge)
            for name, estimator in (("condex", ours), ("scikit-learn", theirs))
        ]
        size = f"{arguments.data} {len(X):,} x {X.shape[1]}, {arguments.landmarks:,} landmarks"
        report(f"{title}, {size}, {dtype}", compare(contenders, arguments.repeats))


def features(arguments):
    ours = condex.Nystroem(n_components=arguments.landmarks, landmarks="uniform")
    theirs = kernel_approximation.Nystroem(n_components=arguments.landmarks, random_state=0)
    side_by_side("Features", ours, theirs, kernel_error, arguments)


def pca(arguments):
    ours = condex.KernelPCA(10, n_landmarks=arguments.landmarks, landmarks="uniform")
    theirs = make_pipeline(
        kernel_approximation.Nystroem(n_components=arguments.landmarks, random_state=0),
        PCA(10, copy=False, random_state=0),
    )
    side_by_side("Kernel PCA", ours, theirs, unexplained, arguments)


def samplers(arguments):
    """Each method's error as a ratio to that of scikit-learn's Nystroem, and its time to fit."""
    for name in arguments.tables:
        X = load(name, 4000)
        count, exact = 30 if name == "iris" else 300, rbf_kernel(X)
        makers = {
            "scikit-learn Nystroem": kernel_approximation.Nystroem,
            "scikit-learn RBFSampler": partial(
                kernel_approximation.RBFSampler, gamma=1 / X.shape[1]
            ),
            **{method: partial(condex.Nystroem, landmarks=method) for method in METHODS},
        }
        print(f"{name}, {len(X):,} x {X.shape[1]}, {count} landmarks")
        baseline = None
        for label, make in makers.items():
            errors, seconds = [], []
            for seed in range(arguments.repeats * (10 if name == "iris" else 1)):
                start = time.perf_counter()
                fitted = make(n_components=count, random_state=seed).fit(X)
                seconds.append(time.perf_counter() - start)
                errors.append(kernel_error(fitted.transform(X), exact))
            error, milliseconds = statistics.mean(errors), 1e3 * statistics.median(seconds)
            baseline = baseline or error
            ratio = error / baseline
            print(f"  {label:<25}error {error:.2e}  ratio {ratio:6.2f}{milliseconds:7.1f} ms")


def memory(arguments):
    """The growth of the peak resident size, less the output."""

    X = np.random.default_rng(0).random((1_000_000, 20))
    estimator = condex.KernelPCA(10, n_landmarks=arguments.landmarks)
    start = time.perf_counter()
    fitting = peak_megabytes(partial(estimator.fit, X))
    transforming = peak_megabytes(partial(estimator.transform, X)) - 10 * 8 * len(X) / 1e6
    seconds, peak = time.perf_counter() - start, max(fitting, transforming)
    print(f"Kernel PCA of 1,000,000 x 20: {seconds:.1f} s, {peak:.0f} MB beyond input and output")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="The Nyström toolkit beside scikit-learn.")
    parts = {part.__name__: part for part in (features, pca, samplers, memory)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", default="friedman", help="friedman, normal or a real table")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--landmarks", type=int, default=1000)
    parser.add_argument("--dtypes", nargs="+", default=["float64", "float32"])
    parser.add_argument(
        "--tables", nargs="+", default=["iris", "mnist5k", "diamonds", "elecdemand"]
    )
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
