"""How time and memory grow when one size of a job grows tenfold.

    python bench/growth.py [JOB ...] [--repeats 3]

Memory is the rise in the peak resident size, so it leaves out the inputs.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

import condex
from condex.bench import Contender, compare, friedman
from memory import peak_megabytes

BASE = {"rows": 30_000, "features": 10, "categories": 2, "levels": 100, "classes": 3, "trees": 30}


def table(rows, features, categories=0, levels=0, classes=0, **_):
    X, y = friedman(rows, features)
    rng = np.random.default_rng(0)
    if categories:
        X = pd.DataFrame(X).add_prefix("x")
    for j in range(categories):
        codes = rng.integers(levels, size=rows)
        X[f"c{j}"] = pd.Categorical(codes)
        y += rng.standard_normal(levels)[codes]
    return X, pd.qcut(y, classes, labels=False) if classes else y


def forest(trees, classes=0, **_):
    kind = condex.BoostingClassifier if classes else condex.BoostingRegressor
    return kind(n_estimators=trees, learning_rate=0.1, max_bins=255, early_stopping=False)


def kernel(classes=0, **_):
    kind = condex.KernelClassifier if classes else condex.KernelRegressor
    return kind(n_landmarks=500, length_scale="median", penalty=1e-5)


def pca(**_):
    return condex.KernelPCA(5, n_landmarks=500)


def fitting(make, sizes):
    return partial(make(**sizes).fit, *table(**sizes))


def serving(method, make, sizes):
    X, y = table(**sizes)
    return partial(getattr(make(**sizes).fit(X[:5000], y[:5000]).model_, method), X)


# Each job, and the sizes that matter to it.
JOBS = {
    "boosting_fit": (partial(fitting, forest), BASE),
    "boosting_predict": (partial(serving, "predict", forest), BASE),
    "explain": (partial(serving, "explain", forest), ["rows", "features", "trees"]),
    "kernel_fit": (partial(fitting, kernel), BASE.keys() - {"trees"}),
    "kernel_predict": (partial(serving, "predict", kernel), BASE.keys() - {"trees"}),
    "kernel_pca": (partial(fitting, pca), ["rows", "features"]),
}


def sizes_for(axis, factor):
    """A table has categories, or classes, only where they are what grows."""
    present = {"rows", "features", "trees", axis}
    if axis in ("categories", "levels"):
        present |= {"categories", "levels"}
    return {name: BASE[name] * (factor if name == axis else 1) for name in present}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=JOBS, help=", ".join(JOBS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.jobs:
        prepare, axes = JOBS[name]
        for axis in filter(axes.__contains__, BASE):
            works = [prepare(sizes_for(axis, factor)) for factor in (1, 10)]
            less, more = map(peak_megabytes, works)
            results = compare([Contender(axis, work) for work in works], arguments.repeats)
            short, long = (result.seconds for result in results)
            print(
                f"{name:<18}{axis:<12}time {short:7.4f} to {long:7.4f} s ({long / short:4.1f}x)"
                f"   memory {less:5.1f} to {more:5.1f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
