"""Test error with default settings, as a ratio to peers', over the real tables.

    python bench/accuracy.py kernel [--tables concrete nox] [--shuffles 1] [--whole] [--cache DIR]

The error is RMSE, or log loss for classes. `--cache` keeps the peers' results between runs while
you tune; their times then come from another run.
"""

import argparse
import time
from statistics import geometric_mean
from typing import NamedTuple

import joblib
import numpy as np
from sklearn.metrics import log_loss

import condex
import peers
import tables
from condex.bench import rmse


class Suite(NamedTuple):
    regressor: object
    classifier: object
    # On each table, the better of these is the one to beat.
    peers: tuple[str, ...]
    tables: tuple[str, ...] = tables.REGRESSION + tables.CLASSIFICATION


SUITES = {
    "kernel": Suite(
        lambda: condex.KernelRegressor(kernel="auto"),
        lambda: condex.KernelClassifier(kernel="auto"),
        ("catboost_defaults",),
        tables.REGRESSION,
    ),
    "blend": Suite(
        lambda: condex.Regressor(),
        lambda: condex.Classifier(),
        ("tuned_lightgbm", "catboost_defaults"),
    ),
    "boosting": Suite(
        lambda: condex.BoostingRegressor(), lambda: condex.BoostingClassifier(), ("tuned_lightgbm",)
    ),
}


def measure(fit_predict, table, seed, most_rows):
    """The test error, and the seconds that fitting and predicting took."""
    X, y, X_test, y_test = tables.shuffled_split(table, seed, most_rows)
    classifies = table in tables.CLASSIFICATION
    start = time.perf_counter()
    predictions = fit_predict(X, y, X_test, classifies)
    seconds = time.perf_counter() - start
    return (log_loss if classifies else rmse)(y_test, predictions), seconds


def measure_peer(name, table, seed, most_rows):
    return measure(getattr(peers, name), table, seed, most_rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--tables", nargs="+", choices=tables.REGRESSION + tables.CLASSIFICATION)
    parser.add_argument("--shuffles", type=int, default=3)
    parser.add_argument("--whole", action="store_true", help="use all rows, not 15,000")
    parser.add_argument("--cache", help="a folder for the peers' results")
    arguments = parser.parse_args()
    suite = SUITES[arguments.suite]
    peer = joblib.Memory(arguments.cache, verbose=0).cache(measure_peer)

    def ours(X, y, X_test, classifies):
        if classifies:
            return suite.classifier().fit(X, y).predict_proba(X_test)
        return suite.regressor().fit(X, y).predict(X_test)

    names = ("condex", *suite.peers)
    print(f"{'table':<14}{'ratio':>7}", *(f"{name:>21}" for name in names))
    ratios, total_seconds = {}, np.zeros(len(names))
    for table in arguments.tables or suite.tables:
        runs = []
        for seed in range(arguments.shuffles):
            case = (table, seed, None if arguments.whole else 15_000)
            runs.append([measure(ours, *case), *(peer(name, *case) for name in suite.peers)])
        errors, seconds = np.mean(runs, axis=0).T
        ratios[table] = errors[0] / errors[1:].min()
        total_seconds += seconds
        cells = (f"{e:12.5g}{s:7.2f} s" for e, s in zip(errors, seconds, strict=True))
        print(f"{table:<14}{ratios[table]:7.3f}", *cells, flush=True)
    print(f"{'total time':<21}", *(f"{seconds:19.1f} s" for seconds in total_seconds))
    for kind, group in (("regression", tables.REGRESSION), ("classes", tables.CLASSIFICATION)):
        if chosen := [ratios[table] for table in group if table in ratios]:
            print(f"{kind}: geometric mean {geometric_mean(chosen):.3f}, worst {max(chosen):.3f}")


if __name__ == "__main__":
    main()
