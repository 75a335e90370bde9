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

import lightgbm
import xgboost

import condex
import tables
from condex import _core
from condex.bench import Contender, compare, friedman, report, rmse

THREADS = _core.threads(0)
RATE = 0.1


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
    shared = {"n_estimators": rounds, "learning_rate": RATE, "n_jobs": THREADS}
    ours = condex.BoostingRegressor(
        max_leaf_nodes=leaves, min_samples_leaf=20, subsample=1.0, max_features=1.0, **shared
    ).fit(X, y)
    light = lightgbm.LGBMRegressor(num_leaves=leaves, verbose=-1, **shared).fit(X, y).booster_
    extreme = xgboost.XGBRegressor(
        max_leaves=leaves,
        max_depth=0,
        grow_policy="lossguide",
        min_child_weight=20,
        enable_categorical=True,
        **shared,
    ).fit(X, y)
    matrix = xgboost.DMatrix(X_test, enable_categorical=True)
    runs = {
        "condex": partial(ours.model_.explain, X_test),
        "LightGBM": partial(light.predict, X_test, pred_contrib=True, num_threads=THREADS),
        "XGBoost": partial(extreme.get_booster().predict, matrix, pred_contribs=True),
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
