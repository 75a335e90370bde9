"""Time to tabulate every column's effect, beside scikit-learn's partial dependence.

    python bench/review.py [--brute-columns 50]

All have one thread, 100,000 rows of 50 columns, 16 points or bins, and 100 trees of 31 leaves. The
error is that of the centred curve of column 3, whose true slope is 10.
"""

import argparse
import time

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import partial_dependence
from threadpoolctl import threadpool_limits

import condex
from condex.bench import friedman

ROWS, COLUMNS, POINTS = 100_000, 50, 16
SLOPED = 3
ROUNDS = 3


def curve_error(x, curve):
    return np.std(curve - 10 * x)


def by_effects(model, X, y):
    table = condex.effects(model, X, y, bins=POINTS)[f"column {SLOPED}"]
    return curve_error(table["value"], table["effect"])


def by_partial_dependence(model, X, method, columns):
    first, *_ = (
        partial_dependence(
            model, X, [(SLOPED + k) % COLUMNS], grid_resolution=POINTS, method=method
        )
        for k in range(columns)
    )
    return curve_error(first["grid_values"][0], first["average"][0])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--brute-columns", type=int, default=COLUMNS, help="time this many, and scale to all"
    )
    some = parser.parse_args().brute_columns
    X, y = friedman(ROWS, COLUMNS)
    ours = condex.BoostingRegressor(n_estimators=100, n_jobs=1).fit(X, y)
    theirs = HistGradientBoostingRegressor(early_stopping=False).fit(X, y)
    contenders = {
        "condex.effects": (1, lambda: by_effects(ours, X, y)),
        "partial_dependence of the same model": (
            COLUMNS / some,
            lambda: by_partial_dependence(ours, X, "brute", some),
        ),
        "its recursion, on scikit-learn's trees": (
            1,
            lambda: by_partial_dependence(theirs, X, "recursion", COLUMNS),
        ),
    }
    runs = {name: [] for name in contenders}
    with threadpool_limits(1):
        for _ in range(ROUNDS):
            for name, (scale, run) in contenders.items():
                start = time.perf_counter()
                error = run()
                runs[name].append((scale * (time.perf_counter() - start), error))
    results = {name: np.median(found, axis=0) for name, found in runs.items()}
    for name, (seconds, error) in results.items():
        ratio = seconds / results["condex.effects"][0]
        print(f"{name:<40} {seconds:8.3f} s {ratio:7.1f}x   error {error:.3f}")


if __name__ == "__main__":
    main()
