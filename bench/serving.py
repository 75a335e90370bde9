"""Time to predict, beside lleaves, ONNX Runtime, daal4py, LightGBM and NumPy.

    python bench/serving.py [WORKLOAD ...] [--cache build/serving]

Each race runs on one thread, and every call gets rows of its own. The peers serve a LightGBM model
of the same size as condex's, trained on the same rows. The error is the test RMSE.
"""

import argparse
import gc
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import condex
from condex.bench import friedman, rmse
from serving_peers import Server, forest_servers, native_timers, numpy_kernel_server

TRAINING_ROWS, TEST_ROWS = 50_000, 100_000
ROUNDS = 5


class Forest(NamedTuple):
    trees: int
    leaves: int
    rate: float = 0.1
    # The levels of each categorical column. These come last, after eight numbers.
    levels: tuple[int, ...] = ()

    def data(self, rows, seed):
        X, y = friedman(rows, 8 if self.levels else 28, seed)
        for size in self.levels:
            codes = np.random.default_rng([seed, size]).integers(size, size=rows)
            X, y = np.c_[X, codes], y + np.random.default_rng(size).normal(0, 2, size)[codes]
        return X, y


STANDARD = Forest(trees=100, leaves=63)
LARGE = Forest(trees=1000, leaves=31, rate=0.02)
CATEGORICAL = Forest(trees=100, leaves=63, levels=(5, 20, 50, 200))


@cache
def model_files(forest, folder):
    """condex's file and LightGBM's. Only the second is reused from an earlier run."""
    X, y = forest.data(TRAINING_ROWS, seed=0)
    categories = list(range(8, 8 + len(forest.levels)))
    stem = folder / "-".join(map(str, [forest.trees, forest.leaves, *forest.levels]))
    ours, theirs = stem.with_suffix(".cdx"), stem.with_suffix(".txt")
    shared = {"n_estimators": forest.trees, "learning_rate": forest.rate}
    condex.BoostingRegressor(
        **shared,
        max_leaf_nodes=forest.leaves,
        min_samples_leaf=20,
        l2_regularization=0,
        subsample=1,
        max_features=1,
        early_stopping=False,
        categorical_features=categories,
    ).fit(X, y).save(ours)
    if not theirs.exists():
        peer = lightgbm.LGBMRegressor(**shared, num_leaves=forest.leaves, verbose=-1)
        peer.fit(X, y, categorical_feature=categories).booster_.save_model(theirs)
    return ours, theirs


@cache
def peers(forest, folder):
    return forest_servers(model_files(forest, folder)[1], bool(forest.levels))


def time_calls(server, rows, X):
    """The predictions for X, made `rows` at a time, and each call's seconds."""
    arguments = [server.prepare(X[start : start + rows]) for start in range(0, len(X), rows)]
    predict, clock = server.predict, time.perf_counter
    results, seconds = [], []
    for argument in arguments:
        start = clock()
        result = predict(argument)
        seconds.append(clock() - start)
        results.append(np.ravel(result))
    return np.concatenate(results), seconds


def race(title, timers, X, y):
    """Print each timer's latency. They take turns, so that drift affects all alike."""
    runs = {name: [] for name in timers}
    gc.disable()
    for _ in range(ROUNDS):
        for name, timer in timers.items():
            runs[name].append(timer(X))
    gc.enable()
    micros = {
        name: 1e6 * np.quantile([seconds for _, seconds in found], [0.5, 0.99])
        for name, found in runs.items()
    }
    ours, *others = micros.values()
    p50, p99 = np.min(others, axis=0) / ours
    print(f"{title}: {p50:.2f}x at p50, {p99:.2f}x at p99")
    for name, (p50, p99) in micros.items():
        error = rmse(y, runs[name][0][0])
        print(
            f"  {name:<14} p50 {p50:10.2f} us   p99 {p99:10.2f} us   error {error:.4f}", flush=True
        )


def race_servers(title, servers, rows, X, y):
    with threadpool_limits(1, "blas"):
        race(title, {s.name: partial(time_calls, s, rows) for s in servers}, X, y)


def condex_server(model, rows):
    if rows == 1:
        return Server("condex", model.predict_one, lambda X: X[0])
    return Server("condex", model.predict)


