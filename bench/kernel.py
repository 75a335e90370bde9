"""The kernel learner's speed and memory.

python bench/kernel.py [solve large small predict threads memory peers real rare]
"""

import argparse
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import condex
import tables
from condex import reference
from condex.bench import Contender, compare, friedman, kernel, report, rmse
from memory import in_fresh_process, peak_megabytes


def fixed(landmarks, **settings):
    return condex.KernelRegressor(
        **{"landmarks": landmarks, "length_scale": "median", "penalty": 1e-7, **settings}
    )


def whole_fit(repeats):
    """All of a default fit beside the reference's solve alone, and beside a grid of penalties."""
    X, y = friedman(200_000)
    X_test, y_test = friedman(20_000, seed=1)
    model = condex.KernelRegressor(n_landmarks=2000)
    given, numpy = kernel.contenders(200_000, 2000)
    whole = Contender("condex, whole fit", lambda: model.fit(X, y), given.error)
    results = compare([given, whole, numpy], repeats)
    report("Kernel solve, 200,000 x 10, 2,000 landmarks", results[::2])
    report("Whole fit beside the reference's solve", results[1:])
    grid = [clone(model).set_params(penalty=model.penalty_ * 10**p) for p in (-1, -0.5, 0.5, 1)]
    best = min(rmse(y_test, other.fit(X, y).predict(X_test)) for other in grid)
    print(f"  best error on a grid of other penalties: {best:.6g}")


def threads(repeats):
    X, y = friedman(200_000)
    fits = [
        Contender(f"{jobs} thread(s)", lambda jobs=jobs: fixed(X[:2000], n_jobs=jobs).fit(X, y))
        for jobs in (2, 1)
    ]
    report("Kernel solve on two threads and on one", compare(fits, repeats))


def _peak_of_large_solve():
    X, y = friedman(1_000_000)
    return peak_megabytes(partial(fixed(X[:2000]).fit, X, y))


def memory(repeats):
    peak = in_fresh_process(_peak_of_large_solve)
    print(f"Peak memory beyond the inputs at 1M rows: {peak:.0f} MB")


def peers(repeats):
    X, y = friedman(50_000)
    X_test, y_test = friedman(20_000, seed=1)
    ours = fixed("uniform", n_landmarks=1000, kernel="rbf", length_scale=2.0, standardize=False)
    theirs = make_pipeline(Nystroem(gamma=1 / 8, n_components=1000), Ridge(1e-7 * len(X)))
    fits = [
        Contender(name, lambda m=m: m.fit(X, y), lambda m: rmse(y_test, m.predict(X_test)))
        for name, m in (("condex", ours), ("Nystroem + Ridge", theirs))
    ]
    report("RBF ridge, 50,000 x 10, 1,000 uniform landmarks", compare(fits, repeats))


def real_table(repeats):
    X, y, X_test, y_test = tables.shuffled_split("flights", most_rows=125_000)
    X, X_test = (f.select_dtypes("number").fillna(0).to_numpy(float) for f in (X, X_test))
    fits = [
        Contender(name, fit, lambda model: rmse(y_test, model.predict(X_test)))
        for name, fit in (
            ("condex", lambda: fixed(X[:2000], penalty=1e-6).fit(X, y)),
            (
                "NumPy reference",
                lambda: reference.fit_kernel(X, y, landmarks=X[:2000], penalty=1e-6),
            ),
        )
    ]
    report(f"Kernel solve, flights, {len(X):,} rows, 2,000 landmarks", compare(fits, repeats))


def rare_classes(repeats):
    """Log loss on new rows, beside the time."""
    rows, rng = 10_000, np.random.default_rng(0)
    X = rng.normal(size=(2 * rows, 6))
    signal = X[:, 0] + np.sin(2 * X[:, 1])

    def contender(score, positives):
        y = score >= np.sort(score[:rows])[-positives]
        return Contender(
            f"{positives:,} positive",
            lambda: condex.KernelClassifier().fit(X[:rows], y[:rows]),
            lambda model: log_loss(y[rows:], model.predict_proba(X[rows:]), labels=model.classes_),
        )

    for kind, score in ("noisy", signal + rng.normal(size=len(X))), ("separable", signal):
        fits = [contender(score, positives) for positives in (rows // 2, 100, 1)]
        report(f"KernelClassifier, {rows:,} x 6, {kind} classes", compare(fits, repeats))


WORKLOADS = {
    "solve": whole_fit,
    "large": lambda repeats: kernel.solve(1_000_000, 2000, repeats),
    "small": lambda repeats: kernel.solve(5_000, 500, 5 * repeats),
    "predict": lambda repeats: kernel.predict(100_000, 2000, repeats),
    "threads": threads,
    "memory": memory,
    "peers": peers,
    "real": real_table,
    "rare": rare_classes,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.workloads:
        WORKLOADS[name](arguments.repeats)
