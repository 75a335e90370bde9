"""Time of TreeSHAP, beside LightGBM's `pred_contrib` and XGBoost's `pred_contribs`.

    python bench/explain.py [WORKLOAD ...] [--repeats 3]

Each library explains its own forest, fitted to the same rows with the same rounds and leaves. The
error is the test RMSE of the summed contributions. The workload "kernel" times integrated
gradients, which no peer has, beside condex's own prediction.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import xgboost

import boosting
import condex
import tables
from condex.bench import Contender, compare, friedman, report, rmse


class Workload(NamedTuple):
    # Returns X, y, X_test, y_test.
    load: Callable
    rounds: int
    leaves: int
    rows: int


def synthetic(features):
    return *friedman(20_000, features), *friedman(5000, features, seed=1)


WORKLOADS = {
    "shallow": Workload(partial(synthetic, 10), rounds=200, leaves=8, rows=5000),
    "usual": Workload(partial(synthetic, 20), rounds=200, leaves=31, rows=1000),
    "deep": Workload(partial(synthetic, 50), rounds=50, leaves=255, rows=300),
    "diamonds": Workload(partial(tables.shuffled_split, "diamonds"), 200, 31, 1000),
    "one_row": Workload(partial(synthetic, 20), rounds=200, leaves=31, rows=1),
}


def time_forests(name, repeats):
    load, rounds, leaves, rows = WORKLOADS[name]
    X, y, X_test, y_test = load()
    X_test, y_test = X_test[:rows], y_test[:rows]
    ours, light, extreme = boosting.fit_forests(
        boosting.Workload(load, rounds=rounds, leaves=leaves), X, y
    )
    matrix = xgboost.DMatrix(X_test, enable_categorical=True)
    runs = {
        "condex": partial(ours.explain, X_test),
        "LightGBM": partial(light.predict, X_test, pred_contrib=True),
        "XGBoost": partial(extreme.predict, matrix, pred_contribs=True),
    }
    contenders = [
        Contender(library, run, lambda values: rmse(y_test, values.sum(axis=1)))
        for library, run in runs.items()
    ]
    report(
        f"{name}, {rounds} trees of {leaves} leaves, {rows} row(s)", compare(contenders, repeats)
    )


def time_kernel(repeats):
    X, y, X_test, _ = synthetic(10)
    model = condex.KernelRegressor(n_landmarks=1000).fit(X, y).model_
    contenders = [
        Contender(method.__name__, partial(method, X_test))
        for method in (model.predict, model.explain)
    ]
    report(f"kernel, 1000 landmarks, {len(X_test)} rows", compare(contenders, repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    known = [*WORKLOADS, "kernel"]
    parser.add_argument("workloads", nargs="*", default=known, metavar="|".join(known))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.workloads:
        if name == "kernel":
            time_kernel(arguments.repeats)
        else:
            time_forests(name, arguments.repeats)


if __name__ == "__main__":
    main()