def race_forest(title, model, forest, calls_by_rows, folder):
    X, y = forest.data(TEST_ROWS, seed=1)
    for rows, calls in calls_by_rows.items():
        servers = [condex_server(model, rows), *peers(forest, folder)]
        race_servers(f"{title}, {rows} row(s)", servers, rows, X[: rows * calls], y[: rows * calls])


def trees(forest, calls_by_rows, folder):
    model = condex.load(model_files(forest, folder)[0], n_jobs=1)
    title = f"{forest.trees} trees, {len(forest.levels)} categories"
    race_forest(title, model, forest, calls_by_rows, folder)


def converted(folder):
    """The very forest that the peers serve."""
    booster = lightgbm.Booster(model_file=model_files(STANDARD, folder)[1])
    model = condex.convert(booster, n_jobs=1)
    race_forest("converted from LightGBM", model, STANDARD, {1: 4000, 100_000: 1}, folder)


def frames(folder):
    model = condex.load(model_files(STANDARD, folder)[0], n_jobs=1)
    servers = [condex_server(model, 10), *peers(STANDARD, folder)]
    names = [f"x{j}" for j in range(model.n_features)]
    as_frame = partial(pd.DataFrame, columns=names)
    servers = [s._replace(prepare=as_frame) for s in servers if s.name != "ONNX Runtime"]
    race_servers("100 trees, pandas frames of 10 rows", servers, 10, *STANDARD.data(2000, seed=1))


def kernel(folder):
    X, y = friedman(10_000, 28)
    scale = 4.0
    estimator = condex.KernelRegressor(
        landmarks=X[:2000], length_scale=scale, penalty=1e-5, standardize=False
    ).fit(X, y)
    peer = numpy_kernel_server(estimator.landmarks_, estimator.coef_, estimator.intercept_, scale)
    servers = [condex_server(estimator.model_, 1), peer]
    race_servers("2,000 landmarks, 1 row", servers, 1, *friedman(4000, 28, seed=1))


def c_api(folder):
    timers = native_timers(*model_files(STANDARD, folder))
    race("100 trees, 1 row from C", timers, *STANDARD.data(4000, seed=1))


def sizes(folder):
    """condex alone, with its default threads: the time for a row should only fall with the size."""
    X = STANDARD.data(2**20, seed=1)[0]
    server = Server("condex", condex.load(model_files(STANDARD, folder)[0]).predict)
    for rows in 4 ** np.arange(11):
        calls = np.clip(2**16 // rows, 3, 300)
        seconds = [time_calls(server, rows, X[i * rows % len(X) :][:rows])[1] for i in range(calls)]
        print(f"{rows:8} row(s): {1e6 * np.median(seconds) / rows:6.2f} us a row")


def start_up(folder):
    child = (
        "import sys, time, numpy; start = time.perf_counter(); import condex\n"
        "imported = time.perf_counter(); condex.load(sys.argv[1]).predict(numpy.zeros((1, 28)))\n"
        "print(imported - start, time.perf_counter() - imported)"
    )
    command = [sys.executable, "-c", child, model_files(STANDARD, folder)[0]]
    runs = [subprocess.check_output(command).split() for _ in range(7)]
    importing, loading = 1e3 * np.median(np.array(runs, dtype=float), axis=0)
    print(f"after NumPy: import {importing:.1f} ms, load and first prediction {loading:.1f} ms")


WORKLOADS = {
    "row": partial(trees, STANDARD, {1: 4000}),
    "batches": partial(trees, STANDARD, {10: 400, 100: 100, 1000: 20}),
    "bulk": partial(trees, STANDARD, {100_000: 1}),
    "large": partial(trees, LARGE, {1: 1000, 1000: 3}),
    "categorical": partial(trees, CATEGORICAL, {1: 2000, 1000: 10}),
    "converted": converted,
    "frames": frames,
    "kernel": kernel,
    "c": c_api,
    "sizes": sizes,
    "start": start_up,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=", ".join(WORKLOADS))
    parser.add_argument("--cache", type=Path, default="build/serving", help="for peers' models")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for name in arguments.workloads:
        WORKLOADS[name](arguments.cache.resolve())


if __name__ == "__main__":
    main()
